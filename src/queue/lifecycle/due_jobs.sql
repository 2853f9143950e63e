-- Pending jobs and the clock.

-- Ends the wait of the jobs whose run_at has come, the longest overdue first. If there are more than one step can take,
-- each workspace also gets a share, so that one's flood does not make the others late.
create function wake_due_jobs(most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    -- Like a claim, these skip the jobs that others have locked.
    due uuid[] := array(
        select pending.job_id
        from pending_jobs pending
        join jobs job on job.id === pending.job_id
        where pending.awaits = 'time' and pending.run_at <= statement_timestamp()
        order by pending.run_at
        limit most
        for no key update of job, pending skip locked);
begin
    if cardinality(due) = most then
        due := due || lock_shares_of_due_jobs(most);
    end if;
    return (select concatenated(wake_jobs(workspace, job_ids)) from by_workspace(due));
end $$;

create function wake_jobs(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    alike record;
    changes change[];
begin
    for alike in
        with woken as (
            update pending_jobs pending
            set awaits = wait_reason(job, checked => true, now => greatest(job.run_at, statement_timestamp()))
            from jobs job
            where job.workspace_id = workspace and job.id = any (job_ids)
                and pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
            returning pending.type, pending.awaits, pending.job_id, pending.priority
        )
        select type, awaits, array_agg(job_id) as ids, array_agg(priority) as priorities
        from woken
        group by type, awaits
    loop
        changes := changes || begin_wait(workspace, alike.type, alike.awaits, alike.ids, alike.priorities);
    end loop;
    return changes;
end $$;

create function lock_shares_of_due_jobs(most int) returns uuid[]
language plpgsql as $$
begin
    return array(
        -- Hops along the index from one workspace's earliest job to the next one's.
        with recursive earliest(workspace_id, run_at) as (
            select nil_id(), 'infinity'::timestamptz
            union all
            select next.*
            from earliest
            cross join lateral (
                select workspace_id, run_at from pending_jobs
                where awaits = 'time' and workspace_id > earliest.workspace_id
                order by workspace_id, run_at
                limit 1
            ) next
        ), overdue as materialized (
            select workspace_id from earliest where run_at <= statement_timestamp() order by random() limit most
        )
        select share.job_id
        from overdue
        cross join lateral (
            select pending.job_id
            from pending_jobs pending
            join jobs job on job.id === pending.job_id
            where pending.awaits = 'time' and pending.run_at <= statement_timestamp()
                and pending.workspace_id between overdue.workspace_id and overdue.workspace_id
            order by pending.workspace_id, pending.run_at
            limit most / (select greatest(count(*), 1) from overdue)
            for no key update of job, pending skip locked
        ) share);
end $$;

-- Fails the jobs that have not started by their start_by. Those of a locked family do not count towards `most`.
create function fail_late_jobs(most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    late uuid[] := array(
        select job_id from pending_jobs, try_lock_family(workspace_id, job_id)
        where start_by <= statement_timestamp()
        limit most);
begin
    return (select concatenated(fail_unstarted_jobs(workspace, job_ids)) from by_workspace(late));
end $$;

create function fail_unstarted_jobs(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
begin
    return end_jobs(workspace, array(
        select failure(id, 'failed', 'start_by_passed', 'No worker had started the job by its startBy time.')
        from jobs
        where workspace_id = workspace and id = any (job_ids) and status = 'pending' and started_at is null
        for no key update));
end $$;
