-- Rate limits: no span of a type's rate_seconds has more than rate_limit starts.
--
-- A limit by type spans workspaces, whose turns must stay fair. So it works as the type's cap does, in caps.sql, and
-- its jobs go on awaiting a worker. Under a limit by workspace or by key, jobs wait as waitlists.sql says.

-- The key under which a job's starts are counted, which also names its waitlist. Jobs without a rateKey share one.
create function rate_waitlist_of(rate_by text, rate_key text) returns text
language sql immutable
return case when rate_by = 'key' then 'key:' || coalesce(rate_key, '') else rate_by end;

-- False for a waitlist that is left from before the type's limit was changed or removed.
create function is_current_waitlist(rate_by text, waitlist_key text) returns boolean
language sql immutable
return split_part(waitlist_key, ':', 1) is not distinct from rate_by;

-- How many jobs may start now, or null if the type has no limit. `more_at` is when the oldest start stops counting.
create function rate_room(
    workspace uuid, job_type job_types, of_key text, out room bigint, out more_at timestamptz)
language plpgsql as $$
declare
    span interval := make_interval(secs => job_type.rate_seconds);
    since timestamptz := clock_to_the_millisecond() - span;
    oldest rate_starts;
begin
    room := job_type.rate_limit;
    select * into oldest from rate_starts
    where (workspace_id, type, key) = (workspace, job_type.name, of_key) and at >= since
    order by at, total
    limit 1;
    if found then
        room := greatest(
            room - oldest.starts - ((newest_rate_start(workspace, job_type.name, of_key)).total - oldest.total), 0);
        more_at := oldest.at + span + interval '1 millisecond';
    end if;
end $$;

create function newest_rate_start(workspace uuid, of_type text, of_key text) returns rate_starts
language plpgsql stable as $$
begin
    return (
        select start from rate_starts start
        where (workspace_id, type, key) = (workspace, of_type, of_key)
        order by at desc, total desc
        limit 1);
end $$;

-- For jobs that wait for nothing else but a rate limit, if their type has one, and a worker.
create function queue_for_workers(workspace uuid, of_type text, job_ids uuid[], priorities int[])
returns change[]
language plpgsql strict as $$
declare
    limited_by text := (select rate_by from job_types where name = of_type);
    keys text[];
begin
    if limited_by is null or limited_by = 'type' then
        return array[make_claimable(workspace, of_type, job_ids, priorities)];
    end if;
    with listed as (
        update pending_jobs pending set awaits = 'rate', rate_key = rate_waitlist_of(limited_by, job.rate_key)
        from jobs job
        where job.workspace_id = workspace and job.id = any (job_ids)
            and pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
        returning pending.rate_key
    )
    select array_agg(rate_key) into keys from listed;
    return advance_waitlists(workspace, of_type, 'rate', keys);
end $$;

-- The jobs at the front of a waitlist that are still to be let through, and when to look at the waitlist again, if at
-- all.
create function front_of_rate_waitlist(
    workspace uuid, job_type job_types, waitlist_key text, out waiting_ids uuid[], out look_again_at timestamptz)
language plpgsql as $$
declare
    -- Each claim advances the waitlist again, so a large limit need not be let through whole.
    most_at_once constant int := 1000;
    -- So that a waitlist is not forgotten if its type changes while it forms.
    longest_rest constant interval := '1 minute';
    rate record;
    room int;
begin
    if not is_current_waitlist(job_type.rate_by, waitlist_key) then
        waiting_ids := array(
            select job_id from pending_jobs
            where (workspace_id, type, rate_key) = (workspace, job_type.name, waitlist_key) and awaits = 'rate'
            order by priority desc, job_id
            limit most_at_once);
        look_again_at := case when cardinality(waiting_ids) = most_at_once then clock_timestamp() end;
        return;
    end if;

    rate := rate_room(workspace, job_type, waitlist_key);
    room := least(rate.room, most_at_once);
    select array_agg(job_id) filter (where place <= room and awaits = 'rate'),
        case when count(*) > room then least(rate.more_at, clock_timestamp() + longest_rest) end
    into waiting_ids, look_again_at
    from (
        select job_id, awaits, row_number() over (order by priority desc, job_id rows unbounded preceding) as place
        from pending_jobs
        where (workspace_id, type, rate_key) = (workspace, job_type.name, waitlist_key) and awaits in ('rate', 'worker')
        order by priority desc, job_id
        limit room + 1
    ) waitlist;
end $$;

create function let_through_rates(workspace uuid, job_type job_types, keys text[]) returns change[]
language plpgsql as $$
declare
    front record;
    freed record;
    changes change[];
begin
    with waitlist as materialized (
        select waitlist_key, waitlist.*
        from unnest(keys) waitlist_key, front_of_rate_waitlist(workspace, job_type, waitlist_key) waitlist
    ), deferred as (
        insert into deferred_work (workspace_id, type, task, key, due_at)
        select workspace, job_type.name, 'rate', waitlist_key, look_again_at
        from waitlist
        where look_again_at is not null and (
            select bool_or(task = 'rate' and due_at <= look_again_at) from deferred_work
            where (workspace_id, type, key) = (workspace, job_type.name, waitlist_key)
        ) is not true
        returning key
    )
    select array_agg(id) as ids, array_agg(waitlist_key) as keys, exists (select from deferred) as has_deferred
    into front
    from waitlist, unnest(waiting_ids) id;

    if front.has_deferred then
        changes := array[signal(workspace, 'waitlists')];
    end if;
    if front.ids is null then
        return changes;
    end if;
    freed := let_through(workspace, job_type.name, 'rate', front.ids, front.keys);
    if exists (select from unnest(front.keys) key where not is_current_waitlist(job_type.rate_by, key)) then
        changes := changes || queue_for_workers(workspace, job_type.name, freed.job_ids, freed.priorities);
    elsif freed.job_ids is not null then
        changes := changes || make_claimable(workspace, job_type.name, freed.job_ids, freed.priorities);
    end if;
    return changes || freed.changes;
end $$;

-- The jobs that a claim has locked and that have a rate limit by workspace or by key, in groups of one key.
create function candidates_by_rate(workspace uuid, pending_rows tid[])
returns table (job_type job_types, key text, candidate_rows tid[])
language plpgsql stable as $$
#variable_conflict use_column
begin
    return query
    with alike as (
        select candidate.type, array_agg(pending_row order by place) as candidate_rows,
            rate_waitlist_of(
                rate_by, (select rate_key from jobs where workspace_id = workspace and id = candidate.job_id)) as key
        from candidate_jobs(workspace, pending_rows) candidate
        join job_types on name = candidate.type
        where rate_by <> 'type'
        group by 1, 3
    )
    select job_types, key, candidate_rows from alike join job_types on name = alike.type;
end $$;

create function hold_back_for_rates(workspace uuid, pending_rows tid[], out free_rows tid[], out changes change[])
language plpgsql as $$
declare
    alike record;
    too_many tid[];
    held_rows tid[] := '{}';
begin
    for alike in select * from candidates_by_rate(workspace, pending_rows) loop
        too_many := alike.candidate_rows[(rate_room(workspace, alike.job_type, alike.key)).room + 1:];
        continue when cardinality(too_many) = 0;
        update pending_jobs set awaits = 'rate', rate_key = alike.key
        where ctid = any (too_many) and belongs_to(workspace_id, workspace);
        held_rows := held_rows || too_many;
        changes := changes
            || defer_for_keys(workspace, (alike.job_type).name, 'rate', array[alike.key], clock_timestamp());
    end loop;
    free_rows := array(select candidate from unnest(pending_rows) candidate where candidate <> all (held_rows));
end $$;

-- The claim holds `lock_caps`. A limit by type is counted under the nil id.
create function add_rate_starts(workspace uuid, job_type job_types, of_key text, added int, now timestamptz)
returns void
language plpgsql as $$
declare
    newest rate_starts := newest_rate_start(workspace, job_type.name, of_key);
begin
    insert into rate_starts (workspace_id, type, key, at, expires_at, starts, total)
    values (
        workspace, job_type.name, of_key, greatest(now, newest.at),
        greatest(now, newest.at) + make_interval(secs => job_type.rate_seconds + 1),
        added, coalesce(newest.total, 0) + added);
end $$;

-- For jobs that are about to start.
create function note_rate_starts(workspace uuid, pending_rows tid[], now timestamptz) returns change[]
language plpgsql as $$
declare
    alike record;
    changes change[];
begin
    for alike in select * from candidates_by_rate(workspace, pending_rows) loop
        perform add_rate_starts(workspace, alike.job_type, alike.key, cardinality(alike.candidate_rows), now);
        changes := changes || defer_for_keys(workspace, (alike.job_type).name, 'rate', array[alike.key], due => now);
    end loop;
    return changes;
end $$;

create function note_rate_starts_by_type(started claimed_job[], now timestamptz) returns void
language plpgsql as $$
begin
    perform add_rate_starts(nil_id(), job_type, 'type', alike.jobs, now)
    from (select type, count(*)::int as jobs from unnest(started) group by type) alike
    join job_types job_type on name = alike.type and rate_by = 'type';
end $$;

create function expire_rate_starts(most int) returns int
language plpgsql as $$
declare
    expired int;
begin
    delete from rate_starts where ctid = any (array(
        select ctid from rate_starts where expires_at < statement_timestamp() order by expires_at limit most));
    get diagnostics expired = row_count;
    return expired;
end $$;
