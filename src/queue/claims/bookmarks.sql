-- A queue is the jobs of one type and one workspace that await a worker. Its bookmarks say where in the index
-- runnable_jobs to begin reading it. The rule is that each such job has a bookmark of its priority, at or before its
-- id.
--
-- Bookmarks spare a claim two kinds of walk. While any transaction holds an old snapshot, PostgreSQL keeps the index
-- entries of all the jobs taken since, and a bookmark lies beyond them. And the bookmarks of a workspace that is at its
-- cap can be set aside, so that no claim visits it.
--
-- A bookmark may lag behind, or lead to no job at all. Most submits and claims write none, and a claim tidies them now
-- and then. Nobody waits for a bookmark.

-- Priorities beyond ±100 could be scores, each with one job. So those above share a bookmark, and so do those below,
-- and such a bookmark is always at the nil id.
create function bookmark_priority(priority int) returns int
language sql immutable
return case when priority > 100 then 2147483647 when priority < -100 then -101 else priority end;

create function lowest_priority_of(bookmark_priority int) returns int
language sql immutable
return case when bookmark_priority < -100 then -2147483648 else least(bookmark_priority, 101) end;

create function bookmark_id(priority int, job_id uuid) returns uuid
language sql immutable
return case when priority between -100 and 100 then job_id else nil_id() end;

-- For jobs that have just begun to await a worker. The lock keeps a bookmark that covers them from being moved before
-- they are committed. If it is being moved already, they get one of their own.
create function make_claimable(workspace uuid, of_type text, job_ids uuid[], priorities int[]) returns change
language plpgsql as $$
begin
    insert into queue_bookmarks (workspace_id, type, priority, job_id)
    select workspace, of_type, first.priority, first.job_id
    from (
        select distinct on (1) bookmark_priority(priority) as priority, bookmark_id(priority, job_id) as job_id
        from unnest(priorities, job_ids) job(priority, job_id)
        order by 1, 2
    ) first
    where (
        select bookmark.id from queue_bookmarks bookmark
        where (bookmark.workspace_id, bookmark.type, bookmark.priority) = (workspace, of_type, first.priority)
            and bookmark.job_id <= first.job_id
        order by bookmark.job_id desc
        limit 1
        for key share skip locked
    ) is null;
    return signal(workspace, 'work:' || of_type);
end $$;

-- The jobs that a bookmark covers, best first.
create function jobs_behind(workspace uuid, of_type text, of_priority int, first_id uuid)
returns table (priority int, pending_row tid, job_id uuid, start_by timestamptz, has_key boolean)
language sql stable as $$
    select priority, ctid, job_id, start_by, concurrency_key is not null
    from pending_jobs
    where awaits = 'worker' and type = of_type and workspace_id = workspace
        and priority between lowest_priority_of(of_priority) and of_priority and job_id >= first_id
    order by priority desc, job_id
$$;

-- Best first, and only as far as the caller reads. An `order by` over the whole would make it read them all.
create function queued_jobs(workspace uuid, of_type text)
returns table (priority int, pending_row tid, job_id uuid, start_by timestamptz, has_key boolean)
language sql stable as $$
    select job.*
    from (
        select distinct on (priority) priority, job_id from queue_bookmarks
        where type = of_type and workspace_id = workspace and not is_set_aside
        order by priority desc, job_id
    ) bookmark
    cross join jobs_behind(workspace, of_type, bookmark.priority, bookmark.job_id) job
$$;

-- Whether the workspace has a job of these types to run, and how many bookmarks led nowhere before one was found.
create function survey_queues(workspace uuid, types text[], out has_work boolean, out idle_bookmarks int)
language plpgsql stable as $$
declare
    bookmark record;
begin
    idle_bookmarks := 0;
    for bookmark in
        select queue.*
        from unnest(types) wanted(type)
        cross join lateral (
            select type, priority, job_id from queue_bookmarks
            where type = wanted.type and workspace_id = workspace and not is_set_aside
            order by priority desc, job_id
        ) queue
    loop
        perform from jobs_behind(workspace, bookmark.type, bookmark.priority, bookmark.job_id) limit 1;
        has_work := found;
        exit when has_work;
        idle_bookmarks := idle_bookmarks + 1;
    end loop;
    has_work := has_work is true;
end $$;

-- Moves each bookmark up to its first job, or removes it if it has none. Those of a full workspace are set aside.
create function tidy_queues(workspace uuid, types text[]) returns void
language plpgsql as $$
declare
    locked tid[] := array(
        select ctid from queue_bookmarks
        where workspace_id = workspace and array_position(types, type) > 0 and not is_set_aside
        for update skip locked);
    is_full boolean := stays_full(workspace);
begin
    -- A new statement, to see the jobs that were committed before the locks were taken.
    with kept as materialized (
        select lowest.ctid as bookmark_row, bookmark_id(lowest.priority, first.job_id) as job_id
        from (
            select distinct on (type, priority) ctid, * from queue_bookmarks
            where ctid = any (locked) and belongs_to(workspace_id, workspace)
            order by type, priority, job_id
        ) lowest
        cross join lateral (
            select job_id from jobs_behind(workspace, type, lowest.priority, lowest.job_id) limit 1
        ) first
    ), removed as (
        delete from queue_bookmarks
        where ctid = any (array(select unnest(locked) except select bookmark_row from kept))
            and belongs_to(workspace_id, workspace)
    )
    -- An update keeps a bookmark's dead versions together on a page, where a claim passes them quickly.
    update queue_bookmarks bookmark set job_id = kept.job_id, is_set_aside = is_full
    from kept
    where bookmark.ctid = kept.bookmark_row and belongs_to(bookmark.workspace_id, workspace)
        and (is_full or bookmark.job_id <> kept.job_id);
end $$;

-- Call this after a change that may have given the workspace room.
create function bring_back_bookmarks(workspace uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update queue_bookmarks set is_set_aside = false
    where belongs_to(workspace_id, workspace) and ctid = any (array(
        select ctid from queue_bookmarks where workspace_id = workspace and is_set_aside
        for no key update skip locked));
end $$;

-- A cap can be raised where no function hears of it: in the server's settings, or in psql.
create function notice_raised_caps() returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    workspace uuid;
    changes change[];
begin
    for workspace in select distinct workspace_id from queue_bookmarks where is_set_aside loop
        continue when free_slots_in(workspace) = 0;
        perform bring_back_bookmarks(workspace);
        changes := array_append(changes, signal(workspace, 'slots'));
    end loop;
    return changes;
end $$;
