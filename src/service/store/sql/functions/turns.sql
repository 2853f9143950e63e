-- Equal turns for workspaces, at the same cost for any backlog. Workspaces stand in a ring, in the order of their ids.
-- Claims that ask for the same types and workspaces share a cursor, which says whose turn came last.
--
-- The probes of pending_jobs ask for the order of the index runnable_jobs, though any row would do. Otherwise the
-- planner may take the primary key, and walk through all the jobs that wait for something else.

create or replace function read_turn(cursor_key int, most int) returns uuid
language plpgsql as $$
begin
    -- Large claims go one after another. Side by side, each would step over the other's locked rows, and they would
    -- split batches between them, whose reports would then wait for each other.
    if most >= 100 then
        perform pg_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key);
    end if;
    return coalesce((select workspace_id from claim_cursors where key = cursor_key), nil_id());
end $$;

create or replace function save_turn(cursor_key int, first_turn uuid, last_turn uuid) returns void
language plpgsql as $$
begin
    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if last_turn <> first_turn and pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        insert into claim_cursors (key, workspace_id) values (cursor_key, last_turn)
        on conflict (key) do update set workspace_id = excluded.workspace_id;
    end if;
end $$;

-- Among those `allowed`, the workspaces that have jobs of these types to run, once round the ring from `turn`.
create or replace function allowed_workspaces_with_work(types text[], allowed uuid[], turn uuid)
returns table (workspace_id uuid)
language sql stable as $$
    select ring.id
    from (select id from unnest(allowed) id order by id <= turn, id) ring
    cross join lateral (
        select from unnest(types) wanted(type)
        cross join lateral (
            select from pending_jobs pending
            where pending.awaits = 'worker' and pending.type = wanted.type and pending.workspace_id = ring.id
            order by pending.priority desc, pending.job_id
            limit 1
        ) best
        limit 1
    ) any_job
$$;

-- The same among all workspaces. It hops along the index, one probe for each type and workspace, however many jobs
-- wait there. Past the last workspace it goes on from the nil id.
create or replace function all_workspaces_with_work(types text[], turn uuid) returns table (workspace_id uuid)
language sql stable as $$
    with recursive ring(id, has_wrapped, has_work) as (
        select turn, false, false
        union all
        select coalesce(next.id, nil_id()), has_wrapped or next.id is null, next.id is not null
        from ring
        cross join lateral (
            select (
                select pending.workspace_id from pending_jobs pending
                where pending.awaits = 'worker' and pending.type = wanted.type and pending.workspace_id > ring.id
                order by pending.workspace_id, pending.priority desc, pending.job_id
                limit 1
            ) as id
            from unnest(types) wanted(type)
            order by id
            limit 1
        ) next
        where not has_wrapped or next.id <= turn
    )
    select id from ring where has_work
$$;

-- Picks the next workspaces that have work and a free slot, and shares `most` jobs evenly among them. It picks no more
-- than can all have a job. `has_everyone` says that no other workspace has both.
create or replace function plan_round(
    types text[], allowed uuid[], turn uuid, passed_over uuid[], most int,
    out workspaces uuid[], out shares bigint[], out even_share int, out has_everyone boolean)
language plpgsql as $$
declare
    -- Larger claims take longer runs from fewer workspaces, which keeps their rows close together.
    seats constant int := least(most, 32);
    any_is_capped boolean;
begin
    select array_agg(workspace_id), bool_or(free is not null) into workspaces, any_is_capped
    from (
        select workspace_id, free
        from (
            select workspace_id from all_workspaces_with_work(types, turn) where allowed is null
            union all
            select workspace_id from allowed_workspaces_with_work(types, allowed, turn) where allowed is not null
        ) with_work
        cross join free_slots_in(workspace_id) free
        where workspace_id <> all (passed_over) and free is distinct from 0
        limit seats
    ) seated;
    if workspaces is null then
        return;
    end if;

    has_everyone := cardinality(workspaces) < seats;
    even_share := most / cardinality(workspaces);
    if any_is_capped then
        -- Counted again, now that no other claim can take a slot.
        perform lock_caps();
        shares := array(select least(even_share, free_slots_in(id)) from unnest(workspaces) id);
    else
        shares := array_fill(even_share, array[cardinality(workspaces)]);
    end if;
end $$;
