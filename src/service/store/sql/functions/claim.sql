-- Handing jobs to workers. A claim goes in rounds. Each round shares what is still wanted evenly among the next few
-- workspaces (turns.sql), within the caps on running jobs (caps.sql), locks their best jobs, and starts them.

-- Answers each workspace's jobs best first. One row of each round carries that round's changes.
-- A server that cannot hand a job its steps and outcomes says so by `with_context`, and gets no job that has any.
create or replace function claim_jobs(
    wanted_types text[], allowed uuid[], most int, seconds int, worker_name text, with_context boolean)
returns table (
    job_id uuid, workspace_id uuid, type text, input json, input_file_ids uuid[], attempt int,
    lease uuid, lease_expires_at timestamptz, ref text, metadata json, max_attempts int, times_out_at timestamptz,
    has_context boolean, changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    cursor_key int := hashtext(wanted_types::text || coalesce(allowed::text, ''));
    first_turn uuid := read_turn(cursor_key, most);
    turn uuid := first_turn;
    now timestamptz := clock_to_the_millisecond();
    -- Of input and context, so that the answer to a claim of many large jobs still fits in memory.
    bytes_left bigint := 16777216;
    passed_over uuid[] := '{}';
    last_slot_went_to uuid;
    types record;
    round record;
    locked record;
    started int;
begin
    while most > 0 and bytes_left > 0 loop
        types := claimable_types(wanted_types, most);
        exit when types.names is null;
        most := types.most_jobs;

        round := plan_round(types.names, allowed, turn, passed_over, most);
        exit when round.workspaces is null;

        locked := lock_offers(
            round.workspaces, round.shares, types.names, types.free_slots, bytes_left, now, with_context);
        if locked.pending_rows is null then
            passed_over := passed_over || round.workspaces;
            continue;
        end if;

        return query select * from start_attempts(
            locked.pending_rows, types.names, types.timeouts, seconds, worker_name, now);
        get diagnostics started = row_count;

        most := most - started;
        bytes_left := bytes_left - locked.bytes;
        turn := locked.last_turn;
        last_slot_went_to := coalesce(last_slot_went_to, locked.filled_by);
        -- Everyone with work was asked, and together they did not fill one share, so there is no more.
        exit when round.has_everyone and started between 1 and round.even_share - 1 and types.free_slots is null;
    end loop;

    -- The next slot of a type that is full goes to the next workspace, however the other jobs were shared.
    perform save_turn(cursor_key, first_turn, coalesce(last_slot_went_to, turn));
end $$;

-- Locks a workspace's best jobs of these types, up to its share and to each type's free slots. It skips the jobs
-- that another claim has locked. `type_place` counts in `types`, from 1.
create or replace function lock_best_jobs(
    workspace uuid, share bigint, types text[], type_rooms bigint[], now timestamptz, with_context boolean)
returns table (type_place bigint, pending_row tid, input_bytes bigint)
language plpgsql as $$
begin
    return query
    select wanted.place, best.pending_row, best.input_bytes
    from unnest(types, type_rooms) with ordinality wanted(type, room, place)
    cross join lateral (
        select pending.priority, pending.job_id, pending.ctid as pending_row,
            case when job.input_file_ids is null then job.size else octet_length(job.input::text) end
                + case when job.has_context then context_bytes(workspace, job.id, job.parent_id) else 0 end
                    as input_bytes
        from pending_jobs pending
        join jobs job on job.id === pending.job_id
        where pending.awaits = 'worker' and pending.type = wanted.type and pending.workspace_id = workspace
            and job.status = 'pending' and (pending.start_by is null or pending.start_by > now)
            and (with_context or not job.has_context)
        order by pending.priority desc, pending.job_id
        limit least(share, wanted.room)
        for no key update of job skip locked
    ) best
    order by best.priority desc, best.job_id
    limit share;
end $$;

-- Takes each workspace's best jobs in turn, until a type's slots or `most_bytes` of input are used up. It answers where
-- their rows in pending_jobs are, which saves looking each up again. `filled_by` is the workspace that got a type's
-- last slot.
create or replace function lock_offers(
    workspaces uuid[], shares bigint[], types text[], type_rooms bigint[], most_bytes bigint, now timestamptz,
    with_context boolean, out pending_rows tid[], out bytes bigint, out last_turn uuid, out filled_by uuid)
language plpgsql as $$
declare
    offer record;
begin
    bytes := 0;
    for offer in
        select turn.workspace_id, best.*
        from unnest(workspaces, shares) turn(workspace_id, share)
        cross join lock_best_jobs(turn.workspace_id, turn.share, types, type_rooms, now, with_context) best
    loop
        if type_rooms is not null then
            continue when type_rooms[offer.type_place] = 0;
            type_rooms[offer.type_place] := type_rooms[offer.type_place] - 1;
            if type_rooms[offer.type_place] = 0 then
                filled_by := coalesce(filled_by, offer.workspace_id);
            end if;
        end if;
        pending_rows := array_append(pending_rows, offer.pending_row);
        bytes := bytes + offer.input_bytes;
        last_turn := offer.workspace_id;
        exit when bytes >= most_bytes;
    end loop;
end $$;

-- Moves locked jobs from pending_jobs to running_jobs, and gives each a lease. `timeouts` go with `types`.
create or replace function start_attempts(
    pending_rows tid[], types text[], timeouts int[], seconds int, worker_name text, now timestamptz)
returns table (
    job_id uuid, workspace_id uuid, type text, input json, input_file_ids uuid[], attempt int,
    lease uuid, lease_expires_at timestamptz, ref text, metadata json, max_attempts int, times_out_at timestamptz,
    has_context boolean, changes change[])
language plpgsql as $$
#variable_conflict use_column
declare
    expires_at timestamptz := now + make_interval(secs => seconds);
begin
    return query
    -- A job that ran and came back while it was being locked has another pending row, and so is left alone.
    with unqueued as (
        delete from pending_jobs where ctid = any (pending_rows) returning job_id
    ), started as (
        update jobs set
            status = 'processing',
            version = version + 1,
            updated_at = now,
            attempt = attempt + 1,
            started_at = coalesce(started_at, now),
            attempt_started_at = now,
            worker = worker_name,
            lease = gen_random_uuid(),
            lease_closed_by = null,
            waits_for = null,
            log_entries = log_entries + 1,
            attempt_entry = log_entries + 1
        where id = any (array(select job_id from unqueued))
        returning id, workspace_id, type, priority, parent_id, attempt, lease, input, input_file_ids,
            ref, metadata, max_attempts, has_context,
            now + make_interval(secs => timeouts[array_position(types, type)]) as times_out_at
    ), running as (
        insert into running_jobs (workspace_id, job_id, type, lease_seconds, lease_expires_at, times_out_at)
        select workspace_id, id, type, seconds, expires_at, times_out_at from started
    ), by_batch as (
        select workspace_id, parent_id, array_agg(id) as ids from started group by workspace_id, parent_id
    )
    select id, workspace_id, type, input, input_file_ids, attempt, lease, expires_at,
        ref, metadata, max_attempts, times_out_at, has_context,
        case when id = (select id from started limit 1) then (
            select array_agg(changed_jobs(workspace_id, ids))
                || start_batches(array_agg(parent_id) filter (where parent_id is not null))
            from by_batch
        ) end
    from started
    order by priority desc, id;
end $$;
