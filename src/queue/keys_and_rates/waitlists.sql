-- Jobs that share a concurrency key (keys.sql), or a rate limit by workspace or by key (rates.sql), are on a waitlist,
-- by priority and then by age. Only those at the front are let through to await a worker, so no claim sees the rest.
--
-- The claim has the last word. It holds back a job that was let through but may not start after all, because a better
-- one has come or the type has changed. So a limit holds whatever was let through.
--
-- Whoever changes a waitlist or its room must advance it. Two that do so at once could each miss the other's change. So
-- only one holds the lock on a queue's waitlists, and the others defer the work to a background task.

-- A transaction of an operator's may stay open for long, so it never takes the lock. Queues share 256 locks, since
-- PostgreSQL has room for only a few thousand.
create function try_lock_waitlists(workspace uuid, of_type text) returns boolean
language sql
return case when current_setting('jobdock.is_operator', true) = 'on' then false
    else pg_try_advisory_xact_lock(hashtext('jobdock.waitlists'), hashtext(workspace::text || of_type) & 255) end;

-- `kind` is key or rate.
create function advance_waitlists(workspace uuid, of_type text, kind text, keys text[]) returns change[]
language plpgsql strict as $$
declare
    job_type job_types;
begin
    keys := array(select distinct unnest(keys));
    if not try_lock_waitlists(workspace, of_type) then
        return defer_for_keys(workspace, of_type, kind, keys, due => clock_timestamp());
    end if;
    select * into job_type from job_types where name = of_type;
    if kind = 'key' then
        return let_through_keys(workspace, job_type, keys);
    end if;
    return let_through_rates(workspace, job_type, keys);
end $$;

-- Ends the wait for `kind` of these jobs, which go with `keys`. A waitlist whose job is locked is tried again shortly.
create function let_through(
    workspace uuid, of_type text, kind text, waiting_ids uuid[], keys text[],
    out job_ids uuid[], out priorities int[], out changes change[])
language plpgsql as $$
declare
    limited_by text := (select rate_by from job_types where name = of_type);
    busy_keys text[];
begin
    with waiting as materialized (
        select listed.key, job.*
        from unnest(waiting_ids, keys) listed(id, key)
        left join lateral (
            select workspace_id, type, id from jobs
            where workspace_id = workspace and id = listed.id for no key update skip locked
        ) job on true
    ), freed as (
        update pending_jobs pending
        set awaits = 'worker',
            rate_key = case when is_current_waitlist(limited_by, pending.rate_key) then pending.rate_key end
        from waiting
        where pending.workspace_id === waiting.workspace_id
            and (pending.type, pending.job_id) = (waiting.type, waiting.id) and pending.awaits = let_through.kind
        returning pending.job_id, pending.priority
    )
    select array_agg(job_id), array_agg(priority), (select array_agg(distinct key) from waiting where id is null)
    into job_ids, priorities, busy_keys
    from freed;
    if busy_keys is not null then
        changes := defer_for_keys(workspace, of_type, kind, busy_keys, due => clock_timestamp() + '50 milliseconds');
    end if;
end $$;

-- Call this before pending jobs end or begin another wait, as they may have been at the front of a waitlist.
create function leave_waitlists(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    changes change[];
begin
    with noted as (
        insert into deferred_work (workspace_id, type, task, key)
        select distinct pending.workspace_id, pending.type, waitlist.kind, waitlist.key
        from jobs job
        cross join pending_row_of(job) pending
        cross join lateral (values
            ('key', pending.concurrency_key, array['rate', 'worker']),
            ('rate', pending.rate_key, array['worker'])
        ) waitlist(kind, key, waits)
        where job.workspace_id = workspace and job.id = any (job_ids)
            and (job.concurrency_key is not null or (select rate_by <> 'type' from job_types where name = job.type))
            and waitlist.key is not null and pending.awaits = any (waitlist.waits)
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'waitlists')) into changes from noted;
    return changes;
end $$;

-- Of the jobs that a claim has locked, answers those that may start, in their order. The others go back on their
-- waitlists.
create function hold_back(
    workspace uuid, pending_rows tid[], has_rates boolean, out free_rows tid[], out changes change[])
language plpgsql as $$
declare
    held record;
begin
    perform lock_caps();
    select * into free_rows, changes from hold_back_for_keys(workspace, pending_rows);
    if has_rates then
        held := hold_back_for_rates(workspace, free_rows);
        free_rows := held.free_rows;
        changes := changes || held.changes;
    end if;
end $$;

-- Holds back what must wait, and counts the rest against their keys and rates, as starting `now`. The caller
-- must start those before it looks at any waitlist again, or they would stand in their own way.
create function clear_to_start(
    workspace uuid, pending_rows tid[], has_rates boolean,
    out free_rows tid[], out now timestamptz, out changes change[])
language plpgsql as $$
begin
    select * into free_rows, changes from hold_back(workspace, pending_rows, has_rates);
    now := clock_to_the_millisecond();
    perform take_keys(workspace, free_rows);
    if has_rates then
        changes := changes || note_rate_starts(workspace, free_rows, now);
    end if;
end $$;

-- Holds back those among the next jobs that could not start either. It looks further each time.
create function clear_ahead(workspace uuid, types open_types, times_held_back int) returns change[]
language plpgsql as $$
declare
    ahead tid[] := array(
        select pending_row from lock_best_jobs(workspace, types.names, null, least(8 ^ times_held_back, 1000)::int));
begin
    return (hold_back(workspace, ahead, types.has_own_rates)).changes;
end $$;

-- Advances the waitlists whose deferred work is due. `next_in` is the seconds until the next is.
create function advance_due_waitlists(most int, out next_in float8, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    alike record;
begin
    for alike in
        select workspace_id, type, task, array_agg(key) as keys, array_agg(work_row) as work_rows
        from lock_deferred_work('{key, rate}', most)
        group by workspace_id, type, task
    loop
        continue when not try_lock_waitlists(alike.workspace_id, alike.type);
        delete from deferred_work where ctid = any (alike.work_rows);
        changes := changes || advance_waitlists(alike.workspace_id, alike.type, alike.task, alike.keys);
    end loop;
    next_in := extract(epoch from least(
        (select min(due_at) from deferred_work where task = 'key'),
        (select min(due_at) from deferred_work where task = 'rate')) - clock_timestamp());
end $$;

-- Call this after changing a type's limits, as any of its waitlists may now have room.
create function defer_waitlists_of_type(of_type text) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    insert into deferred_work (workspace_id, type, task, key)
    select distinct workspace_id, type, 'key', concurrency_key from pending_jobs
    where concurrency_key is not null and awaits = 'key' and type = of_type
    union all
    select distinct workspace_id, type, 'rate', rate_key from pending_jobs
    where rate_key is not null and awaits = 'rate' and type = of_type;
    return array[signal(null, 'waitlists')];
end $$;

-- Whether these pending jobs wait for their spec, their key or a rate, which their own rows cannot tell.
create function read_key_and_rate_waits(job_ids uuid[]) returns table (id uuid, awaits text)
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select job.id, case
        when pending.awaits <> 'worker' or job_type.rate_by is distinct from 'type' then pending.awaits
        when (rate_room(nil_id(), job_type, 'type')).room = 0 then 'rate'
        else pending.awaits
    end
    from jobs job
    join job_types job_type on job_type.name = job.type
    cross join pending_row_of(job) pending
    where job.id = any (job_ids) and pending.awaits is not null;
end $$;

-- The keys with the longest waitlists. For a rate, `in_use` counts the starts that still count against the limit.
create function read_key_use(workspace uuid, allowed_types text[], most int)
returns table (type text, kind text, key text, in_use bigint, waiting bigint)
language plpgsql stable set search_path = jobdock, pg_temp as $$
#variable_conflict use_column
begin
    return query
    select type collate "default", kind, key collate "default", sum(in_use), sum(waiting)
    from (
        select type, 'concurrency', key, 1, 0 from key_holders where workspace_id = workspace
        union all
        select type, 'concurrency', concurrency_key, 0, 1 from pending_jobs
        where workspace_id = workspace and concurrency_key is not null and awaits in ('key', 'rate', 'worker')
        union all
        select type, 'rate', substring(key from '^key:(.+)$'), starts, 0 from rate_starts
        where workspace_id = workspace and expires_at > statement_timestamp()
        union all
        select type, 'rate', substring(rate_key from '^key:(.+)$'), 0, 1 from pending_jobs
        where workspace_id = workspace and rate_key is not null and awaits in ('rate', 'worker')
    ) use(type, kind, key, in_use, waiting)
    where may_use(allowed_types, type)
    group by type, kind, key
    order by 5 desc, 4 desc, 1, 3
    limit most;
end $$;
