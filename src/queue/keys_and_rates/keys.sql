-- Concurrency keys. A job holds its key from its first start until it ends. waitlists.sql says how jobs wait for one.

-- As many of the best jobs on the waitlist as the key has room for.
create function front_of_key_waitlist(workspace uuid, of_type text, of_key text, most_running int)
returns table (job_id uuid, awaits text)
language sql stable as $$
    select job_id, awaits
    from pending_jobs
    where (workspace_id, type, concurrency_key) = (workspace, of_type, of_key) and awaits in ('key', 'rate', 'worker')
    order by priority desc, job_id
    limit greatest(0, most_running - (
        select count(*) from key_holders where (workspace_id, type, key) = (workspace, of_type, of_key)))
$$;

create function let_through_keys(workspace uuid, job_type job_types, keys text[]) returns change[]
language plpgsql as $$
declare
    front record;
    freed record;
begin
    select array_agg(job.job_id) as ids, array_agg(key) as keys into front
    from unnest(keys) key
    cross join front_of_key_waitlist(workspace, job_type.name, key, job_type.max_running_per_key) job
    where job.awaits = 'key';
    if front.ids is null then
        return null;
    end if;
    freed := let_through(workspace, job_type.name, 'key', front.ids, front.keys);
    return freed.changes || queue_for_workers(workspace, job_type.name, freed.job_ids, freed.priorities);
end $$;

-- For jobs that have just begun to await their key.
create function join_key_waitlists(workspace uuid, of_type text, job_ids uuid[]) returns change[]
language plpgsql as $$
begin
    return advance_waitlists(
        workspace, of_type, 'key', array(
            select concurrency_key from jobs where workspace_id = workspace and id = any (job_ids)));
end $$;

create function hold_back_for_keys(workspace uuid, pending_rows tid[], out free_rows tid[], out changes change[])
language plpgsql as $$
declare
    held_rows tid[];
    alike record;
begin
    with waitlist as (
        select type, concurrency_key, array_agg(pending_row) as candidate_rows, array_agg(job_id) as candidate_ids
        from candidate_jobs(workspace, pending_rows)
        where concurrency_key is not null
        group by type, concurrency_key
    ), judged as materialized (
        select candidate_rows, candidate_ids, array(
            select job_id from front_of_key_waitlist(workspace, type, concurrency_key, max_running_per_key)
        ) as front
        from waitlist
        join job_types on name = type
    )
    select array_agg(candidate.pending_row) into held_rows
    from judged, unnest(candidate_rows, candidate_ids) candidate(pending_row, job_id)
    where candidate.job_id <> all (front);

    free_rows := pending_rows;
    if held_rows is null then
        return;
    end if;
    free_rows := array(select candidate from unnest(pending_rows) candidate where candidate <> all (held_rows));
    for alike in
        with held as (
            update pending_jobs set awaits = 'key' where ctid = any (held_rows) and belongs_to(workspace_id, workspace)
            returning type, concurrency_key, rate_key
        )
        select type, array_agg(concurrency_key) as keys,
            array_agg(rate_key) filter (where rate_key is not null) as rate_keys
        from held
        group by type
    loop
        changes := changes || advance_waitlists(workspace, alike.type, 'key', alike.keys)
            || advance_waitlists(workspace, alike.type, 'rate', alike.rate_keys);
    end loop;
end $$;

-- For jobs that are about to start.
create function take_keys(workspace uuid, pending_rows tid[]) returns void
language plpgsql as $$
begin
    insert into key_holders (workspace_id, type, key, job_id)
    select workspace, type, concurrency_key, job_id from candidate_jobs(workspace, pending_rows)
    where concurrency_key is not null;
end $$;

-- Passes the keys of ended jobs to the next jobs on their waitlists.
create function free_keys(workspace uuid, ended ended_group) returns change[]
language plpgsql as $$
begin
    with job as materialized (
        select workspace as workspace_id, ended.type, *
        from unnest(ended.job_ids, ended.concurrency_keys) job(id, key)
    )
    delete from key_holders holder using job
    where holder.workspace_id === job.workspace_id
        and (holder.type, holder.key, holder.job_id) = (job.type, job.key, job.id);
    return advance_waitlists(workspace, ended.type, 'key', ended.concurrency_keys);
end $$;

-- A child could never get a key that a job above it holds while it waits for that child.
create function require_keys_free_of_ancestors(parent jobs, requests requested_job[]) returns void
language plpgsql as $$
declare
    ancestor jobs := parent;
begin
    while ancestor.id is not null loop
        if ancestor.concurrency_key is not null and exists (
            select from unnest(requests)
            where type = ancestor.type and options ->> 'concurrencyKey' = ancestor.concurrency_key
        ) then
            perform refuse('invalid_request', format(
                'A child cannot be a %s job with the concurrencyKey %s, because job %s above it holds that key.',
                ancestor.type, to_json(ancestor.concurrency_key), ancestor.id));
        end if;
        select * into ancestor from jobs
        where workspace_id = parent.workspace_id and id = spawner_of(parent.workspace_id, ancestor.id);
    end loop;
end $$;
