-- Cancelling. A pending job ends at once. A running job's worker is asked to stop, unless it has committed.

-- Answers accepted, pending, too_late or not_active.
create function cancel_job(workspace uuid, job uuid, actor text, out answer text, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    target jobs := locked_job(workspace, job);
    stoppable uuid[];
begin
    if not is_open(target.status) then
        answer := 'not_active';
        return;
    end if;

    stoppable := case
        when target.kind = 'batch' then stoppable_items(workspace, job)
        when not target.committed then array[job]
    end;
    if coalesce(cardinality(stoppable), 0) = 0 and target.cancel_requested_at is null then
        answer := 'too_late';
        return;
    end if;

    changes := request_cancel(workspace, stoppable || job, actor);
    select case when is_open(status) then 'pending' when status = 'cancelled' then 'accepted' else 'too_late' end
    into answer
    from jobs where workspace_id = workspace and id = job;
end $$;

-- A batch is only marked. It ends when its items have.
create function request_cancel(workspace uuid, job_ids uuid[], actor text) returns change[]
language plpgsql as $$
declare
    lines log_line[];
    unstarted ending[];
    changes change[];
begin
    with marked as (
        update jobs set cancel_requested_at = clock_timestamp(), updated_at = clock_timestamp(), version = version + 1
        where workspace_id = workspace and id = any (job_ids) and is_open(status) and not committed
            and cancel_requested_at is null
        returning workspace_id, id, kind, status
    )
    select
        array_agg(log_line(job_id => id, kind => 'cancel', actor => actor, message => 'Cancel requested.')),
        array_agg(cancellation(id)) filter (where status = 'pending' and kind <> 'batch'),
        array_agg(changed_job(workspace_id, id))
    into lines, unstarted, changes
    from marked;

    perform append_log(workspace, lines);
    return changes || end_jobs(workspace, unstarted);
end $$;
