//! What must hold in the database once a history has ended. `watchers.sql` makes what is in `public`.

/// Each names the rows that break an invariant.
pub const INVARIANTS: &[(&str, &str)] = &[
    ("no job is stranded", "select id from jobdock.jobs where ended_at is null"),
    (
        "no row outlives its job",
        "select distinct part from public.job_parts where job_id not in (select id from jobdock.jobs)",
    ),
    (
        "the narrow tables agree",
        "select id from jobdock.jobs full join (
            select job_id as id, status from jobdock.ended_jobs
            union all select job_id, 'pending' from jobdock.pending_jobs
            union all select job_id, 'processing' from jobdock.running_jobs) narrow using (id, status)
        where narrow.id is null or jobs.id is null",
    ),
    (
        "batch counts equal their items",
        "select batch.id from public.every_job batch, lateral (
            select count(*) as total, count(*) filter (where status = 'completed') as good, max(ended_at) as last
            from public.every_job where parent_id = batch.id) items
        where batch.type = 'batch' and (last > ended_at or
            (total_items, processed_items, success_items, failed_items, coalesce(cardinality(failed_ids), 0))
                <> (total, total, good, total - good, total - good))",
    ),
    (
        "each ending makes its event once",
        "select id from public.every_job job
        where (select count(*) from public.every_delivery where job_id = job.id)
            <> (parent_id is null or id in (select job_id from public.awaited_release))::int",
    ),
    (
        "each completion is charged once, to its own workspace",
        "select name from jobdock.workspaces workspace
        where (select coalesce(sum(credits), 0) from jobdock.usage_overview where workspace_id = workspace.id) <> (
            select count(*) from public.every_job
            where workspace_id = workspace.id and type in ('echo', 'scarce') and status = 'completed')",
    ),
    (
        "a source and its release job agree",
        "select source.id from public.every_job source join public.every_job release on release.id = source.release_id
        where source.release_status <> release.release_status
            or (release.status = 'completed') <> (source.release_status = 'released')
            or release.status = 'completed' and release.result::text <> source.result::text",
    ),
    (
        "each workspace's open count is back to zero",
        "select workspace_id from jobdock.open_counts group by workspace_id having sum(jobs) <> 0",
    ),
    (
        "no cap is ever exceeded",
        "select distinct format('%s running under a %s cap of %s', running, cap, most)
        from public.cap_readings where running > most",
    ),
    (
        "related jobs are in one workspace",
        "select job.id from public.every_job job, unnest(array[parent_id, source_id, release_id, retry_of]) link(id)
        join public.every_job related using (id)
        where related.workspace_id <> job.workspace_id",
    ),
    (
        "a job's rows are in its workspace",
        "select distinct part from public.job_parts parts join jobdock.jobs job on job.id = parts.job_id
        where parts.workspace_id <> job.workspace_id",
    ),
    (
        "a job's events go to its own workspace's webhook",
        "select job.id from public.every_delivery delivery
        join public.every_job job on job.id = delivery.job_id
        join jobdock.webhooks webhook on webhook.id = delivery.webhook_id
        where job.workspace_id <> delivery.workspace_id or job.workspace_id <> webhook.workspace_id",
    ),
];

/// Each must find a row, or the history was too tame to put the invariants to the test.
pub const MILESTONES: &[(&str, &str)] = &[
    (
        "every ending",
        "select 1 from public.every_job where ended_at is not null having count(distinct status) = 4",
    ),
    ("a workspace's cap", "select 1 from public.cap_readings where cap = 'workspace' and running = most"),
    ("a type's cap", "select 1 from public.cap_readings where cap = 'type' and running = most"),
    ("the expiry of a batch", "select 1 from public.expired_jobs where parent_id is not null"),
    ("the expiry of a release job", "select 1 from public.expired_jobs where source_id is not null"),
];
