-- When a parent ends, its descendants are cancelled, a generation in each round of related_jobs.sql.

create function parents_among(workspace uuid, job_ids uuid[]) returns uuid[]
language plpgsql stable as $$
begin
    return array(select id from unnest(job_ids) id where (context_of(workspace, id)).children > 0);
end $$;

-- Stops up to `most` children. A child that has settled has seen to its own.
create function stop_children(
    workspace uuid, parent_ids uuid[], most int, out done int, out leftovers uuid[], out changes change[])
language plpgsql as $$
declare
    locked_parents uuid[] := lock_free_families(workspace, parent_ids);
    link_rows tid[];
    child_ids uuid[];
    stopped uuid[];
begin
    select array_agg(link.link_row), array_agg(link.linked_id) into link_rows, child_ids
    from (
        select link.* from unnest(locked_parents) parent_id, children_to_stop(workspace, parent_id, most) link
        limit most
    ) link;

    select * into stopped, done from lock_some_families(workspace, child_ids, most);
    -- The link of a child that was revised is about to lead to the new job, which is the one to stop.
    stopped := array(select id from jobs where workspace_id = workspace and id = any (stopped) and revised_as is null);
    update job_links set stops_with_parent = false
    where belongs_to(workspace_id, workspace) and ctid = any (array(
        select link_row from unnest(link_rows, child_ids) link(link_row, id) where id = any (stopped)));

    done := case when cardinality(stopped) > 0 then done else 0 end;
    changes := stop_families(workspace, stopped, reason => 'A job above this one has ended.');
    leftovers := array(
        select id from unnest(parent_ids) id where exists (select from children_to_stop(workspace, id, 1)));
end $$;

create function children_to_stop(workspace uuid, parent uuid, most int)
returns table (link_row tid, linked_id uuid)
language plpgsql stable as $$
begin
    return query
    select link.ctid, link.linked_id
    from job_links link
    where link.workspace_id = workspace and link.job_id = parent
        and link.stops_with_parent and link.settled_order is null
    limit most;
end $$;

-- For children whose parent's timeout has passed. One that was revised leaves the new job for the next round.
create function stop_late_children(
    workspace uuid, child_ids uuid[], most int, out done int, out leftovers uuid[], out changes change[])
language plpgsql as $$
declare
    locked uuid[];
begin
    select * into locked, done from lock_some_families(workspace, child_ids, most);
    changes := stop_families(workspace, locked, reason => 'Its parent''s timeout has passed.');
    leftovers := array(
        select coalesce(revised_as, id) from jobs
        where workspace_id = workspace and id = any (child_ids) and (id <> all (locked) or revised_as is not null));
end $$;

-- For a parent that goes on without this child.
create function cancel_child(workspace uuid, parent uuid, step text) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    child_id uuid := (child_link(workspace, parent, step)).linked_id;
    revision_id uuid;
begin
    -- The link of a child that was revised may not lead to the new job yet.
    loop
        perform lock_families(workspace, array[child_id]);
        revision_id := (select revised_as from jobs where (id, workspace_id) = (child_id, workspace));
        exit when revision_id is null;
        child_id := revision_id;
    end loop;
    return stop_families(workspace, array[child_id], reason => 'Its parent no longer waits for it.');
end $$;

-- Cancels these children with their items and release jobs. It spares what has committed, but not what that started.
create function stop_families(workspace uuid, root_ids uuid[], reason text) returns change[]
language plpgsql as $$
declare
    members uuid[] := array(select unnest(family_of(workspace, root)) from unnest(root_ids) root);
    stoppable uuid[] := array(
        select id from jobs job
        where workspace_id = workspace and id = any (members) and is_open(status) and cancel_requested_at is null
            and not (
                select committed from jobs where workspace_id = workspace and id = coalesce(job.source_id, job.id)));
begin
    perform append_log(workspace, array(
        select log_line(job_id => id, kind => 'cancel', actor => 'jobdock', message => reason)
        from unnest(stoppable) id));
    return request_cancel(workspace, stoppable, actor => 'jobdock')
        || defer_for_jobs(workspace, parents_among(workspace, members), 'stop_children');
end $$;
