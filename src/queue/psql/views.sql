-- The views that operators read. An upgrade replaces them in place, so a new column goes at the end.

create or replace view failing_deliveries as
select delivery.id as delivery_id, workspace.name as workspace, delivery.workspace_id, delivery.webhook_id, webhook.url,
    delivery.event, delivery.job_id, delivery.spec_id, delivery.status, delivery.failures,
    (delivery.attempts -> -1 ->> 'statusCode')::int as last_status_code,
    delivery.attempts -> -1 ->> 'error' as last_error, delivery.next_attempt_at, delivery.created_at
from deliveries delivery
join workspaces workspace on workspace.id = delivery.workspace_id
left join webhooks webhook on webhook.id = delivery.webhook_id
where delivery.status in ('retrying', 'failed') and workspace.deleted_at is null;

comment on view failing_deliveries is 'Webhook deliveries that are being retried or were given up.';

create or replace view job_overview as
select job.id as job_id, workspace.name as workspace, job.workspace_id, job.type, job.status, job.ref, job.stage,
    job.progress, job.attempt, job.max_attempts, job.priority, job.error_details ->> 'code' as error_code,
    case when job.hold_parent_id is null and not is_held(job.release_id, job.release_status, job.requires_approval)
        then job.error end as error,
    job.release_status, job.worker, job.created_by, job.created_at, job.started_at, job.ended_at,
    job.parent_id as parent_job_id, job.release_id as release_job_id, job.source_id as source_job_id, job.spec_id,
    job.credits as credits_charged, job.spawned_by as spawned_by_job_id, job.step, job.after_ids as after_job_ids,
    (
        select case
            when job.waits_for is not null and pending.awaits in ('time', 'items') then job.waits_for
            when pending.awaits = 'start_decision' then 'decision'
            else pending.awaits
        end
        from pending_jobs pending
        where (pending.workspace_id, pending.type, pending.job_id) = (job.workspace_id, job.type, job.id)
    ) as waiting_for,
    job.concurrency_key, job.rate_key, job.dedupe_key, job.schedule_name, job.scheduled_for
from jobs job join workspaces workspace on workspace.id = job.workspace_id
where workspace.deleted_at is null;

comment on view job_overview is 'Every job, without its input, result or held text.';

create or replace view pending_releases as
select release.id as release_job_id, source.id as source_job_id, workspace.name as workspace, release.workspace_id,
    source.type, source.ref, source.created_by, source.status as source_status,
    pending.awaits <> 'source' as ready,
    case when pending.awaits = 'start_decision' then release.updated_at else source.ended_at end as waiting_since,
    case when release.requires_approval then 'start' else 'result' end as gate
from pending_jobs pending
join jobs release on release.id = pending.job_id
join jobs source on source.id = release.source_id
join workspaces workspace on workspace.id = release.workspace_id
where pending.awaits in ('source', 'decision', 'start_decision') and workspace.deleted_at is null;

comment on view pending_releases is 'Undecided release jobs. Those that are ready can be released or rejected now.';

create or replace view queue_overview as
select workspace.name as workspace, queue.workspace_id, queue.type,
    count(*) filter (where awaits = 'worker') as runnable,
    count(*) filter (where awaits in ('time', 'check')) as scheduled,
    count(*) filter (where state = 'running') as running,
    statement_timestamp() - min(since) filter (where awaits = 'worker') as oldest_wait,
    count(*) filter (where awaits not in ('worker', 'time', 'check')) as waiting,
    count(*) filter (where state = 'ready') as ready,
    count(*) filter (where state = 'limited') as limited,
    count(*) filter (where state = 'not_due') as not_due
from (
    select workspace_id, type, awaits, queue_state(awaits, type = any (held_back)) as state,
        -- An id begins with its job's creation time in milliseconds.
        greatest(
            run_at,
            to_timestamp(('x' || translate(left(job_id::text, 13), '-', ''))::bit(48)::bigint / 1000.0::float8)
        ) as since
    from (select array(select name from held_back_types) offset 0) types(held_back), pending_jobs
    where type <> 'batch' and awaits not in ('source', 'decision', 'start_decision')
    union all
    select workspace_id, type, null, 'running', null from running_jobs where type <> 'batch'
) queue join workspaces workspace on workspace.id = queue.workspace_id
where workspace.deleted_at is null
group by workspace.name, queue.workspace_id, queue.type;

comment on view queue_overview is 'Open jobs by workspace and type, with the longest wait.';

create or replace view schedule_overview as
select workspace.name as workspace, schedule.workspace_id, schedule.name, schedule.job ->> 'type' as type,
    schedule.cron, schedule.time_zone, schedule.paused, schedule.next_run_at, schedule.last_run_at,
    schedule.last_job_id, schedule.skip_code, schedule.skip_message, schedule.created_by
from schedules schedule
join workspaces workspace on workspace.id = schedule.workspace_id
where workspace.deleted_at is null;

comment on view schedule_overview is 'Every schedule, with its next run and how its last one went.';

create or replace view usage_overview as
select workspace.name as workspace, tally.workspace_id, (tally.at at time zone 'UTC')::date as day, tally.type,
    sum(completed)::bigint as completed, sum(failed)::bigint as failed, sum(cancelled)::bigint as cancelled,
    sum(interrupted)::bigint as interrupted, sum(credits) as credits, sum(input_bytes)::bigint as input_bytes,
    sum(run_ms)::bigint as run_ms
from tallies tally join workspaces workspace on workspace.id = tally.workspace_id
where workspace.deleted_at is null
group by 1, 2, 3, 4;

comment on view usage_overview is 'Ended jobs and credits by workspace, UTC day and type. Outlives the jobs.';

create or replace view worker_overview as
select seen.name as worker, seen.token_subject, seen.types, seen.workspace_ids, seen.last_seen_at,
    (
        select count(*) from running_jobs running join jobs job on job.id = running.job_id
        where job.worker = seen.name and job.type = any (seen.types) and may_reach(seen.workspace_ids, job.workspace_id)
    ) as running
from workers seen;

comment on view worker_overview is 'Workers that claimed in the last day, with the jobs that they hold now.';
