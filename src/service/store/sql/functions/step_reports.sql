-- Heartbeats that each save one step, which is most of what a workflow reports. Many share a statement.

-- `names` and `step_values` go with `reports`, which are on distinct jobs. A step that is not new, or that would pass
-- a limit, is left for `apply_workflow_report` to judge. Its verdict is null, and its report changes nothing.
create or replace function apply_step_reports(
    reports report[], names text[], step_values text[], allowed uuid[], out verdicts text[], out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    places int[];
    applied record;
begin
    perform lock_families(array(select (unnest(reports)).job_id), allowed);
    places := save_new_steps(reports, names, step_values, allowed);
    applied := apply_locked_reports(array(select reports[place] from unnest(places) place), allowed);

    changes := applied.changes;
    verdicts := array_fill(null::text, array[cardinality(reports)]);
    for index in 1 .. cardinality(places) loop
        verdicts[places[index]] := applied.verdicts[index];
    end loop;
end $$;

-- Does for one step of each job what `open_context` and `save_steps` do. Answers the places of those that it saved.
create or replace function save_new_steps(reports report[], names text[], step_values text[], allowed uuid[])
returns int[]
language plpgsql as $$
declare
    limits settings := (select settings from settings);
    places int[];
begin
    with step as materialized (
        select given.ordinality::int as place, job.workspace_id, job.id as job_id, given.name, given.value,
            job.attempt, job.has_context, coalesce(jsonb_array_length(job.output_files), 0) as outputs,
            coalesce(context.steps, 0) + 1 as steps,
            coalesce(context.step_bytes, 0) + octet_length(given.name) + octet_length(given.value) as step_bytes
        from unnest(names, step_values) with ordinality given(name, value)
        join jobs job on job.id === (reports[given.ordinality]).job_id
        left join lateral (
            select steps, step_bytes from job_contexts where (workspace_id, job_id) = (job.workspace_id, job.id) limit 1
        ) context on true
        where job.lease = (reports[given.ordinality]).lease and job.status = 'processing'
            and may_reach(allowed, job.workspace_id)
    ), stored as (
        insert into job_steps (workspace_id, job_id, name, place, is_callback, value, saved_at)
        select workspace_id, job_id, name, steps, false, value::json, clock_to_the_millisecond()
        from step
        where steps <= limits.max_steps and step_bytes <= limits.max_step_bytes
        on conflict do nothing
        returning job_id
    ), saved as (
        select * from step where job_id = any (array(select job_id from stored))
    ), counted as (
        insert into job_contexts (workspace_id, job_id, steps, step_bytes, attempts_forgiven, kept_outputs)
        select workspace_id, job_id, steps, step_bytes, attempt - 1, outputs from saved
        on conflict (workspace_id, job_id) do update set
            steps = excluded.steps,
            step_bytes = excluded.step_bytes,
            attempts_forgiven = excluded.attempts_forgiven,
            kept_outputs = excluded.kept_outputs
    ), marked as (
        update jobs set has_context = true where id = any (array(select job_id from saved where not has_context))
    )
    select array(select place from saved order by place) into places;
    return places;
end $$;
