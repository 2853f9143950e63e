-- Rate limits: no span of a type's rate_seconds has more than rate_limit starts.
--
-- A limit by type spans workspaces, whose turns must stay fair. So it works as the type's cap does, in caps.sql, and
-- its jobs go on awaiting a worker. Under a limit by workspace or by key, jobs wait in line as lines.sql says.

-- The key under which a job's starts are counted, which also names its line. Jobs without a rateKey share one.
create or replace function rate_line_of(rate_by text, rate_key text) returns text
language sql immutable
return case when rate_by = 'key' then 'key:' || coalesce(rate_key, '') else rate_by end;

-- False for a line that is left from before the type's limit was changed or removed.
create or replace function is_current_line(rate_by text, line_key text) returns boolean
language sql immutable
return split_part(line_key, ':', 1) is not distinct from rate_by;

-- How many jobs may start now, or null if the type has no limit. `more_at` is when the oldest start stops counting.
create or replace function rate_room(
    job_type job_types, workspace uuid, of_key text, out room bigint, out more_at timestamptz)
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

create or replace function newest_rate_start(workspace uuid, of_type text, of_key text) returns rate_starts
language plpgsql stable as $$
begin
    return (
        select start from rate_starts start
        where (workspace_id, type, key) = (workspace, of_type, of_key)
        order by at desc, total desc
        limit 1);
end $$;

-- For jobs that wait for nothing else but a rate limit, if their type has one, and a worker.
create or replace function offer_to_workers(workspace uuid, of_type text, job_ids uuid[], priorities int[])
returns change[]
language plpgsql strict as $$
declare
    limited_by text := (select rate_by from job_types where name = of_type);
    keys text[];
begin
    if limited_by is null or limited_by = 'type' then
        return array[make_claimable(workspace, of_type, job_ids, priorities)];
    end if;
    with lined_up as (
        update pending_jobs pending set awaits = 'rate', rate_key = rate_line_of(limited_by, job.rate_key)
        from jobs job
        where job.id = any (job_ids)
            and pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
        returning pending.rate_key
    )
    select array_agg(rate_key) into keys from lined_up;
    return move_lines_up(workspace, of_type, 'rate', keys);
end $$;

-- The jobs at the front of a line that are still to be let through, and when to look at the line again, if at all.
create or replace function front_of_rate_line(
    workspace uuid, job_type job_types, line_key text, out waiting_ids uuid[], out look_again_at timestamptz)
language plpgsql as $$
declare
    -- Each claim moves the line up again, so a large limit need not be let through whole.
    most_at_once constant int := 1000;
    -- So that a line is not forgotten if its type changes while it forms.
    longest_rest constant interval := '1 minute';
    rate record;
    room int;
begin
    if not is_current_line(job_type.rate_by, line_key) then
        waiting_ids := array(
            select job_id from pending_jobs
            where (workspace_id, type, rate_key) = (workspace, job_type.name, line_key) and awaits = 'rate'
            order by priority desc, job_id
            limit most_at_once);
        look_again_at := case when cardinality(waiting_ids) = most_at_once then clock_timestamp() end;
        return;
    end if;

    rate := rate_room(job_type, workspace, line_key);
    room := least(rate.room, most_at_once);
    select array_agg(job_id) filter (where place <= room and awaits = 'rate'),
        case when count(*) > room then least(rate.more_at, clock_timestamp() + longest_rest) end
    into waiting_ids, look_again_at
    from (
        select job_id, awaits, row_number() over (order by priority desc, job_id rows unbounded preceding) as place
        from pending_jobs
        where (workspace_id, type, rate_key) = (workspace, job_type.name, line_key) and awaits in ('rate', 'worker')
        order by priority desc, job_id
        limit room + 1
    ) line;
end $$;

create or replace function let_through_rates(workspace uuid, job_type job_types, keys text[]) returns change[]
language plpgsql as $$
declare
    front record;
    freed record;
    changes change[];
begin
    with line as materialized (
        select line_key, line.* from unnest(keys) line_key, front_of_rate_line(workspace, job_type, line_key) line
    ), noted as (
        insert into line_notes (workspace_id, type, kind, key, due_at)
        select workspace, job_type.name, 'rate', line_key, look_again_at
        from line
        where look_again_at is not null and (
            select bool_or(due_at <= look_again_at) from line_notes
            where (workspace_id, type, kind, key) = (workspace, job_type.name, 'rate', line_key)
        ) is not true
        returning key
    )
    select array_agg(id) as ids, array_agg(line_key) as keys, exists (select from noted) as has_notes
    into front
    from line, unnest(waiting_ids) id;

    if front.has_notes then
        changes := array[signal(workspace, 'lines')];
    end if;
    if front.ids is null then
        return changes;
    end if;
    freed := let_through(workspace, job_type.name, 'rate', front.ids, front.keys);
    if exists (select from unnest(front.keys) key where not is_current_line(job_type.rate_by, key)) then
        changes := changes || offer_to_workers(workspace, job_type.name, freed.job_ids, freed.priorities);
    elsif freed.job_ids is not null then
        changes := changes || make_claimable(workspace, job_type.name, freed.job_ids, freed.priorities);
    end if;
    return changes || freed.changes;
end $$;

-- The jobs that a claim has locked and that have a rate limit, in groups of one workspace and key.
create or replace function offers_by_rate(pending_rows tid[])
returns table (job_type job_types, workspace_id uuid, key text, offered_rows tid[])
language plpgsql stable as $$
#variable_conflict use_column
begin
    return query
    with alike as (
        select offer.type, offer.workspace_id,
            rate_line_of(rate_by, (select rate_key from jobs where id = offer.job_id)) as key,
            array_agg(pending_row order by place) as offered_rows
        from offered_jobs(pending_rows) offer
        join job_types on name = offer.type
        where rate_by is not null
        group by 1, 2, 3
    )
    select job_types, workspace_id, key, offered_rows from alike join job_types on name = alike.type;
end $$;

create or replace function hold_back_for_rates(pending_rows tid[], out free_rows tid[], out changes change[])
language plpgsql as $$
declare
    alike record;
    too_many tid[];
    held_rows tid[] := '{}';
begin
    for alike in select * from offers_by_rate(pending_rows) where (job_type).rate_by <> 'type' loop
        too_many := alike.offered_rows[(rate_room(alike.job_type, alike.workspace_id, alike.key)).room + 1:];
        continue when cardinality(too_many) = 0;
        update pending_jobs set awaits = 'rate', rate_key = alike.key where ctid = any (too_many);
        held_rows := held_rows || too_many;
        changes := changes
            || note_lines(alike.workspace_id, (alike.job_type).name, 'rate', array[alike.key], clock_timestamp());
    end loop;
    free_rows := array(select offer from unnest(pending_rows) offer where offer <> all (held_rows));
end $$;

-- For jobs that are about to start. The claim holds `lock_caps`.
create or replace function note_rate_starts(pending_rows tid[], now timestamptz) returns change[]
language plpgsql as $$
declare
    alike record;
    job_type job_types;
    counted_in uuid;
    newest rate_starts;
    changes change[];
begin
    for alike in select * from offers_by_rate(pending_rows) loop
        job_type := alike.job_type;
        counted_in := case when job_type.rate_by = 'type' then nil_id() else alike.workspace_id end;
        newest := newest_rate_start(counted_in, job_type.name, alike.key);
        insert into rate_starts (workspace_id, type, key, at, expires_at, starts, total)
        values (
            counted_in, job_type.name, alike.key, greatest(now, newest.at),
            greatest(now, newest.at) + make_interval(secs => job_type.rate_seconds + 1),
            cardinality(alike.offered_rows), coalesce(newest.total, 0) + cardinality(alike.offered_rows));
        if job_type.rate_by <> 'type' then
            changes := changes || note_lines(alike.workspace_id, job_type.name, 'rate', array[alike.key], due => now);
        end if;
    end loop;
    return changes;
end $$;

-- For jobs that have ended while they were pending. Call this while they still have their rows in pending_jobs.
create or replace function leave_rate_lines(ended ended_group[]) returns change[]
language plpgsql as $$
declare
    alike ended_group;
    changes change[];
begin
    foreach alike in array ended loop
        continue when alike.had_worker or alike.kind <> 'work';
        if (select rate_by <> 'type' from job_types where name = alike.type) then
            changes := changes || leave_lines(alike.job_ids);
        end if;
    end loop;
    return changes;
end $$;

create or replace function expire_rate_starts(most int) returns int
language plpgsql as $$
declare
    expired int;
begin
    delete from rate_starts where ctid = any (array(
        select ctid from rate_starts where expires_at < statement_timestamp() order by expires_at limit most));
    get diagnostics expired = row_count;
    return expired;
end $$;
