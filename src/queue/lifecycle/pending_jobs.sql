-- Taking a pending job from one wait to the next. wait_reasons.sql lists them.

-- Its fields are null unless the job is pending.
create function pending_row_of(job jobs) returns pending_jobs
language plpgsql stable as $$
begin
    return (
        select pending from pending_jobs pending
        where (workspace_id, type, job_id) = (job.workspace_id, job.type, job.id));
end $$;

-- Call this for jobs whose row in pending_jobs has just been given this `awaits`. It tells whoever can end the wait.
create function begin_wait(workspace uuid, of_type text, awaits text, job_ids uuid[], priorities int[])
returns change[]
language plpgsql as $$
begin
    case awaits
        when 'worker' then return queue_for_workers(workspace, of_type, job_ids, priorities);
        when 'spec' then return join_spec_waitlists(workspace, of_type, job_ids);
        when 'key' then return join_key_waitlists(workspace, of_type, job_ids);
        when 'time' then return array[signal(workspace, 'schedule')];
        when 'check' then return array[signal(workspace, 'checks')];
        else return null;
    end case;
end $$;

-- Call this after changing anything that wait_reason reads. The jobs' rows are locked.
create function move_on(workspace uuid, job_ids uuid[], has_passed_check boolean default false) returns change[]
language plpgsql strict as $$
declare
    now timestamptz := clock_timestamp();
    alike record;
    changes change[] := case when not has_passed_check then leave_waitlists(workspace, job_ids) end;
begin
    for alike in
        with moved as (
            update pending_jobs pending set
                awaits = wait_reason(job, checked => has_passed_check or pending.awaits <> 'check', now => now),
                -- Its wait for a worker is counted from here.
                run_at = greatest(job.run_at, now)
            from jobs job
            where job.workspace_id = workspace and job.id = any (job_ids) and job.kind = 'work'
                and pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
            returning job.id, job.type, job.priority, pending.awaits
        )
        select type, awaits, array_agg(id) as ids, array_agg(priority) as priorities from moved group by type, awaits
    loop
        changes := changes || begin_wait(workspace, alike.type, alike.awaits, alike.ids, alike.priorities)
            || go_to_gate(workspace, alike.type, alike.awaits, alike.ids);
    end loop;
    return changes;
end $$;

-- Brings jobs before a person, if nothing else stands in the way. A manual job has nothing to run, so it completes.
create function go_to_gate(workspace uuid, of_type text, awaits text, job_ids uuid[]) returns change[]
language plpgsql as $$
begin
    if awaits = 'approval' then
        return ask_for_approval(workspace, job_ids);
    elsif awaits in ('worker', 'time', 'key') and (select manual from job_types where name = of_type) then
        return complete_manual_jobs(workspace, job_ids);
    end if;
    return null;
end $$;

-- Until a person decides, each one's release job counts towards maxPendingJobs in its place.
create function complete_manual_jobs(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    manual_ids uuid[] := array(
        select id from jobs
        where workspace_id = workspace and id = any (job_ids) and release_id is not null and started_at is null);
    marked bigint;
begin
    update pending_jobs pending set is_counted = true
    from jobs source
    where source.workspace_id = workspace and source.id = any (manual_ids)
        and pending.workspace_id === source.workspace_id
        and (pending.type, pending.job_id) = (source.type || '_release', source.release_id);
    get diagnostics marked = row_count;
    perform add_open_jobs(workspace, marked);
    return end_jobs(workspace, array(select success(id) from unnest(manual_ids) id));
end $$;

-- Call this after counting down what jobs await, in job_contexts.
create function review_waits(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    changed uuid[];
    freed_batches uuid[];
    changes change[];
begin
    with reviewed as (
        update jobs job set
            waits_for = case when context.awaited > 0 and end_of_awaited_sleeps(context) is null then 'callback' end,
            -- What wakes a suspended job makes its time limit needless.
            run_at = case
                when context.awaited > 0 then least(job.run_at, end_of_awaited_sleeps(context))
                when job.waits_for = 'dependencies' then job.run_at
            end,
            first_due_at = due_time_once_freed(job),
            version = job.version + 1,
            updated_at = clock_timestamp()
        from job_contexts context
        where job.workspace_id = workspace and job.id = any (job_ids)
            and job.waits_for is not null and is_open(job.status)
            and context.workspace_id === job.workspace_id and context.job_id = job.id
            and (context.awaited <= 0 or (context.awaited_links = 0 and job.waits_for = 'children'))
        returning job.workspace_id, job.id, job.kind
    )
    select array_agg(id), array_agg(id) filter (where kind = 'batch'), array_agg(changed_job(workspace_id, id))
    into changed, freed_batches, changes
    from reviewed;
    return changes || move_on(workspace, changed) || free_items(workspace, freed_batches);
end $$;

-- A batch's items wait for the batch's dependencies.
create function free_items(workspace uuid, batch_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    batch uuid;
    freed uuid[];
    changes change[];
begin
    foreach batch in array batch_ids loop
        with item as (
            update jobs job set
                waits_for = null,
                first_due_at = due_time_once_freed(job),
                version = version + 1,
                updated_at = clock_timestamp()
            where workspace_id = workspace and is_in_family(id, batch) and parent_id = batch and status = 'pending'
            returning id
        )
        select array_agg(id) into freed from item;
        continue when freed is null;
        changes := changes || changed_jobs(workspace, freed) || move_on(workspace, freed);
    end loop;
    return changes;
end $$;

-- Moves jobs that have just become pending again from running_jobs to pending_jobs.
create function return_to_queue(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    alike record;
    changes change[];
begin
    for alike in
        with returned as materialized (
            -- Its wait for a worker is counted from here.
            select workspace_id, id, type, priority, greatest(run_at, clock_timestamp()) as run_at,
                wait_reason(job, checked => true, now => clock_timestamp()) as awaits
            from jobs job
            where workspace_id = workspace and id = any (job_ids)
        ), stopped as (
            delete from running_jobs running using returned
            where running.workspace_id === returned.workspace_id and running.job_id = returned.id
        ), queued as (
            insert into pending_jobs (workspace_id, job_id, type, priority, awaits, run_at)
            select workspace_id, id, type, priority, awaits, run_at from returned
        )
        select type, awaits, array_agg(id) as ids, array_agg(priority) as priorities from returned group by type, awaits
    loop
        changes := changes || changed_jobs(workspace, alike.ids)
            || begin_wait(workspace, alike.type, alike.awaits, alike.ids, alike.priorities)
            || announce_freed_slots(workspace, alike.type);
    end loop;
    return changes;
end $$;
