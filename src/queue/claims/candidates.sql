-- Locking the jobs that a claim is to start. It skips those that another transaction has locked.

-- A workspace's best jobs, until the share, a type's slots or `most_bytes` of input are used up. It answers where their
-- rows in pending_jobs and in jobs are, which saves looking each up again.
create function lock_candidates(
    workspace uuid, types open_types, share int, most_bytes bigint,
    out pending_rows tid[], out job_rows tid[], out bytes bigint, out any_has_key boolean)
language plpgsql as $$
declare
    quotas bigint[] := types.free_slots;
    sizes bigint[];
begin
    -- With several types it looks first which has the best jobs, so as to lock no more than it takes.
    if cardinality(types.names) > 1 then
        quotas := count_best_by_type(workspace, types, share);
    end if;
    loop
        select array_agg(pending_row), array_agg(job_row), array_agg(input_bytes), sum(input_bytes), bool_or(has_key)
        into pending_rows, job_rows, sizes, bytes, any_has_key
        from lock_best_jobs(workspace, types.names, quotas, share);
        -- Unless some of those were locked, and jobs of the other types can take their place.
        exit when quotas is not distinct from types.free_slots
            or coalesce(cardinality(pending_rows), 0) >= total_of(quotas);
        quotas := types.free_slots;
    end loop;

    if bytes > most_bytes then
        select pending_rows[:count(*)], job_rows[:count(*)], sum(size) into pending_rows, job_rows, bytes
        from (select size, sum(size) over (rows unbounded preceding) - size as before from unnest(sizes) size) job
        where before < most_bytes;
    end if;
end $$;

-- How many of a workspace's best `share` jobs are of each type.
create function count_best_by_type(workspace uuid, types open_types, share int) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        with best as materialized (
            select wanted.type
            from unnest(types.names, types.free_slots) wanted(type, room)
            cross join lateral (select * from queued_jobs(workspace, wanted.type) limit least(share, wanted.room)) job
            order by job.priority desc, job.job_id
            limit share
        )
        select (select count(*) from best where best.type = wanted.type) from unnest(types.names) wanted(type));
end $$;

-- Up to the share, and to the quota that goes with each type.
create function lock_best_jobs(workspace uuid, types text[], quotas bigint[], share int)
returns table (pending_row tid, job_row tid, has_key boolean, input_bytes bigint)
language sql stable as $$
    select best.pending_row, best.job_row, best.has_key, best.input_bytes
    from unnest(types, quotas) wanted(type, quota)
    cross join lateral (
        select queued.*, job.*
        from queued_jobs(workspace, wanted.type) queued
        cross join lateral (
            select ctid as job_row,
                case when input_file_ids is null then size else octet_length(input::text) end
                    + case when has_context then context_bytes(workspace, id, parent_id) else 0 end as input_bytes
            from jobs
            where workspace_id = workspace and id = queued.job_id and status = 'pending'
            for no key update skip locked
        ) job
        where queued.start_by is null or queued.start_by > statement_timestamp()
        limit least(share, wanted.quota)
    ) best
    order by best.priority desc, best.job_id
    limit share
$$;

-- The rows in pending_jobs at these places. As a statement of its own, it gives the planner no index to walk instead.
create function candidate_jobs(workspace uuid, pending_rows tid[])
returns table (place bigint, pending_row tid, type text, job_id uuid, concurrency_key text, rate_key text)
language plpgsql stable as $$
begin
    return query
    select candidate.place, candidate.pending_row, pending.type, pending.job_id,
        pending.concurrency_key, pending.rate_key
    from unnest(pending_rows) with ordinality candidate(pending_row, place)
    join pending_jobs pending on pending.ctid = candidate.pending_row and belongs_to(pending.workspace_id, workspace);
end $$;
