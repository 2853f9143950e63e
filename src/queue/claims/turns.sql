-- Equal turns for workspaces, at the same cost for any backlog. This is the part of a claim that spans workspaces: it
-- says whose turn it is and for how many jobs, and claim.sql takes those.
--
-- Workspaces stand in a ring, in the order of their ids. Claims that ask for the same types and workspaces share a
-- cursor, which says who was served last.

-- Goes in rounds. Each shares what is still wanted evenly among the next few workspaces. One that cannot fill its share
-- is left out of later rounds.
create function claim_jobs(claim claim, out jobs claimed_job[], out summary claim_summary, out changes change[])
language plpgsql as $$
declare
    cursor_key int := hashtext(claim.types::text || coalesce(claim.allowed::text, ''));
    served_before uuid := read_last_served(cursor_key, claim.most >= 100 and cardinality(claim.workers) = 1);
    last_served uuid := served_before;
    types open_types := types_with_room(types_with_work(claim.types));
    spent uuid[] := claim.excepted;
    workspaces uuid[];
    workspace uuid;
    wanted int;
    turns int;
    turn record;
    open_before int;
    last_slot_went_to uuid;
    times_held_back int := 0;
    untidy uuid[];
begin
    summary := (0, 0, null, null);
    <<rounds>>
    while summary.given < claim.most and types.names is not null loop
        wanted := least(claim.most - summary.given, total_of(types.free_slots));
        turns := turns_in_a_round(claim, types.names, wanted);
        workspaces := next_workspaces(types.names, claim.allowed, last_served, spent, turns);
        foreach workspace in array workspaces loop
            turn := claim_in(
                workspace, types, wanted / cardinality(workspaces), claim.most_bytes - summary.bytes,
                claim.lease_seconds, claim.leases[summary.given + 1:],
                claim.workers[least(summary.given + 1, cardinality(claim.workers)):], times_held_back);
            changes := changes || turn.changes;
            untidy := untidy || array_fill(workspace, array[turn.idle_bookmarks]);
            times_held_back := times_held_back + turn.has_held_back::int;
            if turn.is_spent then
                spent := spent || workspace;
                summary.shortfall := coalesce(summary.shortfall, case when turn.has_work_left then 'out_of_reach' end);
            end if;
            continue when turn.jobs is null;

            jobs := jobs || turn.jobs;
            last_served := workspace;
            summary.given := summary.given + cardinality(turn.jobs);
            summary.bytes := summary.bytes + turn.bytes;
            if types.free_slots is not null then
                open_before := cardinality(types.names);
                perform note_rate_starts_by_type(turn.jobs, turn.now);
                types := types_with_room(types.names, types.more_at);
                if cardinality(types.names) is distinct from open_before then
                    last_slot_went_to := coalesce(last_slot_went_to, workspace);
                end if;
            end if;
            if summary.bytes >= claim.most_bytes then
                summary.shortfall := 'full';
            end if;
            exit rounds when summary.shortfall = 'full' or types.names is null;
        end loop;
        exit when cardinality(workspaces) < turns and workspaces <@ spent;
    end loop;

    summary.more_in := extract(epoch from types.more_at - clock_timestamp());
    -- The next slot of a type that is full goes to the next workspace, however the other jobs were shared.
    last_served := coalesce(last_slot_went_to, last_served);
    if last_served <> served_before then
        perform save_last_served(cursor_key, last_served);
    end if;
    -- A queue that has just run dry mostly gets more jobs, so a few idle bookmarks are left for those.
    if cardinality(untidy) > 8 then
        perform tidy_queues(id, claim.types) from (select distinct unnest(untidy)) workspace(id);
    end if;
end $$;

-- Each turn has a cost of its own, so a large claim takes longer runs from fewer workspaces. So do the claims of many
-- workers that have come at once, if there are hundreds of queues: going round those then takes no longer than it would
-- one job at a time, and does several times the work.
create function turns_in_a_round(claim claim, types text[], wanted int) returns int
language plpgsql stable as $$
declare
    most_turns constant int := 32;
    many_queues constant int := 250;
    run constant int := 8;
begin
    if cardinality(claim.workers) > 1 and claim.allowed is null then
        perform from queue_bookmarks where type = any (types) and not is_set_aside offset many_queues limit 1;
        wanted := case when found then (wanted + run - 1) / run else wanted end;
    end if;
    return least(wanted, most_turns);
end $$;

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

create function save_last_served(cursor_key int, last_served uuid) returns void
language plpgsql as $$
begin
    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if not pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        return;
    end if;
    update last_served_workspaces set number = number + 1, workspace_id = last_served
    where ctid = (select ctid from last_served_workspaces where key = cursor_key order by number desc limit 1);
    if not found then
        insert into last_served_workspaces (key, number, workspace_id) values (cursor_key, 1, last_served);
    end if;
end $$;

-- Those of the sorted types that have a bookmark. It leaps along both lists, so a type without jobs costs nothing.
create function types_with_work(wanted text[]) returns text[]
language plpgsql stable as $$
declare
    place int := 1;
    next_type text collate "C";
    types text[] := '{}';
begin
    if cardinality(wanted) = 1 then
        return wanted;
    end if;
    while place <= cardinality(wanted) loop
        select type into next_type from queue_bookmarks
        where type >= wanted[place] and not is_set_aside
        order by type
        limit 1;
        exit when not found;
        place := width_bucket(next_type, wanted);
        if wanted[place] = next_type then
            types := types || next_type;
        end if;
        place := place + 1;
    end loop;
    return types;
end $$;

-- The first workspace past `after` that may have jobs of these types.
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

-- Goes once round the ring from `last_served`, until it has `wanted` workspaces.
create function next_workspaces(types text[], allowed uuid[], last_served uuid, passed_over uuid[], wanted int)
returns uuid[]
language plpgsql stable as $$
declare
    workspace uuid := last_served;
    has_wrapped boolean := false;
    workspaces uuid[] := '{}';
begin
    while cardinality(workspaces) < wanted and not (has_wrapped and workspace = last_served) loop
        workspace := next_workspace(types, allowed, after => workspace);
        if workspace is null and not has_wrapped then
            has_wrapped := true;
            workspace := next_workspace(types, allowed, after => nil_id());
        end if;
        exit when workspace is null or (has_wrapped and workspace > last_served);
        if workspace <> all (passed_over) then
            workspaces := array_append(workspaces, workspace);
        end if;
    end loop;
    return workspaces;
end $$;
