-- Equal turns for workspaces, at the same cost for any backlog. Workspaces stand in a ring, in the order of their ids.
-- Claims that ask for the same types and workspaces share a cursor, which says who was served last.

create function read_last_served(cursor_key int, is_large boolean) returns uuid
language plpgsql as $$
begin
    -- Large claims go one after another. Side by side, each would step over the other's locked rows, and they would
    -- split batches between them, whose reports would then wait for each other.
    if is_large then
        perform pg_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key);
    end if;
    return coalesce(
        (select workspace_id from last_served_workspaces where key = cursor_key order by number desc limit 1),
        nil_id());
end $$;

create function save_last_served(cursor_key int, served_before uuid, last_served uuid) returns void
language plpgsql as $$
begin
    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if last_served = served_before or not pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        return;
    end if;
    update last_served_workspaces set number = number + 1, workspace_id = last_served
    where ctid = (select ctid from last_served_workspaces where key = cursor_key order by number desc limit 1);
    if not found then
        insert into last_served_workspaces (key, number, workspace_id) values (cursor_key, 1, last_served);
    end if;
end $$;

-- The first workspace past `after` that may have jobs of these types. It takes one probe for each type.
create function next_workspace(types text[], allowed uuid[], after uuid) returns uuid
language plpgsql stable as $$
begin
    if allowed is not null then
        return (
            select ring.id
            from (select id from unnest(allowed) id where id > after order by id) ring
            cross join lateral (
                select from queue_bookmarks
                where type = any (types) and workspace_id = ring.id and not is_set_aside
                limit 1
            ) bookmark
            limit 1);
    end if;
    return (
        select (
            select workspace_id from queue_bookmarks
            where type = wanted.type and workspace_id > after and not is_set_aside
            order by workspace_id, priority desc, job_id
            limit 1
        ) as id
        from unnest(types) wanted(type)
        order by id
        limit 1);
end $$;

-- Goes once round the ring from `last_served`, until it has `wanted` workspaces with both work and a free slot.
-- `untidy` are the workspaces with a bookmark that was visited in vain, and `idle_bookmarks` counts those visits.
create function pick_workspaces(
    types text[], allowed uuid[], last_served uuid, passed_over uuid[], wanted int,
    out workspaces uuid[], out any_is_capped boolean, out untidy uuid[], out idle_bookmarks int)
language plpgsql stable as $$
declare
    workspace uuid := last_served;
    has_wrapped boolean := false;
    free bigint;
    survey record;
begin
    idle_bookmarks := 0;
    workspaces := '{}';
    any_is_capped := false;
    while cardinality(workspaces) < wanted and not (has_wrapped and workspace = last_served) loop
        workspace := next_workspace(types, allowed, after => workspace);
        if workspace is null and not has_wrapped then
            has_wrapped := true;
            workspace := next_workspace(types, allowed, after => nil_id());
        end if;
        exit when workspace is null or (has_wrapped and workspace > last_served);
        continue when workspace = any (passed_over);

        survey := survey_queues(workspace, types);
        free := case when survey.has_work then free_slots_in(workspace) else 0 end;
        if free is distinct from 0 then
            workspaces := array_append(workspaces, workspace);
            any_is_capped := any_is_capped or free is not null;
        elsif survey.has_work then
            survey.idle_bookmarks := survey.idle_bookmarks + 1;
        end if;
        if survey.idle_bookmarks > 0 then
            untidy := array_append(untidy, workspace);
            idle_bookmarks := idle_bookmarks + survey.idle_bookmarks;
        end if;
    end loop;
end $$;

-- Picks the next workspaces, and shares `most` jobs evenly among them. It picks no more than can all have a job.
-- `has_everyone` says that no other workspace has both work and a free slot.
create function plan_claim_round(
    types text[], allowed uuid[], last_served uuid, passed_over uuid[], most int,
    out workspaces uuid[], out shares bigint[], out even_share int, out has_everyone boolean,
    out untidy uuid[], out idle_bookmarks int)
language plpgsql as $$
declare
    -- Larger claims take longer runs from fewer workspaces, which keeps their rows close together.
    wanted constant int := least(most, 32);
    picked record := pick_workspaces(types, allowed, last_served, passed_over, wanted);
begin
    untidy := picked.untidy;
    idle_bookmarks := picked.idle_bookmarks;
    workspaces := nullif(picked.workspaces, '{}');
    if workspaces is null then
        return;
    end if;

    has_everyone := cardinality(workspaces) < wanted;
    even_share := most / cardinality(workspaces);
    if picked.any_is_capped then
        -- Counted again, now that no other claim can take a slot.
        perform lock_caps();
        shares := array(select least(even_share, free_slots_in(id)) from unnest(workspaces) id);
    else
        shares := array_fill(even_share, array[cardinality(workspaces)]);
    end if;
end $$;
