-- What a run says about a step besides its value, so that a later run can take the same path.
--
--   settled_order   where the step's end came among the job's other steps, children and waits
--   failure         what the step raised
--   is_handled      the job went on from this failed step, failed child or timeout, so that must stay as it is
--   is_let_out      the job had gone on from it, and then failed with it after all
--   annotations     the credits, metrics and `degraded` that go with the step
--   deadline        timeouts.sql
--   began_at        when its work or its wait began, for the timeline; `saved_at` is its end

-- Each detail keeps its first value, apart from `is_handled`.
create function save_step_details(job jobs, details step_details[]) returns change[]
language plpgsql as $$
declare
    now timestamptz := clock_to_the_millisecond();
    added record;
    context job_contexts;
begin
    perform reserve_steps(job.workspace_id, job.id, array(select name from unnest(details)));
    with news as materialized (
        select given.name, given.settled_order, given.is_handled, given.duration_ms,
            case when step.failure is null and step.value is null then given.failure end as failure,
            case when step.annotations is null then given.annotations end as annotations,
            case when step.deadline is null and step.value is null and not step.timed_out
                then now + make_interval(secs => given.timeout_seconds) end as deadline
        from unnest(details) given
        cross join lateral (
            select * from job_steps where (workspace_id, job_id, name) = (job.workspace_id, job.id, given.name) limit 1
        ) step
    ), saved as (
        update job_steps step set
            settled_order = coalesce(step.settled_order, news.settled_order),
            is_handled = coalesce(news.is_handled, step.is_handled),
            is_let_out = coalesce(not news.is_handled and (step.is_handled or step.is_let_out), step.is_let_out),
            failure = coalesce(step.failure, news.failure::json),
            began_at = case
                when news.failure is not null then now - news.duration_ms * interval '1 ms'
                when news.deadline is not null then coalesce(step.began_at, now)
                else step.began_at
            end,
            saved_at = case when news.failure is null then step.saved_at else now end,
            annotations = coalesce(step.annotations, news.annotations::json),
            deadline = coalesce(step.deadline, news.deadline)
        from news
        where step.workspace_id = job.workspace_id and step.job_id = job.id and step.name = any (array[news.name])
    )
    select sum(octet_length(concat(failure, annotations))) as bytes, count(deadline) > 0 as has_timeouts,
        array_agg(annotations::json order by settled_order) filter (where annotations is not null) as annotations
    into added
    from news;

    update job_contexts
    set step_bytes = step_bytes + added.bytes, has_timeouts = has_timeouts or added.has_timeouts
    where (workspace_id, job_id) = (job.workspace_id, job.id)
    returning * into context;
    perform require_within_step_limits(context.steps, context.step_bytes);
    return annotate_job(job.workspace_id, job.id, added.annotations)
        || case when added.has_timeouts then array[signal(job.workspace_id, 'schedule')] end;
end $$;

-- A `fail` tells of the step that failed only for the timeline. That must not get the whole report refused.
create function without_failures_past_the_limits(job jobs, details step_details[]) returns step_details[]
language plpgsql stable as $$
declare
    context job_contexts := context_of(job.workspace_id, job.id);
    bytes bigint := (select sum(octet_length(concat(name, failure, annotations))) from unnest(details));
begin
    if (select context.steps + cardinality(details) <= max_steps and context.step_bytes + bytes <= max_step_bytes
        from settings)
    then
        return details;
    end if;
    return array(select given from unnest(details) given where given.failure is null or given.is_handled);
end $$;

create function annotate_job(workspace uuid, job_id uuid, annotations json[]) returns change[]
language plpgsql strict as $$
declare
    given json;
    changes change[];
begin
    foreach given in array annotations loop
        update jobs set
            version = version + 1,
            updated_at = clock_timestamp(),
            credits = coalesce(coalesce(credits, 0) + (given ->> 'creditsCharged')::float8, credits),
            metrics = coalesce(given -> 'metrics', metrics),
            degraded = coalesce((given ->> 'degraded')::boolean, degraded)
        where workspace_id = workspace and id = job_id
        returning array[changed_job(workspace_id, id)] into changes;
    end loop;
    return changes;
end $$;

-- For jobs that are to try again. Nothing has come of a failure that they did not go on from, so its step runs again.
create function forget_unhandled_failures(workspace uuid, job_ids uuid[]) returns void
language plpgsql as $$
declare
    job record;
begin
    for job in
        select workspace_id, id from jobs where workspace_id = workspace and id = any (job_ids) and has_context
    loop
        update job_contexts set step_bytes = step_bytes - (
            select coalesce(sum(octet_length(concat(failure, annotations))), 0) from job_steps
            where (workspace_id, job_id) = (job.workspace_id, job.id) and failure is not null and not is_handled)
        where (workspace_id, job_id) = (job.workspace_id, job.id);
        update job_steps set failure = null, settled_order = null, annotations = null, began_at = null, saved_at = null
        where (workspace_id, job_id) = (job.workspace_id, job.id) and failure is not null and not is_handled;
    end loop;
end $$;

-- As a claimed job carries them. Null for a step that has only a value.
create function details_of(step job_steps) returns json
language sql stable
return case
    when (step).is_handled
        or num_nonnulls((step).settled_order, (step).failure, (step).annotations, (step).deadline) > 0
    then json_build_object(
        'order', (step).settled_order, 'failure', (step).failure, 'handled', (step).is_handled,
        'annotations', (step).annotations, 'deadline', (step).deadline, 'timedOut', (step).timed_out)
end;

create function step_that_was_let_out(job jobs) returns text
language plpgsql stable as $$
begin
    return (select min(name) from job_steps where (workspace_id, job_id) = (job.workspace_id, job.id) and is_let_out);
end $$;
