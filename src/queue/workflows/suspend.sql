-- A running job gives up its lease until children settle, callbacks are answered, or a time comes.

-- `names` are distinct. The job keeps its stage, its progress and its output files, and the run costs no attempt.
create function suspend_job(job jobs, names text[], wakes_at_first boolean, wake_at timestamptz)
returns change[]
language plpgsql as $$
declare
    closing ending := ending(
        job_id => job.id, status => 'pending', action => 'suspend', error => 'The job is suspended.');
    context job_contexts;
    open record;
    still_needed int;
    changes change[];
begin
    if cardinality(names) = 0 and wake_at is null then
        perform refuse('nothing_to_wait_for', 'A suspend needs waitFor, delaySeconds or runAt.');
    end if;
    perform require_awaitable(job, names);
    context := count_suspension(job);
    if cardinality(names) = 0 then
        perform forget_unhandled_failures(job.workspace_id, array[job.id]);
    elsif context.has_timeouts then
        changes := end_overdue_waits_among(job, names);
    end if;
    open := mark_awaited(job, names, context);
    still_needed := case
        when not wakes_at_first then open.total
        when open.total = cardinality(names) then least(open.total, 1)
        else 0
    end;
    -- So that `runAt` says when it wakes at the latest.
    wake_at := least(wake_at, case
        when wakes_at_first or open.total = 1 then open.first_deadline
        when open.total = open.timers then open.last_deadline
    end);
    update job_contexts set awaited = still_needed, awaited_links = cardinality(open.child_ids)
    where (workspace_id, job_id) = (job.workspace_id, job.id);

    perform keep_runs(job.workspace_id, array[closing]);
    perform log_closed_attempts(job.workspace_id, array[closing]);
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
            when still_needed = 0 or open.total = open.timers then null
            when open.child_ids <> '{}' then 'children'
            else 'callback'
        end,
        run_at = case when still_needed > 0 or cardinality(names) = 0 then wake_at end
    where workspace_id = job.workspace_id and id = job.id;
    changes := changes || return_to_queue(job.workspace_id, array[job.id]);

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
            (select is_callback or timed_out or deadline is not null from job_steps
                where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted.name))
        ) is not true
        limit 1);
begin
    if stranger is not null then
        perform refuse('unknown_step',
            format('waitFor names %s, which is not a child, a callback or a timeout of this job.',
                to_json(stranger)));
    end if;
end $$;

create function count_suspension(job jobs) returns job_contexts
language plpgsql as $$
declare
    most bigint := (select max_suspensions from settings);
    context job_contexts;
begin
    update job_contexts
    set suspensions = suspensions + 1, kept_outputs = coalesce(jsonb_array_length(job.output_files), 0)
    where (workspace_id, job_id) = (job.workspace_id, job.id)
    returning * into context;
    if context.suspensions > most then
        perform refuse('limit_exceeded', format('A job may suspend %s times (JOBDOCK_MAX_SUSPENSIONS).', most));
    end if;
    return context;
end $$;

create function end_overdue_waits_among(job jobs, names text[]) returns change[]
language plpgsql as $$
declare
    overdue job_steps;
    changes change[];
begin
    for overdue in
        select * from job_steps
        where (workspace_id, job_id) = (job.workspace_id, job.id) and name = any (names)
            and (deadline <= clock_timestamp()) is true
        order by deadline
    loop
        changes := changes || end_overdue_wait(overdue);
    end loop;
    return changes;
end $$;

-- Marks those of the named waits that are still open. Marks of earlier suspensions count for nothing from now on.
-- `timers` are the waits for nothing but a time.
create function mark_awaited(
    job jobs, names text[], context job_contexts,
    out child_ids uuid[], out total int, out timers int, out first_deadline timestamptz, out last_deadline timestamptz)
language plpgsql as $$
declare
    wanted text;
    child job_links;
    step job_steps;
begin
    select '{}', 0, 0 into child_ids, total, timers;
    foreach wanted in array names loop
        child := child_link(job.workspace_id, job.id, wanted);
        step := null;
        if context.has_timeouts or child.linked_id is null then
            select * into step from job_steps where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted);
        end if;
        continue when step.timed_out or child.settled_order is not null
            or (child.linked_id is null and step.value is not null);

        if child.linked_id is not null then
            update job_links set awaited_in = context.suspensions
            where (workspace_id, job_id, linked_id) = (job.workspace_id, job.id, child.linked_id);
            child_ids := array_append(child_ids, child.linked_id);
        else
            update job_steps set awaited_in = context.suspensions
            where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted);
            timers := timers + (not step.is_callback)::int;
        end if;
        total := total + 1;
        first_deadline := least(first_deadline, step.deadline);
        last_deadline := greatest(last_deadline, step.deadline);
    end loop;
end $$;
