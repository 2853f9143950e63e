-- Values that a job saves for its later runs. A callback is a step whose value an outside service supplies.

-- The four arrays go together, and name each step once. A step that has a value keeps it. A null value only
-- reserves the step.
create function save_steps(workspace uuid, job_ids uuid[], names text[], step_values text[], durations_ms bigint[])
returns void
language plpgsql strict as $$
declare
    now timestamptz := clock_to_the_millisecond();
    largest record;
begin
    with step as materialized (
        select job.workspace_id, job.id as job_id, given.name, given.value, known.has_value is null as is_new,
            now - given.duration_ms * interval '1 ms' as began_at,
            coalesce(context.steps, 0)
                + count(*) filter (where known.has_value is null)
                    over (partition by given.job_id order by given.place) as place,
            job.attempt, job.has_context, coalesce(jsonb_array_length(job.output_files), 0) as outputs
        from unnest(job_ids, names, step_values, durations_ms)
            with ordinality given(job_id, name, value, duration_ms, place)
        join jobs job on job.id === given.job_id and belongs_to(job.workspace_id, workspace)
        left join lateral (
            select steps from job_contexts where (workspace_id, job_id) = (job.workspace_id, job.id) limit 1
        ) context on true
        left join lateral (
            select value is not null as has_value from job_steps
            where (workspace_id, job_id, name) = (job.workspace_id, job.id, given.name)
            limit 1
        ) known on true
        where given.value is null or known.has_value is not true
    ), stored as (
        insert into job_steps as earlier (workspace_id, job_id, name, place, is_callback, value, began_at, saved_at)
        select workspace_id, job_id, name, place, false, value::json, began_at,
            case when value is not null then now end
        from step
        on conflict (workspace_id, job_id, name) do update set
            value = coalesce(earlier.value, excluded.value),
            began_at = coalesce(earlier.began_at, excluded.began_at),
            saved_at = coalesce(earlier.saved_at, excluded.saved_at),
            deadline = case when excluded.value is null then earlier.deadline end
    ), counted as (
        -- A job that saves a value has got further, so what it did before is neither counted against it nor thrown
        -- away.
        insert into job_contexts as context (workspace_id, job_id, steps, step_bytes, attempts_forgiven, kept_outputs)
        select workspace_id, job_id, count(*) filter (where is_new),
            sum(case when is_new then octet_length(name) else 0 end + coalesce(octet_length(value), 0)),
            max(case when value is null then 0 else attempt - 1 end),
            max(case when value is null then 0 else outputs end)
        from step
        where is_new or value is not null
        group by workspace_id, job_id
        on conflict (workspace_id, job_id) do update set
            steps = context.steps + excluded.steps,
            step_bytes = context.step_bytes + excluded.step_bytes,
            attempts_forgiven = greatest(context.attempts_forgiven, excluded.attempts_forgiven),
            kept_outputs = greatest(context.kept_outputs, excluded.kept_outputs)
        returning steps, step_bytes
    ), marked as (
        update jobs set has_context = true
        where workspace_id = workspace and id = any (array(select job_id from step where not has_context))
    )
    select max(steps) as steps, max(step_bytes) as bytes into largest from counted;
    perform require_within_step_limits(largest.steps, largest.bytes);
end $$;

create function reserve_steps(workspace uuid, job_id uuid, names text[]) returns void
language plpgsql as $$
begin
    perform save_steps(
        workspace, array_fill(job_id, array[cardinality(names)]), names,
        step_values => '{}', durations_ms => '{}');
end $$;

create function declare_callbacks(job jobs, names text[]) returns void
language plpgsql as $$
declare
    clash text := (select started_steps(job.workspace_id, job.id, names) limit 1);
begin
    if clash is not null then
        perform refuse('step_conflict', format('The step %s is a child, so it cannot be a callback.', to_json(clash)));
    end if;
    perform reserve_steps(job.workspace_id, job.id, names);
    update job_steps set is_callback = true, began_at = coalesce(began_at, clock_to_the_millisecond())
    where (workspace_id, job_id) = (job.workspace_id, job.id) and name = any (names) and not is_callback;
end $$;

create function require_within_step_limits(steps int, bytes bigint) returns void
language plpgsql as $$
declare
    limits settings := (select settings from settings);
begin
    if steps > limits.max_steps then
        perform refuse('limit_exceeded', format('A job may have %s steps (JOBDOCK_MAX_STEPS).', limits.max_steps));
    elsif bytes > limits.max_step_bytes then
        perform refuse('limit_exceeded',
            format('A job''s steps may take %s bytes in all (JOBDOCK_MAX_STEP_BYTES).', limits.max_step_bytes));
    end if;
end $$;

-- The first answer is kept, whether or not the job waits for it yet. A callback's URL names it by its place.
create function answer_callback(workspace uuid, of_job uuid, step_place int, answer json) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    job jobs := locked_job(workspace, of_job);
    callback job_steps;
    context job_contexts;
begin
    if not is_open(job.status) then
        perform refuse('not_found', 'This callback is closed, because its job has ended.');
    end if;
    select * into callback from job_steps
    where (workspace_id, job_id) = (workspace, of_job) and place >= step_place and place > 0
    order by place
    limit 1;
    if (callback.is_callback and callback.value is null) is not true then
        return null;
    elsif callback.timed_out or callback.deadline < clock_timestamp() then
        perform refuse('not_found', 'This callback is closed, because its timeout has passed.');
    end if;

    update job_contexts set
        step_bytes = step_bytes + octet_length(answer::text),
        settled_links = settled_links + 1,
        awaited = case when suspensions = callback.awaited_in then awaited - 1 else awaited end
    where (workspace_id, job_id) = (workspace, of_job)
    returning * into context;
    update job_steps
    set value = answer, saved_at = clock_to_the_millisecond(), settled_order = context.settled_links, deadline = null
    where (workspace_id, job_id, name) = (workspace, of_job, callback.name);
    perform require_within_step_limits(context.steps, context.step_bytes);
    return review_waits(workspace, array[of_job]);
end $$;
