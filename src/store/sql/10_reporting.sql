-- What workers say, and what happens when they say nothing.

-- Ends attempts that did not complete. Each `action` is fail, cancelled, requeue, lapse or timeout,
-- and each `status` is how the job ends unless it gets another attempt or was asked to stop.
create or replace function close_attempts(closings ending[], retryable uuid[]) returns change[]
language plpgsql as $$
declare
    longest_backoff constant float8 := 86400;
    now timestamptz := clock_timestamp();
    again uuid[];
    changes change[];
    endings ending[];
begin
    select array_agg(job.id) filter (where fate.again),
        array_agg(case when job.cancel_requested_at is not null
            then row(job.id, 'cancelled', closing.action, null, closing.metrics, false, null, null, null, null)::ending
            else row(job.id, closing.status, closing.action, null, closing.metrics, false, null, closing.error,
                closing.error_details || case when job.committed then '{"committed": true}' else '{}' end::jsonb,
                closing.failed_ids)::ending
        end) filter (where not fate.again)
    into again, endings
    from unnest(closings) closing join jobs job on job.id === closing.job_id,
    lateral (select job.cancel_requested_at is null and not job.committed and (
        closing.action = 'requeue' or job.id = any (retryable) and job.attempt < job.max_attempts)) fate(again);

    if again is not null then
        -- The job's row is about to forget this attempt, so its entry moves to the stored log.
        insert into job_logs (workspace_id, job_id, entry, at, attempt, kind, actor, message)
        select workspace_id, job_id, entry, at, attempt, kind, actor, message
        from log_entries where job_id = any (again) and kind = 'attempt'
        on conflict do nothing;
        perform append_log(array(
            select row(job.id, 'attempt', job.worker, format('Attempt %s ended: %s', job.attempt, closing.error))::log_line
            from unnest(closings) closing join jobs job on job.id === closing.job_id where job.id = any (again)));
        perform drop_output_files(again);

        with returned as (
            update jobs job set
                status = 'pending',
                version = job.version + 1,
                updated_at = now,
                attempt = job.attempt - (closing.action = 'requeue')::int,
                run_at = case when closing.action = 'fail' then
                    now + make_interval(secs => least(type.backoff_seconds * 2 ^ least(job.attempt - 1, 30), longest_backoff) * (1 + random() / 4))
                    else job.run_at end,
                lease_closed_by = closing.action,
                attempt_entry = null, stage = null, progress = 0, status_message = null, output_files = null,
                total_items = null, processed_items = null, success_items = null, failed_items = null
            from unnest(closings) closing, job_types type
            where job.id === closing.job_id and job.id = any (again) and type.name = job.type
            returning job.workspace_id, job.id, job.type, job.priority, job.run_at, job.spec_id,
                case when job.run_at > now then 'time' else 'worker' end as awaits
        ), stopped as (
            delete from running_jobs running using returned
            where running.workspace_id === returned.workspace_id and running.job_id = returned.id
        ), queued as (
            insert into pending_jobs (workspace_id, job_id, type, priority, awaits, run_at)
            select workspace_id, id, type, priority, awaits, run_at from returned
        )
        select array_agg(job_changed(workspace_id, id, type, spec_id))
            || array_agg(distinct wake_for(workspace_id, type, awaits))
            || array_agg(distinct signal(workspace_id, 'slots')) filter (where is_capped(workspace_id, type))
        into changes from returned;
    end if;
    return changes || end_jobs(endings);
end $$;

-- Stores what reports say about a job's progress, and their commits.
create or replace function note_progress(reports report[]) returns change[]
language plpgsql as $$
declare
    changes change[];
    lines log_line[];
begin
    with noted as (
        update jobs job set
            version = job.version + 1,
            updated_at = clock_timestamp(),
            stage = coalesce(report.stage, job.stage),
            progress = coalesce(report.progress, job.progress),
            status_message = coalesce(report.status_message, job.status_message),
            total_items = coalesce(report.total_items, job.total_items),
            processed_items = coalesce(report.processed_items, job.processed_items),
            success_items = coalesce(report.success_items, job.success_items),
            failed_items = coalesce(report.failed_items, job.failed_items),
            committed = job.committed or (report.action = 'commit' and job.cancel_requested_at is null)
        from unnest(reports) report where job.id === report.job_id
        returning job.workspace_id, job.id, job.type, job.spec_id, job.worker, report.logs
    )
    select array_agg(job_changed(workspace_id, id, type, spec_id)),
        array(select row(id, 'log', worker, line)::log_line from noted, unnest(logs) with ordinality said(line, n) order by id, n)
    into changes, lines from noted;
    if cardinality(lines) > 0 then
        perform append_log(lines);
    end if;
    return changes;
end $$;

-- Applies reports on distinct jobs, each fenced by its lease. Gives a verdict for each, in order.
create or replace function apply_reports(reports report[], allowed uuid[], out verdicts text[], out changes change[])
language plpgsql as $$
declare
    with_progress report[];
    renewed uuid[];
    completions ending[];
    closings ending[];
    retryable uuid[];
begin
    perform lock_families(array(select (unnest(reports)).job_id), allowed);

    with judged as (
        select report.*, case
            when job.id is null then 'lease_lost'
            when job.status <> 'processing' then
                case when job.lease_closed_by = report.action then 'repeated' else 'lease_lost' end
            when report.action = 'requeue' and job.committed then 'requeue_after_commit'
            when report.action = 'cancelled' and job.cancel_requested_at is null then 'cancelled_unasked'
            when report.action in ('heartbeat', 'commit') and job.cancel_requested_at is not null then 'cancel_requested'
            else 'ok'
        end as verdict
        from unnest(reports) with ordinality report
        left join jobs job on job.id = report.job_id and job.lease = report.lease and may_reach(allowed, job.workspace_id)
    )
    select array_agg(verdict order by ordinality),
        array_agg(reports[ordinality]) filter (where verdict in ('ok', 'cancel_requested') and (action = 'commit' or 0 <
            num_nonnulls(stage, progress, status_message, total_items, processed_items, success_items, failed_items, logs))),
        array_agg(job_id) filter (where verdict in ('ok', 'cancel_requested') and action in ('heartbeat', 'commit')),
        array_agg(row(job_id, 'completed', action, result::json, metrics::json, degraded, credits, null, null, failed_ids)::ending)
            filter (where verdict = 'ok' and action = 'complete'),
        array_agg(row(job_id, 'failed', action, null, metrics::json, false, null, error, error_details::jsonb, failed_ids)::ending)
            filter (where verdict = 'ok' and action in ('fail', 'cancelled', 'requeue')),
        coalesce(array_agg(job_id) filter (where action = 'fail' and retry), '{}')
    into verdicts, with_progress, renewed, completions, closings, retryable
    from judged;

    if with_progress is not null then
        changes := note_progress(with_progress);
    end if;
    if renewed is not null then
        update running_jobs running set lease_expires_at = clock_timestamp() + make_interval(secs => lease_seconds)
        from jobs job
        where job.id = any (renewed) and running.workspace_id === job.workspace_id and running.job_id = job.id;
    end if;
    changes := changes || end_jobs(completions);
    if closings is not null then
        changes := changes || close_attempts(closings, retryable);
    end if;
end $$;

-- Closes attempts that have timed out or lost their worker. A lease gets one whole period after an
-- outage, since its worker could not have renewed it meanwhile.
create or replace function reap(in_touch_for interval, most int, out done int, out changes change[])
language plpgsql as $$
declare
    now timestamptz := clock_timestamp();
    back_since timestamptz := greatest(now - in_touch_for, pg_postmaster_start_time());
    overdue uuid[] := array(
        select job_id from running_jobs
        where times_out_at < now or (lease_expires_at < now and back_since + make_interval(secs => lease_seconds) < now)
        limit most);
    closings ending[];
    lapsed uuid[];
begin
    done := 0;
    if cardinality(overdue) = 0 then
        return;
    end if;
    overdue := lock_free_families(overdue);
    -- Looked at again: a report may have come in before the lock was taken.
    select array_agg(case when running.times_out_at < now
            then row(job.id, 'failed', 'timeout', null, null, false, null,
                'The job ran past the timeout of its type.', '{"code": "timeout"}', null)::ending
            else row(job.id, 'interrupted', 'lapse', null, null, false, null,
                'The worker stopped renewing its lease.', '{"code": "lease_expired"}', null)::ending end),
        coalesce(array_agg(job.id) filter (where running.times_out_at >= now), '{}')
    into closings, lapsed
    from jobs job join running_jobs running
        on running.workspace_id === job.workspace_id and running.job_id = job.id
    where job.id = any (overdue) and least(running.times_out_at, running.lease_expires_at) < now;
    done := coalesce(cardinality(closings), 0);
    changes := close_attempts(closings, lapsed);
end $$;
