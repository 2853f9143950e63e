-- What a job's ending means for other families. To do that in the ending's own transaction would take locks out of
-- order, and could take without end. So the ending defers it, and a background task does the rest.
--
-- That task never waits for a family. Whatever it cannot lock, or has no room for, it defers again for the next round.

-- A job can settle when it ends, and also when its release job or an item's release job does.
create function defer_for_related_jobs(workspace uuid, ended ended_group) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    if ended.is_followed then
        changes := defer_for_jobs(workspace, ended.job_ids, 'tell_waiters')
            || defer_for_jobs(workspace, parents_among(workspace, ended.job_ids), 'stop_children');
    end if;
    if ended.kind = 'release' then
        changes := changes || defer_for_jobs(workspace, followed_sources(workspace, ended.job_ids), 'tell_waiters');
    end if;
    return changes;
end $$;

-- The sources of these release jobs, and their batches.
create function followed_sources(workspace uuid, release_ids uuid[]) returns uuid[]
language plpgsql stable as $$
declare
    candidates uuid[] := array(
        select source_id from jobs
        where workspace_id = workspace and id = any (release_ids)
        union
        select root from roots_of(release_ids));
begin
    return array(select id from jobs where workspace_id = workspace and id = any (candidates) and is_followed);
end $$;

-- One round, in which the workspaces take turns, beginning after `last_served`, until about `most` jobs have been seen
-- to. Its `state` is done, may_remain, or stuck if it got nowhere because others hold the locks that it needs.
create function update_related_jobs(inout last_served uuid, most int, out state text, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    began_after uuid := last_served;
    turn record;
    done int := 0;
    has_leftovers boolean := false;
begin
    while done < most loop
        last_served := (
            select workspace_id from deferred_work
            where key is null and workspace_id > coalesce(last_served, nil_id())
            order by workspace_id
            limit 1);
        exit when last_served is null;
        turn := update_related_jobs_in(last_served, most - done);
        changes := changes || turn.changes;
        done := done + turn.done;
        has_leftovers := has_leftovers or turn.has_leftovers;
    end loop;
    -- A round that saw every workspace and left nothing is done. Whatever it caused sends a signal of its own.
    state := case
        when has_leftovers and done = 0 then 'stuck'
        when has_leftovers or done >= most or began_after is not null then 'may_remain'
        else 'done'
    end;
end $$;

create function update_related_jobs_in(
    workspace uuid, most int, out done int, out has_leftovers boolean, out changes change[])
language plpgsql as $$
declare
    alike record;
    round record;
begin
    done := 0;
    has_leftovers := false;
    for alike in
        -- The oldest of each task, so that a backlog of one holds up no other.
        select task, array_agg(distinct job_id) as job_ids, array_agg(work_row) as work_rows
        from unnest('{tell_waiters, stop_children, stop_child}'::text[]) wanted(task)
        cross join lateral (
            select ctid as work_row, job_id from deferred_work work
            where key is null and workspace_id = workspace and work.task = wanted.task
            order by due_at
            limit most
            for update skip locked
        ) oldest
        group by task
    loop
        delete from deferred_work where ctid = any (alike.work_rows) and belongs_to(workspace_id, workspace);
        if alike.task = 'tell_waiters' then
            round := tell_waiters(workspace, alike.job_ids, most);
        elsif alike.task = 'stop_children' then
            round := stop_children(workspace, alike.job_ids, most);
        else
            round := stop_late_children(workspace, alike.job_ids, most);
        end if;
        perform defer_for_jobs(workspace, round.leftovers, alike.task);
        changes := changes || round.changes;
        done := done + round.done + cardinality(alike.job_ids) - cardinality(round.leftovers);
        has_leftovers := has_leftovers or cardinality(round.leftovers) > 0 or cardinality(alike.work_rows) = most;
    end loop;
end $$;

-- Locks the free families of the first of these jobs, up to about `most` jobs in all. A batch counts as its items.
create function lock_some_families(workspace uuid, job_ids uuid[], most int, out locked uuid[], out weight int)
language plpgsql as $$
begin
    select coalesce(array_agg(id), '{}'), coalesce(sum(members), 0) into locked, weight
    from (
        select id, members, sum(members) over (order by id) - members as before
        from jobs
        cross join lateral (select case when kind = 'batch' then total_items else 1 end) family(members)
        where workspace_id = workspace and id = any ((select lock_free_families(workspace, job_ids))::uuid[])
    ) job
    where before < most;
end $$;

-- Tells up to `most` waiters of those of the jobs that have settled, and makes sure to hear of the others.
create function tell_waiters(
    workspace uuid, job_ids uuid[], most int, out done int, out leftovers uuid[], out changes change[])
language plpgsql as $$
declare
    busy uuid[] := start_following(workspace, job_ids);
    settled uuid[] := array(
        select id from jobs job where workspace_id = workspace and id = any (job_ids) and is_settled(job));
    waiter_ids uuid[];
    linked_ids uuid[];
    locked uuid[];
begin
    select array_agg(waiter_id), array_agg(linked_id) into waiter_ids, linked_ids
    from (
        select waiter_id, linked_id
        from unnest(settled) linked_id, untold_waiters(workspace, linked_id, most) waiter_id
        limit most
    ) pair;

    select * into locked, done from lock_some_families(workspace, waiter_ids, most);
    select array_agg(waiter_id), array_agg(linked_id), greatest(done, count(*)) into waiter_ids, linked_ids, done
    from unnest(waiter_ids, linked_ids) pair(waiter_id, linked_id)
    where waiter_id = any (locked);

    changes := follow_revisions(workspace, waiter_ids, linked_ids);
    changes := changes || note_settled(workspace, waiter_ids, linked_ids);
    leftovers := array(
        select id from unnest(settled) id where exists (select from untold_waiters(workspace, id, 1))
        union
        select unnest(busy));
end $$;

create function untold_waiters(workspace uuid, linked uuid, most int) returns setof uuid
language plpgsql stable as $$
begin
    return query
    select job_id from job_links
    where workspace_id = workspace and linked_id = linked and settled_order is null
    order by settled_order, job_id
    limit most;
end $$;

-- Marks jobs under their lock, so that each has either settled before, or defers `tell_waiters` when it does. Answers
-- those that it could not lock.
create function start_following(workspace uuid, job_ids uuid[]) returns uuid[]
language plpgsql as $$
declare
    unmarked uuid[] := array(
        select id from jobs job
        where workspace_id = workspace and id = any (job_ids) and not is_followed and not is_settled(job));
    locked uuid[];
begin
    if cardinality(unmarked) = 0 then
        return null;
    end if;
    locked := lock_free_families(workspace, unmarked);
    update jobs set is_followed = true where workspace_id = workspace and id = any (locked);
    return array(select unnest(unmarked) except select unnest(locked));
end $$;
