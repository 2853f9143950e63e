-- A step with a deadline is a wait that ends then at the latest, by the database's clock: for a child, for a callback,
-- or else for nothing but that time. Its deadline is cleared when the wait ends in any way.

create function end_overdue_waits(most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return (
        select concatenated(changes) from (
            select end_waits(workspace_id, array_agg(step order by deadline))
            from (
                select workspace_id, deadline, step from job_steps step, try_lock_family(workspace_id, job_id)
                where deadline <= statement_timestamp()
                order by deadline
                limit most
            ) overdue
            group by workspace_id
        ) each_workspace(changes));
end $$;

create function end_waits(workspace uuid, overdue job_steps[]) returns change[]
language plpgsql as $$
declare
    step job_steps;
    changes change[];
begin
    foreach step in array overdue loop
        changes := changes || end_overdue_wait(step);
    end loop;
    return changes || review_waits(workspace, array(select job_id from unnest(overdue)));
end $$;

-- The job's family is locked, and the caller reviews its waits afterwards.
create function end_overdue_wait(step job_steps) returns change[]
language plpgsql as $$
declare
    child_id uuid := (child_link(step.workspace_id, step.job_id, step.name)).linked_id;
    child jobs;
    changes change[];
begin
    if child_id is not null then
        -- Nothing waits any more, though a retry may have taken the child over.
        if not (select is_open(status) from jobs where workspace_id = step.workspace_id and id = step.job_id) then
            perform clear_deadline(step);
            return null;
        end if;
        -- The child may have settled in time, and its parent not have been told yet.
        select * into child from jobs where workspace_id = step.workspace_id and id = child_id;
        if child.revised_as is null and is_settled(child) and settling_time(child) <= step.deadline then
            perform clear_deadline(step);
            return note_settled(step.workspace_id, array[step.job_id], array[child_id]);
        end if;
        changes := defer_for_jobs(step.workspace_id, array[child_id], 'stop_child');
    end if;
    perform time_out(step);
    return changes;
end $$;

-- Call this before telling a parent of these children, each of which settled at the time that goes with it.
create function apply_deadlines(workspace uuid, parent uuid, child_ids uuid[], times timestamptz[]) returns void
language plpgsql as $$
declare
    step job_steps;
begin
    for index in 1 .. cardinality(child_ids) loop
        select * into step from job_steps
        where (workspace_id, job_id) = (workspace, parent) and name = (
            select link.step from job_links link
            where (workspace_id, job_id, linked_id) = (workspace, parent, child_ids[index]) and role = 'child');
        if step.deadline < times[index] then
            perform time_out(step);
        elsif step.deadline is not null then
            perform clear_deadline(step);
        end if;
    end loop;
end $$;

create function clear_deadline(step job_steps) returns void
language plpgsql as $$
begin
    update job_steps set deadline = null
    where (workspace_id, job_id, name) = (step.workspace_id, step.job_id, step.name);
end $$;

-- Ends the wait, unless it has ended since `step` was read, and counts down what its job awaits.
create function time_out(step job_steps) returns void
language plpgsql as $$
declare
    context job_contexts := context_of(step.workspace_id, step.job_id);
    child job_links := child_link(step.workspace_id, step.job_id, step.name);
    was_awaited boolean;
begin
    update job_steps
    set timed_out = true, saved_at = deadline, deadline = null, settled_order = context.settled_links + 1
    where (workspace_id, job_id, name) = (step.workspace_id, step.job_id, step.name) and deadline is not null
    returning coalesce(child.awaited_in, awaited_in) is not distinct from context.suspensions into was_awaited;
    if not found then
        return;
    end if;
    update job_links set awaited_in = null
    where (workspace_id, job_id, linked_id) = (child.workspace_id, child.job_id, child.linked_id);
    update job_contexts set
        settled_links = settled_links + 1,
        awaited = awaited - was_awaited::int,
        awaited_links = awaited_links - (was_awaited and child.linked_id is not null)::int
    where (workspace_id, job_id) = (step.workspace_id, step.job_id);
end $$;

-- Whether this child, or the batch of this item, is about to be cancelled for its parent's timeout.
create function is_past_its_deadline(job jobs) returns boolean
language plpgsql as $$
declare
    root record;
begin
    select spawned_by, step into root from jobs where workspace_id = job.workspace_id and id = root_of(job.id);
    return root.spawned_by is not null and not job.committed and exists (
        select from job_steps
        where (workspace_id, job_id, name) = (job.workspace_id, root.spawned_by, root.step)
            and (timed_out or deadline < clock_timestamp())
            and (select is_open(status) from jobs where workspace_id = job.workspace_id and id = root.spawned_by));
end $$;

-- When the last of the sleeps that a suspended job awaits is over. Null if it awaits a callback too.
create function end_of_awaited_sleeps(context job_contexts) returns timestamptz
language plpgsql stable as $$
begin
    return (
        select case when not bool_or(is_callback) then max(deadline) end from job_steps
        where context.has_timeouts and (workspace_id, job_id) = (context.workspace_id, context.job_id)
            and awaited_in = context.suspensions and value is null and not timed_out);
end $$;
