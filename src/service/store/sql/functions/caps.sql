-- Caps on running jobs: a workspace's maxRunningJobs, and a type's maxRunning over all workspaces.

-- Claims that could exceed a cap run one at a time. The holder waits for nothing else.
create or replace function lock_caps() returns void
language sql
return pg_advisory_xact_lock(hashtext('jobdock.caps'), 0);

-- A batch has a row in running_jobs too, but takes no slot.
create or replace function count_running(workspace uuid) returns bigint
language plpgsql stable as $$
begin
    return (select count(*) from running_jobs where workspace_id = workspace and type <> 'batch');
end $$;

-- How many more jobs the workspace may run: null if it has no cap, and 0 if it has been deleted.
create or replace function free_slots_in(workspace uuid) returns bigint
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

-- The wanted types that are neither paused nor full, and how many of `most` jobs they have room for. The arrays go
-- together. `free_slots` is null unless a type has a cap, and then has a null for each type without one.
create or replace function claimable_types(
    wanted_types text[], most int, out names text[], out timeouts int[], out free_slots bigint[], out most_jobs int)
language plpgsql as $$
declare
    any_is_capped boolean;
begin
    select array_agg(name), array_agg(timeout_seconds), bool_or(max_running is not null), most
    into names, timeouts, any_is_capped, most_jobs
    from job_types
    where name = any (wanted_types) and not paused;

    if any_is_capped then
        perform lock_caps();
        with counted as materialized (
            select name, timeout_seconds,
                case when max_running is not null
                    then max_running - (select count(*) from running_jobs where type = name)
                end as free
            from job_types
            where name = any (names)
        )
        select array_agg(name), array_agg(timeout_seconds), array_agg(free), least(most, sum(coalesce(free, most)))
        into names, timeouts, free_slots, most_jobs
        from counted
        where free is null or free > 0;
    end if;
end $$;

-- Whether a claim may be waiting for the slot that such a job frees.
create or replace function is_capped(workspace uuid, of_type text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from running_caps where workspace_id = workspace and cap is not null)
        or exists (select from job_types where name = of_type and max_running is not null);
end $$;
