-- Caps on running jobs: a workspace's maxRunningJobs, and a type's maxRunning over all workspaces.

create view running_caps as
select id as workspace_id, coalesce(max_running_jobs, (select max_running_jobs from settings)) as cap
from workspaces
where deleted_at is null;

comment on view running_caps is 'Internal: each workspace''s cap on running jobs, or null.';

-- Claims that could exceed a cap, a key's limit or a rate run one at a time. The holder waits for nothing else.
create function lock_caps() returns void
language sql
return pg_advisory_xact_lock(hashtext('jobdock.caps'), 0);

-- A batch has a row in running_jobs too, but takes no slot.
create function count_running(workspace uuid) returns bigint
language plpgsql stable as $$
begin
    return (select count(*) from running_jobs where workspace_id = workspace and type <> 'batch');
end $$;

-- How many more jobs the workspace may run: null if it has no cap, and 0 if it has been deleted.
create function free_slots_in(workspace uuid) returns bigint
language plpgsql stable as $$
declare
    most bigint;
begin
    select cap into most from running_caps where workspace_id = workspace;
    if not found then
        return 0;
    end if;
    return case when most is not null then greatest(0, most - count_running(workspace)) end;
end $$;

-- The same for a claim. No other claim can take those slots until this one has ended.
create function take_free_slots(workspace uuid) returns bigint
language plpgsql as $$
declare
    free bigint := free_slots_in(workspace);
begin
    if free > 0 then
        perform lock_caps();
        return free_slots_in(workspace);
    end if;
    return free;
end $$;

-- Whether the workspace has no free slot, and will have none before this transaction ends. The locks make whoever frees
-- a slot or raises the cap wait for that moment, so that they then see the bookmarks that were set aside.
create function stays_full(workspace uuid) returns boolean
language plpgsql as $$
declare
    most bigint;
begin
    if free_slots_in(workspace) is distinct from 0 then
        return false;
    end if;
    perform from workspaces where id = workspace for share skip locked;
    if not found then
        return false;
    end if;
    select cap into most from running_caps where workspace_id = workspace;
    if not found then
        -- It has been deleted.
        return true;
    end if;
    return most is not null and most = (
        select count(*) from (
            select from running_jobs where workspace_id = workspace and type <> 'batch'
            limit most
            for key share skip locked
        ) running);
end $$;

-- Those that are neither paused nor full. A claim that asks again passes on the `more_at` that it had.
create function types_with_room(wanted text[], more_at timestamptz default null) returns open_types
language plpgsql as $$
declare
    types open_types;
    any_is_capped boolean;
begin
    select array_agg(name), array_agg(timeout_seconds), bool_or(rate_by <> 'type') is true,
        bool_or(max_running is not null or rate_by = 'type')
    into types.names, types.timeouts, types.has_own_rates, any_is_capped
    from job_types
    where name = any (wanted) and not paused;

    if any_is_capped then
        perform lock_caps();
        with counted as materialized (
            select name, timeout_seconds, case when rate.room = 0 then rate.more_at end as rate_has_room_at,
                least(
                    case when max_running is not null
                        then greatest(max_running - (select count(*) from running_jobs where type = name), 0) end,
                    case when rate_by = 'type' then rate.room end
                ) as free
            from job_types job_type
            cross join rate_room(nil_id(), job_type, 'type') rate
            where name = any (types.names)
        )
        select array_agg(name) filter (where has_room), array_agg(timeout_seconds) filter (where has_room),
            array_agg(free) filter (where has_room), min(rate_has_room_at)
        into types.names, types.timeouts, types.free_slots, types.more_at
        from counted, lateral (select free is distinct from 0) room(has_room);
    end if;
    types.more_at := least(types.more_at, more_at);
    return types;
end $$;

-- Null if one of them is, as for a type with no cap.
create function total_of(slots bigint[]) returns bigint
language plpgsql immutable strict as $$
begin
    return (select case when count(free) = count(*) then sum(free) end from unnest(slots) free);
end $$;

-- Call this once jobs have left running_jobs. It wakes the claims that may be waiting for their slots.
create function announce_freed_slots(workspace uuid, of_type text) returns change[]
language plpgsql as $$
declare
    capped record;
    changes change[];
begin
    select (select cap is not null from running_caps where workspace_id = workspace) as workspace,
        (select max_running is not null from job_types where name = of_type) as type
    into capped;
    if capped.workspace then
        perform bring_back_bookmarks(workspace);
        changes := array[signal(workspace, 'slots')];
    end if;
    if capped.type then
        changes := changes || signal(null, 'work:' || of_type);
    end if;
    return changes;
end $$;
