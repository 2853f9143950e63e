-- Equal turns for workspaces, at the same cost for any backlog. Workspaces stand in a ring, in the order of their ids.
-- Claims that ask for the same types and workspaces share a cursor, which says whose turn came last.

create or replace function read_turn(cursor_key int, is_large boolean) returns uuid
language plpgsql as $$
begin
    -- Large claims go one after another. Side by side, each would step over the other's locked rows, and they would
    -- split batches between them, whose reports would then wait for each other.
    if is_large then
        perform pg_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key);
    end if;
    return coalesce(
        (select workspace_id from claim_turns where key = cursor_key order by number desc limit 1), nil_id());
end $$;

create or replace function save_turn(cursor_key int, first_turn uuid, last_turn uuid) returns void
language plpgsql as $$
begin
    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if last_turn = first_turn or not pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        return;
    end if;
    update claim_turns set number = number + 1, workspace_id = last_turn
    where ctid = (select ctid from claim_turns where key = cursor_key order by number desc limit 1);
    if not found then
        insert into claim_turns (key, number, workspace_id) values (cursor_key, 1, last_turn);
    end if;
end $$;

-- The first workspace past `after` that may have jobs of these types. It takes one probe for each type.
create or replace function next_workspace(types text[], allowed uuid[], after uuid) returns uuid
language plpgsql stable as $$
begin
    if allowed is not null then
        return (
            select ring.id
            from (select id from unnest(allowed) id where id > after order by id) ring
            cross join lateral (
                select from queue_heads
                where type = any (types) and workspace_id = ring.id and not is_set_aside
                limit 1
            ) head
            limit 1);
    end if;
    return (
        select (
            select workspace_id from queue_heads
            where type = wanted.type and workspace_id > after and not is_set_aside
            order by workspace_id, priority desc, job_id
            limit 1
        ) as id
        from unnest(types) wanted(type)
        order by id
        limit 1);
end $$;

-- Goes once round the ring from `turn`, until it has `seats` workspaces with both work and a free slot. `untidy` are
-- the workspaces with a head that was visited in vain, and `idle_heads` counts those visits.
create or replace function seat_workspaces(
    types text[], allowed uuid[], turn uuid, passed_over uuid[], seats int,
    out workspaces uuid[], out any_is_capped boolean, out untidy uuid[], out idle_heads int)
language plpgsql stable as $$
declare
    workspace uuid := turn;
    has_wrapped boolean := false;
    free bigint;
    survey record;
begin
    idle_heads := 0;
    workspaces := '{}';
    any_is_capped := false;
    while cardinality(workspaces) < seats and not (has_wrapped and workspace = turn) loop
        workspace := next_workspace(types, allowed, after => workspace);
        if workspace is null and not has_wrapped then
            has_wrapped := true;
            workspace := next_workspace(types, allowed, after => nil_id());
        end if;
        exit when workspace is null or (has_wrapped and workspace > turn);
        continue when workspace = any (passed_over);

        survey := survey_queues(workspace, types);
        free := case when survey.has_work then free_slots_in(workspace) else 0 end;
        if free is distinct from 0 then
            workspaces := array_append(workspaces, workspace);
            any_is_capped := any_is_capped or free is not null;
        elsif survey.has_work then
            survey.idle_heads := survey.idle_heads + 1;
        end if;
        if survey.idle_heads > 0 then
            untidy := array_append(untidy, workspace);
            idle_heads := idle_heads + survey.idle_heads;
        end if;
    end loop;
end $$;

-- Picks the next workspaces, and shares `most` jobs evenly among them. It picks no more than can all have a job.
-- `has_everyone` says that no other workspace has both work and a free slot.
create or replace function plan_claim_round(
    types text[], allowed uuid[], turn uuid, passed_over uuid[], most int,
    out workspaces uuid[], out shares bigint[], out even_share int, out has_everyone boolean,
    out untidy uuid[], out idle_heads int)
language plpgsql as $$
declare
    -- Larger claims take longer runs from fewer workspaces, which keeps their rows close together.
    seats constant int := least(most, 32);
    seated record := seat_workspaces(types, allowed, turn, passed_over, seats);
begin
    untidy := seated.untidy;
    idle_heads := seated.idle_heads;
    workspaces := nullif(seated.workspaces, '{}');
    if workspaces is null then
        return;
    end if;

    has_everyone := cardinality(workspaces) < seats;
    even_share := most / cardinality(workspaces);
    if seated.any_is_capped then
        -- Counted again, now that no other claim can take a slot.
        perform lock_caps();
        shares := array(select least(even_share, free_slots_in(id)) from unnest(workspaces) id);
    else
        shares := array_fill(even_share, array[cardinality(workspaces)]);
    end if;
end $$;
