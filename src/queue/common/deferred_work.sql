-- Work that a transaction leaves to a background task, because doing it at once would take locks out of order, could
-- take without end, or is not due yet.
--
--   task            about              done by
--   tell_waiters    job_id             workflows/related_jobs.sql
--   stop_children   job_id             workflows/related_jobs.sql
--   stop_child      job_id             workflows/related_jobs.sql
--   resubmit        a request          keys_and_rates/resubmits.sql
--   key, rate       a type and a key   keys_and_rates/waitlists.sql

create function defer_for_jobs(workspace uuid, job_ids uuid[], task text) returns change[]
language plpgsql strict as $$
begin
    insert into deferred_work (workspace_id, task, job_id)
    select workspace, task, job_id from (select distinct unnest(job_ids)) listed(job_id);
    return case when found then array[signal(workspace, 'related_jobs')] end;
end $$;

create function defer_for_keys(workspace uuid, of_type text, task text, keys text[], due timestamptz) returns change[]
language plpgsql strict as $$
begin
    insert into deferred_work (workspace_id, task, type, key, due_at)
    select workspace, task, of_type, unnest(keys), due;
    return case when found then array[signal(workspace, 'waitlists')] end;
end $$;

-- Locks the oldest `most` rows of each task that are due, in any workspace. The caller deletes those that it has done.
create function lock_deferred_work(tasks text[], most int)
returns table (work_row tid, workspace_id uuid, task text, job_id uuid, type text, key text)
language plpgsql as $$
begin
    return query
    select due.*
    from unnest(tasks) wanted(task)
    cross join lateral (
        select work.ctid, work.workspace_id, work.task, work.job_id, work.type, work.key
        from deferred_work work
        where work.task = wanted.task and work.due_at <= statement_timestamp()
        order by work.due_at
        limit most
        for update skip locked
    ) due;
end $$;
