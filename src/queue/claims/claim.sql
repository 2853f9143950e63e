-- One workspace's turn in a claim: lock its best jobs, and start them.

-- Starts up to `share` jobs. The workspace `is_spent` if this claim need not ask it again, though it `has_work_left` if
-- some jobs are out of reach for now.
create function claim_in(
    workspace uuid, types open_types, share int, most_bytes bigint, lease_seconds int, leases uuid[], workers text[],
    times_held_back int,
    out jobs claimed_job[], out bytes bigint, out now timestamptz, out changes change[],
    out has_held_back boolean, out is_spent boolean, out has_work_left boolean, out idle_bookmarks int)
language plpgsql as $$
declare
    slots int := least(share, take_free_slots(workspace));
    candidates record := lock_candidates(workspace, types, slots, most_bytes);
    free_rows tid[] := candidates.pending_rows;
    job_rows tid[];
    started record;
begin
    now := clock_to_the_millisecond();
    if free_rows is not null and (candidates.any_has_key or types.has_own_rates) then
        select * into free_rows, now, changes from clear_to_start(workspace, free_rows, types.has_own_rates);
    end if;
    job_rows := take_from_queue(workspace, free_rows, candidates.pending_rows, candidates.job_rows);
    if cardinality(job_rows) > 0 then
        started := start_jobs(workspace, job_rows, types, lease_seconds, leases, workers, now);
        jobs := started.jobs;
        bytes := candidates.bytes;
        changes := changes || changed_jobs(workspace, started.job_ids) || start_batches(workspace, started.batch_ids);
    end if;

    has_held_back := free_rows is distinct from candidates.pending_rows;
    if has_held_back then
        -- More such jobs may follow, and a round for each would take too long.
        changes := changes || clear_ahead(workspace, types, times_held_back + 1);
    end if;
    is_spent := coalesce(cardinality(jobs), 0) < share and (not has_held_back or times_held_back >= 5);
    idle_bookmarks := (slots = 0)::int;
    if is_spent and slots = share then
        select * into has_work_left, idle_bookmarks from survey_queues(workspace, types.names);
    end if;
    -- Each tidying leaves a dead row itself, so a bookmark is moved once in about 400 jobs.
    if random() * 400 < cardinality(jobs) then
        perform tidy_queues(workspace, types.names);
    end if;
end $$;

-- Deletes the `chosen` among a claim's `pending_rows`, and answers the `job_rows` that go with those. A job that ran
-- and came back while it was being locked has another pending row, and so is left out.
create function take_from_queue(workspace uuid, chosen tid[], pending_rows tid[], job_rows tid[]) returns tid[]
language plpgsql strict as $$
declare
    deleted_rows tid[];
begin
    with deleted as (
        delete from pending_jobs where ctid = any (chosen) and belongs_to(workspace_id, workspace) returning ctid
    )
    select array(select ctid from deleted) into deleted_rows;
    if cardinality(deleted_rows) = cardinality(job_rows) then
        return job_rows;
    end if;
    return array(
        select job_row from unnest(pending_rows, job_rows) job(pending_row, job_row)
        where pending_row = any (deleted_rows));
end $$;

-- Gives each job the lease and the worker at its place, and a row in running_jobs.
create function start_jobs(
    workspace uuid, job_rows tid[], types open_types, seconds int, leases uuid[], workers text[], now timestamptz,
    out jobs claimed_job[], out job_ids uuid[], out batch_ids uuid[])
language plpgsql as $$
declare
    expires_at timestamptz := now + make_interval(secs => seconds);
begin
    with started as (
        update jobs job set
            status = 'processing',
            version = version + 1,
            updated_at = now,
            attempt = attempt + 1,
            started_at = coalesce(started_at, now),
            attempt_started_at = now,
            worker = coalesce(workers[taken.place], workers[1]),
            lease = leases[taken.place],
            lease_closed_by = null,
            waits_for = null,
            log_entries = log_entries + 1,
            attempt_entry = log_entries + 1
        from unnest(job_rows) with ordinality taken(job_row, place)
        where job.ctid = taken.job_row and belongs_to(job.workspace_id, workspace)
        returning id, type, parent_id, attempt, lease, input, input_file_ids,
            ref, metadata, max_attempts, concurrency_key, traceparent, has_context,
            now + make_interval(secs => least(timeout_seconds, types.timeouts[array_position(types.names, type)]))
                as times_out_at
    ), running as (
        insert into running_jobs (workspace_id, job_id, type, lease_seconds, lease_expires_at, times_out_at)
        select workspace, id, type, seconds, expires_at, times_out_at from started
    )
    select
        array_agg((
            id, workspace, type, input, input_file_ids, attempt, lease, expires_at,
            ref, metadata, max_attempts, times_out_at, concurrency_key, traceparent, has_context)::claimed_job),
        array_agg(id),
        -- As an aggregate, this would make PostgreSQL 16 and later sort the jobs by it.
        nullif(array(select distinct parent_id from started where parent_id is not null), '{}')
    into jobs, job_ids, batch_ids
    from started;
end $$;
