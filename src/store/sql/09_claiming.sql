-- Handing jobs to workers: equal turns for workspaces, at the same cost for any backlog.

create or replace view running_caps as
select id as workspace_id, coalesce(max_running_jobs, (select max_running_jobs from settings)) as cap
from workspaces where deleted_at is null;
comment on view running_caps is 'Internal: each workspace''s cap on running jobs, or null.';

-- A workspace's free slots under this cap.
create or replace function running_room(workspace uuid, cap bigint) returns bigint
language plpgsql stable strict as $$
begin
    return greatest(0, cap - (select count(*) from running_jobs where workspace_id = workspace and type <> 'batch'));
end $$;

create or replace function is_capped(workspace uuid, of_type text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from running_caps where workspace_id = workspace and cap is not null)
        or exists (select from job_types where name = of_type and max_running is not null);
end $$;

-- Claims that could exceed a cap run one at a time. The holder waits for nothing else.
create or replace function lock_caps() returns void
language sql
return pg_advisory_xact_lock(hashtext('jobdock.caps'), 0);

-- The next workspaces after `turn` that have work and room, wrapping round once, and their caps.
create or replace function next_turns(
    types text[], allowed uuid[], turn uuid, skipped uuid[], most int, out workspaces uuid[], out caps bigint[])
language plpgsql as $$
declare
    nil constant uuid := '00000000-0000-0000-0000-000000000000';
begin
    if allowed is not null then
        select array_agg(id), array_agg(cap) into workspaces, caps from (
            select id, cap from (select id from unnest(allowed) id order by id <= turn, id) ring,
                lateral (select cap from running_caps where workspace_id = ring.id offset 0) workspace
            where id <> all (skipped) and running_room(id, cap) is distinct from 0
                and exists (select from pending_jobs where awaits = 'worker' and type = any (types) and workspace_id = id offset 0)
            limit most) ready;
        return;
    end if;
    -- A loose index scan: one probe for each type and workspace, however many jobs wait there.
    with recursive ring(id, wrapped, real) as (
        select turn, false, false
        union all
        select coalesce(next.id, nil), wrapped or next.id is null, next.id is not null
        from ring, lateral (
            select (
                select workspace_id from pending_jobs
                where awaits = 'worker' and type = wanted.type and workspace_id > ring.id order by workspace_id limit 1) as id
            from unnest(types) wanted(type) order by 1 limit 1) next
        where not wrapped or next.id <= turn
    )
    select array_agg(id), array_agg(cap) into workspaces, caps from (
        select id, cap from ring, lateral (select cap from running_caps where workspace_id = ring.id offset 0) workspace
        where real and id <> all (skipped) and running_room(id, cap) is distinct from 0
        limit most) ready;
end $$;

-- Locks the best jobs of each workspace in turn, up to its share and to each type's room, until their input passes
-- `most_bytes`. Answers where their rows are, which saves lookups: locked rows stay where they are.
-- `filled_by` is the workspace that got a type's last slot.
create or replace function lock_shares(
    workspaces uuid[], shares bigint[], types text[], type_rooms bigint[], most_bytes bigint, now timestamptz,
    out job_rows tid[], out pending_rows tid[], out bytes bigint, out last_turn uuid, out filled_by uuid)
language plpgsql as $$
declare
    offer record;
begin
    bytes := 0;
    for offer in
        select turn.workspace_id, top.type_place, top.job_row, top.pending_row, top.input_bytes
        from unnest(workspaces, shares) turn(workspace_id, share), lateral (
            select wanted.type_place, best.*
            from unnest(types, type_rooms) with ordinality wanted(type, room, type_place), lateral (
                select pending.priority, pending.job_id, pending.ctid as pending_row, job.ctid as job_row,
                    case when job.input_file_ids is null then job.size else octet_length(job.input::text) end as input_bytes
                from pending_jobs pending join jobs job on job.id === pending.job_id
                where pending.awaits = 'worker' and pending.type = wanted.type and pending.workspace_id = turn.workspace_id
                    and job.status = 'pending' and (pending.start_by is null or pending.start_by > now)
                order by pending.priority desc, pending.job_id
                limit least(turn.share, wanted.room)
                for no key update of job skip locked) best
            order by best.priority desc, best.job_id
            limit turn.share) top
    loop
        if type_rooms is not null then
            continue when type_rooms[offer.type_place] = 0;
            type_rooms[offer.type_place] := type_rooms[offer.type_place] - 1;
            filled_by := coalesce(filled_by, case when type_rooms[offer.type_place] = 0 then offer.workspace_id end);
        end if;
        job_rows := array_append(job_rows, offer.job_row);
        pending_rows := array_append(pending_rows, offer.pending_row);
        bytes := bytes + offer.input_bytes;
        last_turn := offer.workspace_id;
        exit when bytes >= most_bytes;
    end loop;
end $$;

-- Gives each workspace's jobs best first. The first row of each round carries its changes.
create or replace function claim(wanted_types text[], allowed uuid[], most int, seconds int, worker_name text)
returns table (
    job_id uuid, workspace_id uuid, type text, input json, input_file_ids uuid[], attempt int,
    lease uuid, lease_expires_at timestamptz, changes change[])
language plpgsql as $$
#variable_conflict use_column
declare
    -- Larger claims take longer runs from fewer workspaces, which keeps their rows close together.
    most_turns constant int := 32;
    cursor_key int := hashtext(wanted_types::text || coalesce(allowed::text, ''));
    -- Of input, so that the answer to a claim of many large jobs still fits in memory.
    bytes_left bigint := 16777216;
    first_turn uuid;
    turn uuid;
    now timestamptz;
    skipped uuid[] := '{}';
    capped_types boolean;
    types text[];
    timeouts int[];
    type_rooms bigint[];
    seats int;
    turns record;
    share int;
    shares bigint[];
    locked record;
    taken int;
    filled_by uuid;
begin
    -- Large claims go one after another. Side by side, each would step over the other's locked rows, and
    -- they would split batches between them, whose reports must then take turns.
    if most >= 100 then
        perform pg_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key);
    end if;
    now := date_trunc('milliseconds', clock_timestamp());
    select array_agg(name), array_agg(timeout_seconds), bool_or(max_running is not null),
        coalesce((select workspace_id from claim_cursors where key = cursor_key), '00000000-0000-0000-0000-000000000000')
    into types, timeouts, capped_types, first_turn
    from job_types where name = any (wanted_types) and not paused;
    turn := first_turn;

    -- Each round seats no more workspaces than can all have a job, and shares out evenly. The next takes the rest.
    while most > 0 and bytes_left > 0 and types is not null loop
        if capped_types then
            perform lock_caps();
            select array_agg(name), array_agg(timeout_seconds), array_agg(room), least(most, sum(coalesce(room, most)))
            into types, timeouts, type_rooms, most
            from (
                select name, timeout_seconds,
                    case when max_running is not null then max_running - (select count(*) from running_jobs where type = name) end as room
                from job_types where name = any (types) offset 0) rooms
            where room is null or room > 0;
        end if;
        seats := least(most, most_turns);
        turns := next_turns(types, allowed, turn, skipped, seats);
        exit when turns.workspaces is null;

        share := most / cardinality(turns.workspaces);
        shares := array_fill(share, array[cardinality(turns.workspaces)]);
        if num_nonnulls(variadic turns.caps) > 0 then
            perform lock_caps();
            shares := array(select least(share, running_room(id, cap)) from unnest(turns.workspaces, turns.caps) seat(id, cap));
        end if;
        locked := lock_shares(turns.workspaces, shares, types, type_rooms, bytes_left, now);
        if locked.job_rows is null then
            skipped := skipped || turns.workspaces;
            continue;
        end if;

        return query
        with unqueued as (
            delete from pending_jobs where ctid = any (locked.pending_rows) returning job_id
        ), started as (
            update jobs set
                status = 'processing',
                version = version + 1,
                updated_at = now,
                attempt = attempt + 1,
                started_at = coalesce(started_at, now),
                attempt_started_at = now,
                worker = worker_name,
                lease = gen_random_uuid(),
                lease_closed_by = null,
                log_entries = log_entries + 1,
                attempt_entry = log_entries + 1
            -- A job that ran and came back while it was being locked has another pending row, and is left alone.
            -- `is true` makes this a hashed lookup, where a join would be a nested loop.
            where ctid = any (locked.job_rows) and (id in (select job_id from unqueued)) is true
            returning id, workspace_id, type, priority, parent_id, spec_id, attempt, lease, input, input_file_ids
        ), running as (
            insert into running_jobs (workspace_id, job_id, type, lease_seconds, lease_expires_at, times_out_at)
            select workspace_id, id, type, seconds, now + make_interval(secs => seconds),
                now + make_interval(secs => timeouts[array_position(types, type)])
            from started
        )
        select id, workspace_id, type, input, input_file_ids, attempt, lease, now + make_interval(secs => seconds),
            case when id = (select id from started limit 1) then (
                select array_agg(jobs_changed(workspace_id, ids, type, spec_id))
                    || case when count(parent_id) > 0 then start_batches(array_agg(parent_id)) end
                from (select workspace_id, type, spec_id, parent_id, array_agg(id) as ids from started group by 1, 2, 3, 4) alike
            ) end
        from started order by priority desc, id;

        get diagnostics taken = row_count;
        most := most - taken;
        bytes_left := bytes_left - locked.bytes;
        turn := locked.last_turn;
        filled_by := coalesce(filled_by, locked.filled_by);
        -- Every workspace with work had a seat, and together they did not fill one share.
        exit when cardinality(turns.workspaces) < seats and taken between 1 and share - 1 and not capped_types;
    end loop;

    -- The next slot of a type that is full goes to the next workspace, however the other jobs were shared.
    turn := coalesce(filled_by, turn);
    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if turn <> first_turn and pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        insert into claim_cursors values (cursor_key, turn)
        on conflict (key) do update set workspace_id = excluded.workspace_id;
    end if;
end $$;
