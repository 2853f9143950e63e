-- A page of a job's timeline. Values and errors are read only for the entries that are answered.

-- Whether a value of `show` picks out the entry. A null picks out all.
create function is_shown(entry timeline_entry, show text) returns boolean
language sql immutable
return case show
    when 'runs' then (entry).kind = 'run'
    when 'steps' then (entry).kind = 'step'
    when 'children' then (entry).kind = 'child'
    when 'waits' then (entry).kind not in ('run', 'step', 'child')
    when 'failed' then (entry).has_failed
    when 'open' then (entry).state in ('running', 'waiting')
    else true
end;

-- With a null `skip` it answers the last page.
create function read_timeline(
    workspace uuid, job_id uuid, allowed_types text[], is_held boolean, may_release boolean,
    show text, name_part text, skip bigint, most int,
    out items json, out next_cursor text, out matched int, out skipped int, out counts json, out awaited json,
    out latest_run json)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    most_awaited constant int := 5;
    job jobs := (select wanted from jobs wanted where id = job_id and workspace_id = workspace);
    entries timeline_entry[] := timeline_of(job, allowed_types, is_held);
    picked record;
begin
    select
        array_agg(ordinality) filter (where is_shown(entry, show)
            and (name_part is null or strpos(lower((entry).name), lower(name_part)) > 0)) as matching,
        array_agg(ordinality) filter (where (entry).is_awaited) as awaited,
        max(ordinality) filter (where (entry).kind = 'run') as latest_run,
        json_build_object(
            'all', count(*),
            'runs', count(*) filter (where is_shown(entry, 'runs')),
            'steps', count(*) filter (where is_shown(entry, 'steps')),
            'waits', count(*) filter (where is_shown(entry, 'waits')),
            'children', count(*) filter (where is_shown(entry, 'children')),
            'failed', count(*) filter (where is_shown(entry, 'failed')),
            'open', count(*) filter (where is_shown(entry, 'open')),
            'awaited', count(*) filter (where (entry).is_awaited)) as counts
    into picked
    from (select unnest(entries), generate_subscripts(entries, 1)::bigint) each_one(entry, ordinality);

    matched := coalesce(cardinality(picked.matching), 0);
    skipped := least(coalesce(skip, greatest(matched - most, 0)), matched);
    next_cursor := case when skipped + most < matched then skipped + most end;
    counts := picked.counts;
    items := entries_as_json(job, entries, picked.matching[skipped + 1 : skipped + most], is_held, may_release);
    awaited := entries_as_json(job, entries, picked.awaited[:most_awaited], is_held, may_release);
    if picked.latest_run is not null then
        latest_run := entry_as_json(job, entries[picked.latest_run], picked.latest_run, is_held, may_release);
    end if;
end $$;

create function entries_as_json(
    job jobs, entries timeline_entry[], positions bigint[], is_held boolean, may_release boolean)
returns json
language plpgsql stable as $$
begin
    return to_json(array(
        select entry_as_json(job, entries[place], place, is_held, may_release) from unnest(positions) place));
end $$;

-- As `TimelineEntry` in the Rust source reads it.
create function entry_as_json(job jobs, entry timeline_entry, place bigint, is_held boolean, may_release boolean)
returns json
language plpgsql stable as $$
declare
    largest_value constant int := 4096;
    longest_error constant int := 4000;
    run job_attempts;
    step job_steps;
    given json;
begin
    if entry.kind = 'run' then
        run := run_at_entry(job, entry);
    end if;
    if is_held then
        select null, null, null into run.error, run.error_details, run.traceback;
    else
        select * into step from job_steps where (workspace_id, job_id, name) = (job.workspace_id, job.id, entry.name);
        given := case
            when entry.kind in ('child', 'dependency')
                then visible_result(job.workspace_id, entry.other_id, may_release)
            else step.value
        end;
    end if;

    return json_build_object(
        'position', place,
        'kind', entry.kind,
        'name', coalesce(entry.name, case when jsonb_typeof(run.error_details -> 'step') = 'string'
            then left(run.error_details ->> 'step', 255) end),
        'state', entry.state,
        'startTime', entry.began_at,
        'endTime', entry.ended_at,
        'durationMs', (extract(epoch from entry.ended_at - entry.began_at) * 1000)::bigint,
        'deadline', case when is_shown(entry, 'open') then step.deadline end,
        'value', case when octet_length(given::text) <= largest_value then given end,
        'valueBytes', octet_length(given::text),
        'error', case when entry.has_failed then left(coalesce(run.error, step.failure ->> 'error'), longest_error) end,
        'traceback', run.traceback,
        'handled', step.is_handled is true,
        'inherited', job.retry_of is not null
            and (coalesce(entry.began_at, entry.ended_at) < date_trunc('milliseconds', job.created_at)) is true,
        'run', entry.run_number,
        'attempt', entry.attempt,
        'worker', run.worker,
        'jobId', entry.other_id);
end $$;

create function run_at_entry(job jobs, wanted timeline_entry) returns job_attempts
language plpgsql stable as $$
declare
    run job_attempts;
begin
    select * into run from job_attempts
    where (job_id, attempt, entry, workspace_id) = (job.id, wanted.attempt, wanted.place, job.workspace_id);
    if not found then
        select job.worker, job.error, job.error_details, job.traceback
        into run.worker, run.error, run.error_details, run.traceback;
    end if;
    return run;
end $$;

-- The hold is tested in the statement that reads the result, so that an edit cannot come between.
create function visible_result(workspace uuid, job_id uuid, may_release boolean) returns json
language plpgsql stable as $$
begin
    return (
        select result from jobs
        where id = job_id and workspace_id = workspace and (may_release or not (
            is_held(release_id, release_status, requires_approval) or is_held_from_above(workspace, hold_parent_id))));
end $$;
