-- Attempts that did not complete: the job either gets another, or ends.

-- Its fields are null if the job has none.
create function context_of(workspace uuid, job uuid) returns job_contexts
language plpgsql stable as $$
begin
    return (select context from job_contexts context where (workspace_id, job_id) = (workspace, job));
end $$;

-- The attempts since the job last saved a new step or started a new child.
create function attempts_counted(job jobs) returns int
language sql stable
return (job).attempt - coalesce(
    case when (job).has_context then (context_of((job).workspace_id, (job).id)).attempts_forgiven end, 0);

-- The `action` of each closing is fail, cancelled, requeue, lapse or timeout. Its `status` is how the job ends unless
-- it gets another attempt or was asked to stop.
create function close_attempts(workspace uuid, closings ending[], retryable uuid[]) returns change[]
language plpgsql as $$
declare
    returning_to_queue ending[];
    endings ending[];
    changes change[];
begin
    if closings is null then
        return null;
    end if;
    select
        array_agg(closing) filter (where gets_another_attempt),
        array_agg(last_ending(job, closing)) filter (where not gets_another_attempt)
    into returning_to_queue, endings
    from unnest(closings) closing
    join jobs job on job.id === closing.job_id and belongs_to(job.workspace_id, workspace)
    cross join lateral (
        select job.cancel_requested_at is null and not job.committed
            and (closing.action = 'requeue' or (job.id = any (retryable) and attempts_counted(job) < job.max_attempts))
    ) fate(gets_another_attempt);

    if returning_to_queue is not null then
        perform keep_runs(workspace, returning_to_queue);
        perform log_closed_attempts(workspace, returning_to_queue);
        changes := requeue_jobs(workspace, returning_to_queue);
    end if;
    return changes || end_jobs(workspace, endings);
end $$;

-- How a job ends when this attempt is its last.
create function last_ending(job jobs, closing ending) returns ending
language plpgsql immutable as $$
begin
    if job.cancel_requested_at is not null then
        return ending(job_id => job.id, status => 'cancelled', action => closing.action, metrics => closing.metrics);
    end if;
    if job.committed then
        closing.error_details := closing.error_details || '{"committed": true}';
    end if;
    return closing;
end $$;

-- It does not count towards max_attempts.
create function is_free_attempt(action text) returns boolean
language sql immutable
return action in ('requeue', 'suspend');

-- A job can be handed back without end, so those runs are kept only while its log has room.
create function keep_runs(workspace uuid, closings ending[]) returns void
language plpgsql as $$
begin
    insert into job_attempts (
        workspace_id, job_id, attempt, entry, closed_by, worker, started_at, ended_at, error, error_details, traceback)
    select workspace_id, id, attempt, coalesce(attempt_entry, 0), closing.action, worker, attempt_started_at,
        greatest(clock_to_the_millisecond(), attempt_started_at), closing.error, closing.error_details, traceback
    from unnest(closings) closing
    join jobs job on job.id === closing.job_id and belongs_to(job.workspace_id, workspace)
    where closing.action <> 'requeue' or log_bytes <= (select max_log_bytes from settings)
    on conflict do nothing;
end $$;

-- When the job could first have started.
create function due_time(job jobs) returns timestamptz
language sql immutable
return coalesce((job).first_due_at, greatest((job).created_at, (job).run_at));

-- Its wait for other jobs or for a person has just ended. That was no wait for a worker.
create function due_time_once_freed(job jobs) returns timestamptz
language sql volatile
return case when (job).started_at is null then greatest((job).run_at, clock_timestamp()) else (job).first_due_at end;

-- How long workers have had the job, without the pauses between its attempts.
create function run_time(job jobs, now timestamptz) returns interval
language sql immutable
return coalesce((job).ran_before, '0')
    + case when (job).attempt_entry is null then '0' else greatest(now - (job).attempt_started_at, '0') end;

create function log_closed_attempts(workspace uuid, closings ending[]) returns void
language plpgsql as $$
declare
    most bigint := (select max_log_bytes from settings);
begin
    -- The job's row is about to forget this attempt, so the entry for its start moves to the stored log.
    insert into job_logs (workspace_id, job_id, entry, at, attempt, kind, actor, message)
    select workspace_id, id, attempt_entry, attempt_started_at, attempt, 'attempt', worker,
        format('Attempt %s started.', attempt)
    from unnest(closings) closing
    join jobs job on job.id === closing.job_id and belongs_to(job.workspace_id, workspace)
    where attempt_entry is not null and (log_bytes <= most or not is_free_attempt(closing.action))
    on conflict do nothing;

    perform append_log(workspace, array(
        select log_line(
            job_id => job.id, actor => job.worker,
            kind => case when is_free_attempt(closing.action) then 'free_attempt' else 'attempt' end,
            message => format('Attempt %s ended: %s', job.attempt, closing.error))
        from unnest(closings) closing
        join jobs job on job.id === closing.job_id and belongs_to(job.workspace_id, workspace)));
end $$;

-- The pause after a failed attempt doubles each time, up to a day, and is then stretched by up to a quarter at random.
create function backoff(first_seconds float8, attempt int) returns interval
language sql volatile
return make_interval(secs => least(first_seconds * 2 ^ least(attempt - 1, 30), 86400) * (1 + random() / 4));

-- Makes jobs pending again, and forgets what their attempts had reported, apart from the output files that are kept.
create function requeue_jobs(workspace uuid, closings ending[]) returns change[]
language plpgsql as $$
declare
    now timestamptz := clock_timestamp();
    job_ids uuid[] := array(select job_id from unnest(closings));
begin
    update jobs job set
        status = 'pending',
        version = job.version + 1,
        updated_at = now,
        attempt = case when closing.action = 'requeue' then job.attempt - 1 else job.attempt end,
        run_at = case
            when closing.action in ('fail', 'timeout')
                then now + backoff((select backoff_seconds from job_types where name = job.type), attempts_counted(job))
            else job.run_at
        end,
        lease_closed_by = closing.action,
        first_due_at = due_time(job),
        ran_before = run_time(job, now),
        output_files = case when job.has_context
            then first_outputs(job.output_files, (context_of(job.workspace_id, job.id)).kept_outputs) end,
        attempt_entry = null, stage = null, progress = 0, status_message = null, traceback = null,
        total_items = null, processed_items = null, success_items = null, failed_items = null
    from unnest(closings) closing
    where job.id === closing.job_id and belongs_to(job.workspace_id, workspace);

    perform drop_unlisted_outputs(workspace, job_ids);
    perform forget_unhandled_failures(workspace, array(select job_id from unnest(closings) where action = 'fail'));
    return return_to_queue(workspace, job_ids);
end $$;
