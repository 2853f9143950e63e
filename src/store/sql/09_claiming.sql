-- Handing jobs to workers: equal turns for workspaces, at the same cost for any backlog.

create or replace view running_caps as
select id as workspace_id, coalesce(max_running_jobs, (select max_running_jobs from settings)) as cap
from workspaces where deleted_at is null;
comment on view running_caps is 'Internal: each workspace''s cap on running jobs, or null.';

-- A workspace's free slots. Null when it has no cap.
create or replace view running_rooms as
select workspace_id, case when cap is not null then greatest(0, cap - (
    select count(*) from running_jobs running where running.workspace_id = caps.workspace_id and type <> 'batch'
)) end as room
from running_caps caps;
comment on view running_rooms is 'Internal: each capped workspace''s free slots.';

create or replace function is_capped(workspace uuid, of_type text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from running_caps where workspace_id = workspace and cap is not null)
        or exists (select from job_types where name = of_type and max_running is not null);
end $$;

-- Claims that could exceed a cap run one at a time. The holder waits for nothing else.
create or replace function lock_caps() returns void
language sql
return pg_advisory_xact_lock(hashtext('jobdock.caps'), 0);

-- The next workspaces after `turn` that have work and room, wrapping round once.
create or replace function next_turns(types text[], allowed uuid[], turn uuid, skipped uuid[], most int) returns uuid[]
language plpgsql as $$
declare
    nil constant uuid := '00000000-0000-0000-0000-000000000000';
begin
    if allowed is not null then
        return array(
            select id from (select id from unnest(allowed) id order by id <= turn, id) ring
            where id <> all (skipped)
                and exists (select from pending_jobs where awaits = 'worker' and type = any (types) and workspace_id = id offset 0)
                and (select coalesce(room, 1) from running_rooms where workspace_id = id) > 0
            limit most);
    end if;
    -- A loose index scan: one probe for each type and workspace, however many jobs wait there.
    return array(
        with recursive ring(id, wrapped, real) as (
            select turn, false, false
            union all
            select coalesce(next.id, nil), wrapped or next.id is null, next.id is not null
            from ring left join lateral (
                select first.workspace_id as id from unnest(types) wanted(type), lateral (
                    select workspace_id from pending_jobs
                    where awaits = 'worker' and type = wanted.type and workspace_id > ring.id
                    order by workspace_id limit 1) first
                order by 1 limit 1) next on true
            where not wrapped or next.id <= turn
        )
        select id from ring
        where real and id <> all (skipped)
            and (select coalesce(room, 1) from running_rooms where workspace_id = id) > 0
        limit most);
end $$;

-- Moves up to `most` jobs from pending to running, an equal share from each workspace in `turns`.
-- Answers where their rows are, which saves a lookup: locked rows stay where they are.
create or replace function take_shares(
    turns uuid[], types text[], type_rooms bigint[], timeouts int[], most int, most_bytes bigint, seconds int, now timestamptz,
    out job_rows tid[], out bytes bigint, out last_turn uuid, out exhausted uuid[])
language plpgsql as $$
declare
    share int := ceil(most::numeric / cardinality(turns));
begin
    -- Materialized, or the planner may run the locking subquery again and lock more than the limit.
    with offered as materialized (
        select turn.n as turn, top.*
        from unnest(turns) with ordinality turn(workspace_id, n), lateral (
            select best.*, wanted.room, wanted.timeout, row_number() over (order by best.priority desc, best.job_id) as place
            from unnest(types, type_rooms, timeouts) wanted(type, room, timeout), lateral (
                select pending.workspace_id, pending.type, pending.job_id, pending.priority,
                    pending.ctid as pending_row, job.ctid as job_row,
                    case when job.input_file_ids is null then job.size else octet_length(job.input::text) end as input_bytes
                from pending_jobs pending join jobs job on job.id === pending.job_id
                where pending.awaits = 'worker' and pending.type = wanted.type and pending.workspace_id = turn.workspace_id
                    and job.status = 'pending' and (pending.start_by is null or pending.start_by > now)
                order by pending.priority desc, pending.job_id
                limit least(share, wanted.room)
                for no key update of job skip locked) best
            order by best.priority desc, best.job_id
            limit least(share, (select room from running_rooms where workspace_id = turn.workspace_id))) top
    ), chosen as materialized (
        select * from (
            select *, sum(input_bytes) over (order by place, turn rows unbounded preceding) - input_bytes as bytes_before
            from (select *, row_number() over (partition by type order by place, turn) as of_type from offered) ranked
            where room is null or of_type <= room) measured
        where bytes_before < most_bytes
        order by place, turn limit most
    ), taken as (
        delete from pending_jobs pending using chosen where pending.ctid = chosen.pending_row
        returning chosen.*
    ), running as (
        insert into running_jobs (workspace_id, job_id, type, lease_seconds, lease_expires_at, times_out_at)
        select workspace_id, job_id, type, seconds, now + make_interval(secs => seconds), now + make_interval(secs => timeout)
        from taken
    )
    select array_agg(job_row order by place, turn), sum(input_bytes),
        (array_agg(workspace_id order by place desc, turn desc))[1],
        array(select unnest(turns) except select workspace_id from offered where place = share)
    into job_rows, bytes, last_turn, exhausted
    from taken;
end $$;

-- The first row carries the changes.
create or replace function claim(wanted_types text[], allowed uuid[], most int, seconds int, worker_name text)
returns table (
    job_id uuid, workspace_id uuid, type text, input json, input_file_ids uuid[], attempt int,
    lease uuid, lease_expires_at timestamptz, changes change[])
language plpgsql as $$
#variable_conflict use_column
declare
    -- Larger claims take longer runs from fewer workspaces, which keeps their rows close together.
    most_turns constant int := 32;
    cursor_key int := hashtext(wanted_types::text || coalesce(allowed::text, ''));
    -- Of input, so that the answer to a claim of many large jobs still fits in memory.
    bytes_left bigint := 16777216;
    turn uuid;
    now timestamptz;
    claimed tid[] := '{}';
    skipped uuid[] := '{}';
    capped_types boolean;
    types text[];
    type_rooms bigint[];
    timeouts int[];
    turns uuid[];
    round record;
begin
    -- Large claims go one after another. Side by side, each would step over the other's locked rows, and
    -- they would split batches between them, whose reports must then take turns.
    if most >= 100 then
        perform pg_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key);
    end if;
    now := date_trunc('milliseconds', clock_timestamp());
    select array_agg(name), array_agg(timeout_seconds), bool_or(max_running is not null),
        coalesce((select workspace_id from claim_cursors where key = cursor_key), first_id_at('epoch'))
    into types, timeouts, capped_types, turn
    from job_types where name = any (wanted_types) and not paused;
    if capped_types then
        perform lock_caps();
    end if;

    while cardinality(claimed) < most and bytes_left > 0 and types is not null loop
        if capped_types then
            select array_agg(name), array_agg(room), array_agg(timeout_seconds) into types, type_rooms, timeouts
            from (
                select name, timeout_seconds, max_running - (select count(*) from running_jobs where type = name) as room
                from job_types where name = any (types)) rooms
            where room is null or room > 0;
        end if;
        turns := next_turns(types, allowed, turn, skipped, least(most - cardinality(claimed), most_turns));
        exit when cardinality(turns) = 0;
        if exists (select from running_caps where workspace_id = any (turns) and cap is not null) then
            perform lock_caps();
        end if;
        round := take_shares(turns, types, type_rooms, timeouts, most - cardinality(claimed), bytes_left, seconds, now);
        bytes_left := bytes_left - coalesce(round.bytes, 0);
        claimed := claimed || round.job_rows;
        skipped := skipped || case when round.job_rows is null then turns else round.exhausted end;
        turn := coalesce(round.last_turn, turn);
    end loop;
    if cardinality(claimed) = 0 then
        return;
    end if;

    -- A claim that finds the cursor busy leaves it to the other, which started from the same place.
    if cardinality(allowed) is distinct from 1 and pg_try_advisory_xact_lock(hashtext('jobdock.cursor'), cursor_key) then
        insert into claim_cursors values (cursor_key, turn)
        on conflict (key) do update set workspace_id = excluded.workspace_id;
    end if;

    return query
    with started as materialized (
        update jobs job set
            status = 'processing',
            version = job.version + 1,
            updated_at = now,
            attempt = job.attempt + 1,
            started_at = coalesce(job.started_at, now),
            attempt_started_at = now,
            worker = worker_name,
            lease = gen_random_uuid(),
            lease_closed_by = null,
            log_entries = job.log_entries + 1,
            attempt_entry = job.log_entries + 1
        from unnest(claimed) with ordinality taken(job_row, n)
        where job.ctid = taken.job_row
        returning taken.n, job.id, job.workspace_id, job.type, job.input, job.input_file_ids, job.attempt, job.lease,
            job.parent_id, job.spec_id
    )
    select id, workspace_id, type::text collate "default", input, input_file_ids, attempt, lease, now + make_interval(secs => seconds),
        case when n = 1 then (
            select array_agg(job_changed(workspace_id, id, type, spec_id))
                || case when count(parent_id) > 0 then start_batches(array(select distinct parent_id from started)) end
            from started
        ) end
    from started order by n;
end $$;
