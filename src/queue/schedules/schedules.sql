-- Schedules. The service works out their times and checks their jobs. Here each time is made to count once.

-- One run of a schedule, as the steps of `run_schedules` pass it to each other.
create type schedule_run as (
    workspace_id uuid,
    name text,
    id uuid,
    revision bigint,
    -- The schedule's next_run_at before and after. Both are null for a run that a caller asked for.
    was_due_at timestamptz,
    next_run_at timestamptz,
    scheduled_for timestamptz,
    -- Where its job is among the requests, from 1.
    request_place int,
    job_id uuid,
    skip_code text,
    skip_message text
);

-- Stores a schedule as the service has edited it. With `expected_revision`, it must not have been edited since, and
-- nothing is answered if it has. `file_ids` is null for an edit that leaves `job`, and so its files, as they are.
-- A null `paused` leaves that too. Nothing is answered either if the name is that of a schedule outside
-- `allowed_types`.
create function save_schedule(
    workspace uuid, edited schedules, expected_revision bigint, file_ids uuid[], allowed_types text[] default null)
returns setof schedules
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    now timestamptz := clock_to_the_millisecond();
    saved schedules;
begin
    perform pin_workspace(workspace);
    perform from workspaces where id = workspace and deleted_at is null;
    if not found then
        perform require_admitted('gone');
    end if;
    if expected_revision is not null then
        perform from schedules
        where (workspace_id, name, revision) = (workspace, edited.name, expected_revision)
        for no key update;
        if not found then
            return;
        end if;
    end if;

    insert into schedules as stored (
        workspace_id, name, id, cron, time_zone, job, overlap, catch_up, paused,
        created_by, created_at, updated_at, next_run_at)
    values (
        workspace, edited.name, new_id(), edited.cron, edited.time_zone, edited.job, edited.overlap,
        edited.catch_up, edited.paused is true, edited.created_by, now, now,
        case when edited.paused is not true then edited.next_run_at end)
    on conflict (workspace_id, name) do update set
        revision = stored.revision + 1,
        cron = excluded.cron,
        time_zone = excluded.time_zone,
        job = excluded.job,
        overlap = excluded.overlap,
        catch_up = excluded.catch_up,
        paused = coalesce(edited.paused, stored.paused),
        created_by = excluded.created_by,
        updated_at = now,
        -- A deploy that saves its schedules again must not lose a time that is just due.
        next_run_at = case
            when coalesce(edited.paused, stored.paused) then null
            when not stored.paused and (stored.cron, stored.time_zone) = (excluded.cron, excluded.time_zone)
                then stored.next_run_at
            else excluded.next_run_at
        end
    where may_use(allowed_types, stored.job ->> 'type')
    returning * into saved;
    if not found then
        return;
    end if;

    if file_ids is not null then
        delete from file_uses where job_id = saved.id and workspace_id = saved.workspace_id;
        insert into file_uses (job_id, file_id, workspace_id) select saved.id, unnest(file_ids), saved.workspace_id;
    end if;
    return next saved;
end $$;

-- Answers how many there were.
create function delete_schedules(workspace uuid, names text[], allowed_types text[] default null) returns int
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    wanted text;
    deleted_id uuid;
    deleted int := 0;
begin
    foreach wanted in array names loop
        delete from schedules
        where (workspace_id, name) = (workspace, wanted) and may_use(allowed_types, job ->> 'type')
        returning id into deleted_id;
        deleted := deleted + found::int;
        delete from file_uses where job_id = deleted_id and workspace_id = workspace;
    end loop;
    return deleted;
end $$;

-- By name. Past `most_bytes` of jobs it gives one more, to show that the list goes on.
create function read_schedules(
    workspace uuid, after text, most int, most_bytes bigint, allowed_types text[] default null)
returns setof schedules
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    schedule schedules;
    bytes bigint := 0;
begin
    for schedule in
        select * from schedules
        where workspace_id = workspace and name > after and may_use(allowed_types, job ->> 'type')
        order by name
        limit most
    loop
        return next schedule;
        exit when bytes > most_bytes;
        bytes := bytes + octet_length(schedule.job::text);
    end loop;
end $$;

create function is_due(schedule schedules) returns boolean
language sql stable
return (schedule).next_run_at <= statement_timestamp()
    and ((schedule).put_off_until > statement_timestamp()) is not true;

-- The longest overdue, and no more than about 16 MiB of them. If there are more than one step can take, the first of
-- each workspace goes ahead, so that one's flood does not make the others late.
create function read_due_schedules(most int) returns setof schedules
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    due tid[];
    workspaces int;
    schedule schedules;
    bytes bigint := 0;
begin
    select array_agg(ctid), count(distinct workspace_id) into due, workspaces
    from (select ctid, workspace_id from schedules where is_due(schedules) order by next_run_at limit most) oldest;
    if cardinality(due) = most and workspaces < most / 2 then
        due := array(select first from first_due_schedules(most) first where first <> all (due)) || due;
    end if;

    for schedule in select schedules.* from unnest(due) listed(place) join schedules on ctid = listed.place loop
        return next schedule;
        bytes := bytes + octet_length(schedule.job::text);
        exit when bytes > 16777216;
    end loop;
end $$;

-- One for each of up to `most` workspaces. It hops along the index from one workspace to the next.
create function first_due_schedules(most int) returns setof tid
language plpgsql stable as $$
begin
    return query
    with recursive earliest(workspace_id, place, is_due) as (
        select nil_id(), null::tid, false
        union all
        select next.*
        from earliest
        cross join lateral (
            select workspace_id, ctid, is_due(schedules) from schedules
            where next_run_at is not null and workspace_id > earliest.workspace_id
            order by workspace_id, next_run_at
            limit 1
        ) next
    )
    select place from earliest where is_due order by random() limit most;
end $$;

-- Its next_run_at stays as it is, so the run is tried again afterwards.
create function put_off_schedule(workspace uuid, schedule_name text) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update schedules set put_off_until = clock_timestamp() + interval '5 seconds'
    where belongs_to(workspace_id, workspace) and ctid = (
        select ctid from schedules where (workspace_id, name) = (workspace, schedule_name)
        for no key update skip locked);
end $$;

-- `planned` is an array of schedule_run. A run that the service has refused already has a skip_code and no request.
-- It answers the runs that it carried out, and the first row carries the changes. `create_jobs` explains `patience`.
create function run_schedules(planned jsonb, requests requested_job[], patience text)
returns table (job_id uuid, skip_code text, skip_message text, changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return query
    select done.job_id, done.skip_code, done.skip_message, case when done.ordinality = 1 then carried_out.changes end
    from (
        select workspace_id, array_agg(run) as runs from jsonb_populate_recordset(null::schedule_run, planned) run
        group by workspace_id
    ) own
    cross join carry_out_runs(own.workspace_id, own.runs, requests, patience) carried_out
    cross join unnest(carried_out.runs) with ordinality done;
end $$;

create function carry_out_runs(
    workspace uuid, planned schedule_run[], requests requested_job[], patience text,
    out runs schedule_run[], out changes change[])
language plpgsql as $$
declare
    places int[];
    run schedule_run;
    made record;
begin
    runs := lock_runs(workspace, planned);
    places := array(select place from generate_subscripts(runs, 1) place where runs[place].skip_code is null);
    if cardinality(places) > 0 then
        made := create_jobs(
            workspace, array(select requests[runs[place].request_place] from unnest(places) place), true, patience);
        changes := made.changes;
    end if;
    for index in 1 .. cardinality(places) loop
        run := runs[places[index]];
        if made.outcomes[index] in ('created', 'deduplicated') then
            run.job_id := made.job_ids[index];
        else
            select code, message into run.skip_code, run.skip_message from refusal_of(made.outcomes[index]);
        end if;
        runs[places[index]] := run;
    end loop;
    changes := changes || note_runs(workspace, runs);
end $$;

-- Leaves out a run whose schedule has been edited since it was read, or which another server has or is taking.
create function lock_runs(workspace uuid, planned schedule_run[]) returns schedule_run[]
language plpgsql as $$
declare
    run schedule_run;
    schedule record;
    runs schedule_run[] := '{}';
begin
    foreach run in array planned loop
        select id, revision, next_run_at, done_through, overlap, last_job_id into schedule
        from schedules
        where (workspace_id, name) = (workspace, run.name)
        for no key update skip locked;
        continue when (schedule.id, schedule.revision) is distinct from (run.id, run.revision);
        continue when run.was_due_at is not null and run.was_due_at is distinct from schedule.next_run_at;

        if run.was_due_at is not null and run.scheduled_for <= schedule.done_through then
            -- An edit or a step of the clock has led back to a time that is done.
            update schedules set next_run_at = run.next_run_at
            where (workspace_id, name) = (workspace, run.name);
            continue;
        end if;
        if run.skip_code is null and schedule.overlap = 'skip' and is_under_way(workspace, schedule.last_job_id) then
            run.skip_code := 'overlap';
            run.skip_message := format('The schedule''s last job, %s, has not settled.', schedule.last_job_id);
        end if;
        runs := array_append(runs, run);
    end loop;
    return runs;
end $$;

-- A job that a reviewer sent back goes on as the job that took its place.
create function is_under_way(workspace uuid, job_id uuid) returns boolean
language plpgsql stable strict as $$
begin
    return (
        select not is_settled(job) or is_under_way(workspace, revised_as) from jobs job
        where workspace_id = workspace and id = job_id
    ) is true;
end $$;

create function note_runs(workspace uuid, runs schedule_run[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with noted as (
        update schedules schedule set
            next_run_at = case when run.was_due_at is null then schedule.next_run_at else run.next_run_at end,
            done_through = case when run.was_due_at is null then schedule.done_through else run.scheduled_for end,
            last_run_at = run.scheduled_for,
            last_job_id = coalesce(run.job_id, schedule.last_job_id),
            skip_code = run.skip_code,
            skip_message = run.skip_message
        from unnest(runs) run
        where schedule.workspace_id === run.workspace_id and schedule.name = run.name
        returning schedule.workspace_id, schedule.job,
            case when run.skip_code is not null then snapshot_of_schedule(schedule) end as snapshot
    ), written as (
        insert into deliveries (id, workspace_id, webhook_id, event, subject, next_attempt_at, created_at)
        select new_id(), noted.workspace_id, webhook.id, 'schedule.skipped', snapshot, at, at
        from noted
        join webhooks webhook on serves(webhook.owner_id, noted.workspace_id)
            and takes_events(webhook.enabled, webhook.disabled_reason)
        cross join clock_to_the_millisecond() at
        where snapshot is not null and wants(webhook.events, 'schedule.skipped')
            and may_use(webhook.types, noted.job ->> 'type')
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'deliveries')) into changes from written;
    return changes;
end $$;

-- No webhook carries a job's input.
create function snapshot_of_schedule(schedule schedules) returns json
language plpgsql stable as $$
begin
    schedule.job := null;
    return to_json(schedule);
end $$;
