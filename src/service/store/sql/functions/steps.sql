-- Values that a job saves for its later runs. A callback is a step whose value an outside service supplies.

-- `step_values` goes with `names`, which are distinct. A name that has a value keeps it.
create or replace function save_steps(job jobs, names text[], step_values text[]) returns void
language plpgsql as $$
declare
    saved_bytes bigint := 0;
begin
    perform add_steps(job, names);
    for index in 1 .. cardinality(names) loop
        update job_steps set value = step_values[index]::json, saved_at = clock_to_the_millisecond()
        where (workspace_id, job_id, name) = (job.workspace_id, job.id, names[index]) and value is null;
        if found then
            saved_bytes := saved_bytes + octet_length(step_values[index]);
        end if;
    end loop;
    if saved_bytes = 0 then
        return;
    end if;

    perform count_steps(job, added => 0, bytes => saved_bytes);
    -- The job has got further, so what it did before is neither counted against it nor thrown away.
    update job_contexts
    set attempts_forgiven = job.attempt - 1, kept_outputs = coalesce(jsonb_array_length(job.output_files), 0)
    where (workspace_id, job_id) = (job.workspace_id, job.id);
end $$;

create or replace function declare_callbacks(job jobs, names text[]) returns void
language plpgsql as $$
declare
    clash text := (select started_steps(job.workspace_id, job.id, names) limit 1);
    callback text;
begin
    if clash is not null then
        perform refuse('step_conflict', format('The step %s is a child, so it cannot be a callback.', to_json(clash)));
    end if;
    perform add_steps(job, names);
    foreach callback in array names loop
        update job_steps set is_callback = true
        where (workspace_id, job_id, name) = (job.workspace_id, job.id, callback) and not is_callback;
    end loop;
end $$;

-- Gives each name that is new a row, without a value yet.
create or replace function add_steps(job jobs, names text[]) returns void
language plpgsql as $$
declare
    steps_before int := (context_of(job.workspace_id, job.id)).steps;
    added record;
begin
    with stored as (
        insert into job_steps (workspace_id, job_id, name, place, is_callback)
        select job.workspace_id, job.id, given.name, steps_before + row_number() over (order by given.place), false
        from unnest(names) with ordinality given(name, place)
        where (select true from job_steps where (workspace_id, job_id, name) = (job.workspace_id, job.id, given.name))
            is null
        returning name
    )
    select count(*) as steps, sum(octet_length(name)) as bytes into added from stored;
    if added.steps > 0 then
        perform count_steps(job, added.steps, added.bytes);
    end if;
end $$;

create or replace function count_steps(job jobs, added bigint, bytes bigint) returns void
language plpgsql as $$
declare
    limits settings := (select settings from settings);
    context job_contexts;
begin
    update job_contexts set steps = steps + added, step_bytes = step_bytes + bytes
    where (workspace_id, job_id) = (job.workspace_id, job.id)
    returning * into context;
    if context.steps > limits.max_steps then
        perform refuse('limit_exceeded', format('A job may have %s steps (JOBDOCK_MAX_STEPS).', limits.max_steps));
    elsif context.step_bytes > limits.max_step_bytes then
        perform refuse('limit_exceeded',
            format('A job''s steps may take %s bytes in all (JOBDOCK_MAX_STEP_BYTES).', limits.max_step_bytes));
    end if;
end $$;

-- The first answer is kept, whether or not the job waits for it yet. A callback's URL names it by its place.
create or replace function answer_callback(workspace uuid, of_job uuid, step_place int, answer json) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    job jobs := locked_job(workspace, of_job);
    callback job_steps;
begin
    if not is_open(job.status) then
        perform refuse('not_found', 'This callback is closed, because its job has ended.');
    end if;
    update job_steps set value = answer, saved_at = clock_to_the_millisecond()
    where (workspace_id, job_id) = (workspace, of_job) and is_callback and value is null and name = (
        select name from job_steps
        where (workspace_id, job_id) = (workspace, of_job) and place >= step_place and place > 0
        order by place
        limit 1)
    returning * into callback;
    if not found then
        return null;
    end if;

    perform count_steps(job, added => 0, bytes => octet_length(answer::text));
    update job_contexts set awaited = awaited - 1
    where (workspace_id, job_id) = (workspace, of_job) and suspensions = callback.awaited_in;
    return review_waits(array[of_job]);
end $$;
