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

-- The wanted types that are neither paused nor full, and how many of `most` jobs they have room for. The arrays go
-- together. `free_slots` is null unless a type has a cap or a rate limit by type, and then has a null for each type
-- without one. `more_at` is when a rate limit that has no room will have some.
create function types_with_room(
    wanted_types text[], most int,
    out names text[], out timeouts int[], out free_slots bigint[], out most_jobs int,
    out any_has_rate boolean, out more_at timestamptz)
language plpgsql as $$
declare
    any_is_capped boolean;
begin
    select array_agg(name), array_agg(timeout_seconds), most,
        bool_or(max_running is not null or rate_by = 'type'), bool_or(rate_by is not null)
    into names, timeouts, most_jobs, any_is_capped, any_has_rate
    from job_types
    where name = any (wanted_types) and not paused;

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
            cross join rate_room(job_type, nil_id(), 'type') rate
            where name = any (names)
        )
        select array_agg(name) filter (where has_room), array_agg(timeout_seconds) filter (where has_room),
            array_agg(free) filter (where has_room), least(most, sum(coalesce(free, most))), min(rate_has_room_at)
        into names, timeouts, free_slots, most_jobs, more_at
        from counted, lateral (select free is distinct from 0) room(has_room);
    end if;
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
