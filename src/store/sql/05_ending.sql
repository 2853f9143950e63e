-- Every ending passes through end_jobs. The caller has locked the families.

create or replace aggregate concatenated(anycompatiblearray) (sfunc = array_cat, stype = anycompatiblearray);

create or replace function end_jobs(endings ending[]) returns change[]
language plpgsql as $$
declare
    now timestamptz := date_trunc('milliseconds', clock_timestamp());
    prices jsonb;
    changes change[];
    with_events uuid[];
    with_releases uuid[];
    analyses uuid[];
    batch_ids uuid[];
    batch_successes bigint[];
    unsuccessful_items uuid[];
begin
    if coalesce(cardinality(endings), 0) = 0 then
        return null;
    end if;

    prices := (select jsonb_object_agg(name, credits) from job_types where credits > 0);

    with ended as (
        update jobs job set
            status = ending.status,
            version = job.version + 1,
            updated_at = now,
            ended_at = now,
            started_at = coalesce(job.started_at, case when ending.status = 'completed' then now end),
            progress = case when ending.status = 'completed' then 100 else job.progress end,
            lease_closed_by = ending.action,
            log_entries = job.log_entries + 1,
            end_entry = job.log_entries + 1,
            result = ending.result,
            metrics = coalesce(ending.metrics, job.metrics),
            degraded = ending.degraded,
            error = ending.error,
            error_details = ending.error_details,
            failed_ids = coalesce(ending.failed_ids, job.failed_ids),
            credits = case when ending.status = 'completed' and job.kind = 'work'
                then coalesce(ending.credits, (prices -> job.type)::float8, 0) end,
            release_status = case when job.release_status = 'pending' and ending.status <> 'completed'
                then 'withdrawn' else job.release_status end
        from unnest(endings) ending
        where job.id === ending.job_id and job.ended_at is null
        returning job.workspace_id, job.id, job.type, job.status, job.kind, job.parent_id, job.release_status,
            -- Only a worker or the reaper has an action, and only on a job that is running.
            ending.action is null as may_be_pending,
            case when job.parent_id is null and job.source_id is null then now end as retain_from,
            job.credits, job.size, coalesce(job.started_at, now) - job.created_at as waited, now - job.started_at as ran
    ), stopped as (
        delete from running_jobs running using ended
        where running.workspace_id === ended.workspace_id and running.job_id = ended.id
    ), unqueued as (
        delete from pending_jobs pending using ended
        where ended.may_be_pending
            and pending.workspace_id === ended.workspace_id and (pending.type, pending.job_id) = (ended.type, ended.id)
        returning pending.workspace_id, pending.awaits
    ), filed as (
        insert into ended_jobs (workspace_id, job_id, type, status, retain_from)
        select workspace_id, id, type, status, retain_from from ended
    ), alike as (
        -- All that follows is done for each group of like jobs, not for each job.
        select workspace_id, type, status, kind, parent_id, release_status, array_agg(id) as ids, count(*) as jobs,
            sum(credits::numeric) filter (where credits > 0) as credits, sum(size) as input_bytes,
            sum(waited) as waited, sum(ran) as ran
        from ended group by 1, 2, 3, 4, 5, 6
    ), tallied as (
        insert into tallies as tally
        select workspace_id, date_trunc('minute', now), type, pg_backend_pid(),
            coalesce(sum(jobs) filter (where status = 'completed'), 0),
            coalesce(sum(jobs) filter (where status = 'failed'), 0),
            coalesce(sum(jobs) filter (where status = 'cancelled'), 0),
            coalesce(sum(jobs) filter (where status = 'interrupted'), 0),
            coalesce(sum(credits), 0), sum(input_bytes),
            extract(epoch from sum(waited)) * 1000, coalesce(extract(epoch from sum(ran)), 0) * 1000
        from alike where kind = 'work' group by workspace_id, type
        on conflict (workspace_id, at, type, writer) do update set
            completed = tally.completed + excluded.completed,
            failed = tally.failed + excluded.failed,
            cancelled = tally.cancelled + excluded.cancelled,
            interrupted = tally.interrupted + excluded.interrupted,
            credits = tally.credits + excluded.credits,
            input_bytes = tally.input_bytes + excluded.input_bytes,
            wait_ms = tally.wait_ms + excluded.wait_ms,
            run_ms = tally.run_ms + excluded.run_ms
    ), counted as (
        insert into open_counts as open
        select workspace_id, pg_backend_pid(), -sum(jobs) from (
            select workspace_id, jobs from alike where kind = 'work'
            union all
            select workspace_id, -1 from unqueued where awaits = 'check' -- never counted
        ) closed group by workspace_id
        on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs
    ), by_batch as (
        select parent_id, coalesce(sum(jobs) filter (where status = 'completed'), 0) as successes
        from alike where parent_id is not null group by parent_id
    )
    select
        array_agg(jobs_changed(workspace_id, ids))
            -- A freed slot may let a capped claim through.
            || array_agg(signal(workspace_id, 'slots')) filter (where kind = 'work' and is_capped(workspace_id, type)),
        concatenated(ids) filter (where event_of(kind, status, release_status, parent_id) is not null
            and exists (select from subscriptions where subscriptions.workspace_id = alike.workspace_id offset 0)),
        concatenated(ids) filter (where release_status is not null),
        concatenated(ids) filter (where type = 'data_analysis'),
        array(select parent_id from by_batch),
        array(select successes from by_batch),
        concatenated(ids) filter (where parent_id is not null and status <> 'completed')
    into changes, with_events, with_releases, analyses, batch_ids, batch_successes, unsuccessful_items
    from alike;

    if with_events is not null then
        changes := changes || emit_job_events(with_events);
    end if;
    if with_releases is not null then
        changes := changes || settle_releases(with_releases);
    end if;
    if cardinality(batch_ids) > 0 then
        changes := changes || settle_batches(batch_ids, batch_successes, unsuccessful_items);
    end if;
    if analyses is not null then
        changes := changes || settle_specs(analyses);
    end if;
    return changes;
end $$;
