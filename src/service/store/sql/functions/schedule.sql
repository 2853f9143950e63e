-- Pending jobs and the clock.

-- Ends the wait of the jobs whose run_at has come. Like a claim, it skips the jobs that others have locked.
create or replace function stage_due_jobs(most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[];
begin
    with due as materialized (
        select pending.workspace_id, pending.type, pending.job_id,
            wait_reason(job, checked => true, now => greatest(job.run_at, statement_timestamp())) as next_reason
        from pending_jobs pending
        join jobs job on job.id === pending.job_id
        where pending.awaits = 'time' and pending.run_at <= statement_timestamp()
        order by pending.run_at
        limit most
        for no key update of job, pending skip locked
    ), staged as (
        update pending_jobs pending set awaits = due.next_reason
        from due
        where pending.workspace_id === due.workspace_id and (pending.type, pending.job_id) = (due.type, due.job_id)
        returning pending.workspace_id, pending.type, pending.awaits
    )
    select array_agg(distinct wake_for(workspace_id, type, awaits)) into changes from staged;
    return changes;
end $$;

-- Fails the jobs that have not started by their start_by.
create or replace function fail_late_jobs(most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    late uuid[] := array(select job_id from pending_jobs where start_by <= statement_timestamp() limit most);
begin
    if cardinality(late) = 0 then
        return null;
    end if;
    late := lock_free_families(late);
    return end_jobs(array(
        select failure(id, 'failed', 'start_by_passed', 'No worker had started the job by its startBy time.')
        from jobs
        where id = any (late) and status = 'pending' and started_at is null
        for no key update));
end $$;
