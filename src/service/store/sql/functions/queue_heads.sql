-- A queue is the jobs of one type and one workspace that await a worker. Its heads say where in the index runnable_jobs
-- to begin reading it. The rule is that each such job has a head of its priority, at or before its id.
--
-- Heads spare a claim two kinds of walk. While any transaction holds an old snapshot, PostgreSQL keeps the index
-- entries of all the jobs taken since, and a head lies beyond them. And the heads of a workspace that is at its cap can
-- be set aside, so that no claim visits it.
--
-- A head may lag behind, or lead to no job at all. Most submits and claims write none, and a claim tidies them now and
-- then. Nobody waits for a head.

-- Priorities beyond ±100 could be scores, each with one job. So those above share a head, and so do those below, and
-- such a head is always at the nil id.
create or replace function head_priority(priority int) returns int
language sql immutable
return case when priority > 100 then 2147483647 when priority < -100 then -101 else priority end;

create or replace function lowest_priority_of(head_priority int) returns int
language sql immutable
return case when head_priority < -100 then -2147483648 else least(head_priority, 101) end;

create or replace function head_id(priority int, job_id uuid) returns uuid
language sql immutable
return case when priority between -100 and 100 then job_id else nil_id() end;

-- For jobs that have just begun to await a worker. The lock keeps a head that covers them from being moved before they
-- are committed. If it is being moved already, they get one of their own.
create or replace function make_claimable(workspace uuid, of_type text, job_ids uuid[], priorities int[]) returns change
language plpgsql as $$
begin
    insert into queue_heads (workspace_id, type, priority, job_id)
    select workspace, of_type, first.priority, first.job_id
    from (
        select distinct on (1) head_priority(priority) as priority, head_id(priority, job_id) as job_id
        from unnest(priorities, job_ids) job(priority, job_id)
        order by 1, 2
    ) first
    where (
        select head.id from queue_heads head
        where (head.workspace_id, head.type, head.priority) = (workspace, of_type, first.priority)
            and head.job_id <= first.job_id
        order by head.job_id desc
        limit 1
        for key share skip locked
    ) is null;
    return signal(workspace, 'work:' || of_type);
end $$;

-- The jobs that a head covers, best first.
create or replace function jobs_behind(workspace uuid, of_type text, of_priority int, first_id uuid)
returns table (priority int, pending_row tid, job_id uuid, start_by timestamptz, has_key boolean)
language sql stable as $$
    select priority, ctid, job_id, start_by, concurrency_key is not null
    from pending_jobs
    where awaits = 'worker' and type = of_type and workspace_id = workspace
        and priority between lowest_priority_of(of_priority) and of_priority and job_id >= first_id
    order by priority desc, job_id
$$;

-- Best first, and only as far as the caller reads. An `order by` over the whole would make it read them all.
create or replace function queued_jobs(workspace uuid, of_type text)
returns table (priority int, pending_row tid, job_id uuid, start_by timestamptz, has_key boolean)
language sql stable as $$
    select job.*
    from (
        select distinct on (priority) priority, job_id from queue_heads
        where type = of_type and workspace_id = workspace and not is_set_aside
        order by priority desc, job_id
    ) head
    cross join jobs_behind(workspace, of_type, head.priority, head.job_id) job
$$;

-- Whether the workspace has a job of these types to run, and how many heads led nowhere before one was found.
create or replace function survey_queues(workspace uuid, types text[], out has_work boolean, out idle_heads int)
language plpgsql stable as $$
declare
    head record;
begin
    idle_heads := 0;
    for head in
        select queue.*
        from unnest(types) wanted(type)
        cross join lateral (
            select type, priority, job_id from queue_heads
            where type = wanted.type and workspace_id = workspace and not is_set_aside
            order by priority desc, job_id
        ) queue
    loop
        perform from jobs_behind(workspace, head.type, head.priority, head.job_id) limit 1;
        has_work := found;
        exit when has_work;
        idle_heads := idle_heads + 1;
    end loop;
    has_work := has_work is true;
end $$;

-- Moves each head up to its first job, or removes it if it has none. Then sets aside those of full workspaces.
create or replace function tidy_queues(workspaces uuid[], types text[]) returns void
language plpgsql as $$
declare
    locked tid[] := array(
        select head.ctid
        from (select distinct unnest(workspaces)) workspace(id)
        cross join unnest(types) wanted(type)
        cross join lateral (
            select ctid from queue_heads
            where type = wanted.type and workspace_id = workspace.id and not is_set_aside
            for update skip locked
        ) head);
begin
    -- A new statement, to see the jobs that were committed before the locks were taken.
    with head as materialized (
        select ctid as head_row, * from queue_heads where ctid = any (locked)
    ), kept as materialized (
        select head_row, workspace_id, head_id(lowest.priority, first.job_id) as job_id
        from (
            select distinct on (workspace_id, type, priority) * from head order by workspace_id, type, priority, job_id
        ) lowest
        cross join lateral (
            select job_id from jobs_behind(workspace_id, type, lowest.priority, lowest.job_id) limit 1
        ) first
    ), judged as materialized (
        select workspace_id, stays_full(workspace_id) as is_full, array_agg(head_row) as head_rows,
            array_agg(job_id) as job_ids
        from kept
        group by workspace_id
    ), removed as (
        delete from queue_heads where ctid = any (array(select head_row from head except select head_row from kept))
    )
    -- An update keeps a head's dead versions together on a page, where a claim passes them quickly.
    update queue_heads set job_id = moved.job_id, is_set_aside = is_full
    from judged, unnest(head_rows, job_ids) moved(head_row, job_id)
    where ctid = moved.head_row and (is_full or queue_heads.job_id <> moved.job_id);
end $$;

-- Call this after a change that may have given the workspace room.
create or replace function bring_back_heads(workspace uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update queue_heads set is_set_aside = false
    where ctid = any (array(
        select ctid from queue_heads where workspace_id = workspace and is_set_aside for no key update skip locked));
end $$;

-- The heads follow every change that Jobdock makes. This catches up with the others: a job that an older version's
-- function queued during an upgrade, and a cap that was raised in the settings or in psql.
create or replace function repair_queue_heads() returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    workspace uuid;
    changes change[];
begin
    for workspace in select distinct workspace_id from queue_heads where is_set_aside loop
        continue when free_slots_in(workspace) = 0;
        perform bring_back_heads(workspace);
        changes := array_append(changes, signal(workspace, 'slots'));
    end loop;

    return changes || array(
        select make_claimable(first.workspace_id, first.type, array[first.job_id], array[first.priority])
        from first_runnable_jobs() first
        where (
            select head.id from queue_heads head
            where (head.workspace_id, head.type) = (first.workspace_id, first.type)
                and head.priority = head_priority(first.priority) and head.job_id <= first.job_id
            order by head.job_id desc
            limit 1
        ) is null);
end $$;

-- The first job for each head that a queue should have, by hops along the index.
create or replace function first_runnable_jobs() returns setof pending_jobs
language plpgsql stable as $$
declare
    job pending_jobs;
    last pending_jobs;
begin
    last.type := '';
    last.workspace_id := nil_id();
    loop
        select * into job from pending_jobs
        where awaits = 'worker' and type = last.type and workspace_id = last.workspace_id
            and priority < lowest_priority_of(head_priority(last.priority))
        order by priority desc, job_id
        limit 1;
        if not found then
            select * into job from pending_jobs
            where awaits = 'worker' and (type, workspace_id) > (last.type, last.workspace_id)
            order by type, workspace_id, priority desc, job_id
            limit 1;
        end if;
        exit when not found;
        return next job;
        last := job;
    end loop;
end $$;
