-- A running job gives up its lease until children settle, callbacks are answered, or a time comes.

-- `names` are distinct. The job keeps its stage, its progress and its output files, and the run costs no attempt.
create function suspend_job(job jobs, names text[], wakes_at_first boolean, wake_at timestamptz)
returns change[]
language plpgsql as $$
declare
    open record;
    still_needed int;
    changes change[];
begin
    if cardinality(names) = 0 and wake_at is null then
        perform refuse('nothing_to_wait_for', 'A suspend needs waitFor, delaySeconds or runAt.');
    end if;
    perform require_awaitable(job, names);
    open := mark_awaited(job, names, suspension => count_suspension(job));
    still_needed := case
        when not wakes_at_first then open.total
        when open.total = cardinality(names) then least(open.total, 1)
        else 0
    end;
    update job_contexts set awaited = still_needed, awaited_links = cardinality(open.child_ids)
    where (workspace_id, job_id) = (job.workspace_id, job.id);

    perform log_closed_attempts(array[
        ending(job_id => job.id, status => 'pending', action => 'suspend', error => 'The job is suspended.')]);
    update jobs set
        first_due_at = due_time(job),
        ran_before = run_time(job, clock_timestamp()),
        status = 'pending',
        version = version + 1,
        updated_at = clock_timestamp(),
        attempt = attempt - 1,
        attempt_entry = null,
        lease_closed_by = 'suspend',
        waits_for = case
            when still_needed = 0 then null
            when open.child_ids <> '{}' then 'children'
            else 'callback'
        end,
        run_at = case when still_needed > 0 or cardinality(names) = 0 then wake_at end
    where id = job.id;
    changes := return_to_queue(array[job.id]);

    -- A child may have settled a moment ago, and its parent not have been told yet.
    return changes
        || note_settled(job.workspace_id, array_fill(job.id, array[cardinality(open.child_ids)]), open.child_ids);
end $$;

create function require_awaitable(job jobs, names text[]) returns void
language plpgsql as $$
declare
    stranger text := (
        select wanted.name from unnest(names) wanted(name)
        where coalesce(
            (child_link(job.workspace_id, job.id, wanted.name)).role = 'child',
            (select is_callback from job_steps
                where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted.name))
        ) is not true
        limit 1);
begin
    if stranger is not null then
        perform refuse('unknown_step',
            format('waitFor names %s, which is neither a child nor a callback of this job.', to_json(stranger)));
    end if;
end $$;

-- Answers the number of this suspension.
create function count_suspension(job jobs) returns int
language plpgsql as $$
declare
    most bigint := (select max_suspensions from settings);
    suspension int;
begin
    update job_contexts
    set suspensions = suspensions + 1, kept_outputs = coalesce(jsonb_array_length(job.output_files), 0)
    where (workspace_id, job_id) = (job.workspace_id, job.id)
    returning suspensions into suspension;
    if suspension > most then
        perform refuse('limit_exceeded', format('A job may suspend %s times (JOBDOCK_MAX_SUSPENSIONS).', most));
    end if;
    return suspension;
end $$;

-- Marks those of the named children and callbacks that are still to come. Marks of earlier suspensions count for
-- nothing from now on.
create function mark_awaited(job jobs, names text[], suspension int, out child_ids uuid[], out total int)
language plpgsql as $$
declare
    wanted text;
    child job_links;
begin
    child_ids := '{}';
    total := 0;
    foreach wanted in array names loop
        child := child_link(job.workspace_id, job.id, wanted);
        if child.linked_id is not null then
            update job_links set awaited_in = suspension
            where (workspace_id, job_id, linked_id) = (job.workspace_id, job.id, child.linked_id)
                and settled_order is null;
            if found then
                child_ids := array_append(child_ids, child.linked_id);
            end if;
        else
            update job_steps set awaited_in = suspension
            where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted) and is_callback and value is null;
        end if;
        total := total + found::int;
    end loop;
end $$;
