-- Locking the jobs that a round of a claim is to start. It skips those that another transaction has locked.

-- Takes each workspace's best jobs in turn, until a type's slots or `most_bytes` of input are used up. It answers where
-- their rows in pending_jobs are, which saves looking each up again. `filled_by` is the workspace that got a type's
-- last slot.
create function lock_round(
    workspaces uuid[], shares bigint[], types text[], type_rooms bigint[], most_bytes bigint, looks_first boolean,
    out pending_rows tid[], out bytes bigint, out any_has_key boolean, out last_served uuid, out filled_by uuid)
language plpgsql as $$
declare
    quotas bigint[];
    candidate record;
begin
    bytes := 0;
    any_has_key := false;
    for place in 1 .. cardinality(workspaces) loop
        quotas := type_rooms;
        if looks_first then
            quotas := count_best_by_type(workspaces[place], shares[place], types, type_rooms);
        end if;
        for candidate in select * from lock_candidates_of(workspaces[place], shares[place], types, quotas) loop
            if type_rooms is not null then
                type_rooms[candidate.type_place] := type_rooms[candidate.type_place] - 1;
                if type_rooms[candidate.type_place] = 0 then
                    filled_by := coalesce(filled_by, workspaces[place]);
                end if;
            end if;
            pending_rows := array_append(pending_rows, candidate.pending_row);
            any_has_key := any_has_key or candidate.has_key;
            last_served := workspaces[place];
            bytes := bytes + candidate.input_bytes;
            if bytes >= most_bytes then
                return;
            end if;
        end loop;
    end loop;
end $$;

-- How many of a workspace's best `share` jobs are of each type.
create function count_best_by_type(workspace uuid, share bigint, types text[], type_rooms bigint[])
returns bigint[]
language plpgsql stable as $$
begin
    return array(
        with best as materialized (
            select wanted.type
            from unnest(types, type_rooms) wanted(type, room)
            cross join lateral (select * from queued_jobs(workspace, wanted.type) limit least(share, wanted.room)) job
            order by job.priority desc, job.job_id
            limit share
        )
        select (select count(*) from best where best.type = wanted.type) from unnest(types) wanted(type));
end $$;

-- A workspace's best jobs, up to its share and to each type's quota. `type_place` counts in `types`, from 1.
create function lock_candidates_of(workspace uuid, share bigint, types text[], quotas bigint[])
returns table (type_place bigint, pending_row tid, has_key boolean, input_bytes bigint)
language plpgsql as $$
#variable_conflict use_column
begin
    return query
    select wanted.place, best.pending_row, best.has_key, best.input_bytes
    from unnest(types, quotas) with ordinality wanted(type, quota, place)
    cross join lateral (
        select queued.*, job.input_bytes
        from queued_jobs(workspace, wanted.type) queued
        cross join lateral (
            select case when input_file_ids is null then size else octet_length(input::text) end
                + case when has_context then context_bytes(workspace, id, parent_id) else 0 end as input_bytes
            from jobs
            where id = queued.job_id and status = 'pending'
            for no key update skip locked
        ) job
        where queued.start_by is null or queued.start_by > statement_timestamp()
        limit least(share, wanted.quota)
    ) best
    order by best.priority desc, best.job_id
    limit share;
end $$;

-- The rows in pending_jobs at these places. As a statement of its own, it gives the planner no index to walk instead.
create function candidate_jobs(pending_rows tid[])
returns table (
    place bigint, pending_row tid, workspace_id uuid, type text, job_id uuid, concurrency_key text, rate_key text)
language plpgsql stable as $$
begin
    return query
    select candidate.place, candidate.pending_row, pending.workspace_id, pending.type, pending.job_id,
        pending.concurrency_key, pending.rate_key
    from unnest(pending_rows) with ordinality candidate(pending_row, place)
    join pending_jobs pending on pending.ctid = candidate.pending_row;
end $$;
