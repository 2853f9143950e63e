-- A link leads from a job to one of its dependencies or children. The waiter is told once that the other has settled,
-- and counts down under its own lock. So two that settle together cannot miss each other, and each costs the same
-- however many others there are.

-- `waiter_ids` goes with `linked_ids`, pair by pair. The waiters' families are locked. A pair whose linked job has not
-- settled is left as it is.
create function note_settled(workspace uuid, waiter_ids uuid[], linked_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    told uuid[];
    first_failures uuid[];
    changes change[];
begin
    with outcome as materialized (
        select job.id, watched.waiters, has_succeeded(job) as succeeded, outcome_size(job) as bytes,
            settling_time(job) as settled_at
        from (
            select linked_id, array_agg(distinct waiter_id) as waiters
            from unnest(waiter_ids, linked_ids) pair(waiter_id, linked_id)
            group by linked_id
        ) watched
        join jobs job on job.id === watched.linked_id and belongs_to(job.workspace_id, workspace)
        where job.revised_as is null and is_settled(job)
    ), news as materialized (
        select waiter_id, count_down(
            workspace, waiter_id,
            linked_ids => array_agg(id order by settled_at, id),
            successes => array_agg(succeeded order by settled_at, id),
            sizes => array_agg(bytes order by settled_at, id),
            times => array_agg(settled_at order by settled_at, id)
        ) as first_failure
        from outcome, unnest(outcome.waiters) waiter_id
        group by waiter_id
    )
    select array_agg(waiter_id), array_agg(first_failure) into told, first_failures from news;

    changes := cancel_dependents(workspace, told, first_failures);
    return changes || review_waits(workspace, told);
end $$;

-- Writes these outcomes into the waiter's links, in the order given. Answers the first dependency that did not succeed.
create function count_down(
    workspace uuid, waiter uuid, linked_ids uuid[], successes boolean[], sizes bigint[], times timestamptz[],
    out first_failure uuid)
language plpgsql as $$
declare
    context job_contexts;
    link job_links;
    arrived int := 0;
begin
    select * into context from job_contexts where (workspace_id, job_id) = (workspace, waiter);
    if context.has_timeouts then
        perform apply_deadlines(workspace, waiter, linked_ids, times);
        context := context_of(workspace, waiter);
    end if;
    for index in 1 .. cardinality(linked_ids) loop
        -- Usually one link, but `after` can name a job twice.
        for link in
            update job_links
            set settled_order = context.settled_links + 1, succeeded = successes[index], outcome_bytes = sizes[index]
            where (workspace_id, job_id, linked_id) = (workspace, waiter, linked_ids[index]) and settled_order is null
            returning *
        loop
            context.settled_links := context.settled_links + 1;
            context.outcome_bytes := context.outcome_bytes + link.outcome_bytes;
            if link.awaited_in = context.suspensions then
                arrived := arrived + 1;
            end if;
            if link.role = 'dependency' and not link.succeeded then
                first_failure := coalesce(first_failure, link.linked_id);
            end if;
        end loop;
    end loop;

    update job_contexts set
        settled_links = context.settled_links,
        outcome_bytes = context.outcome_bytes,
        awaited = awaited - arrived,
        awaited_links = awaited_links - arrived
    where (workspace_id, job_id) = (workspace, waiter);
end $$;

-- When a reviewer has asked for changes, whoever waited for the old job waits for the new one.
create function follow_revisions(workspace uuid, waiter_ids uuid[], linked_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    outdated record;
    revisions uuid[];
begin
    for outdated in
        select waiter_id, old_id, (select revised_as from jobs where workspace_id = workspace and id = old_id) as new_id
        from unnest(waiter_ids, linked_ids) pair(waiter_id, old_id)
    loop
        continue when outdated.new_id is null;
        with redirected as (
            update job_links set linked_id = outdated.new_id
            where (workspace_id, job_id, linked_id) = (workspace, outdated.waiter_id, outdated.old_id)
                and settled_order is null
            returning place, role
        )
        insert into job_links (workspace_id, job_id, linked_id, place, role, settled_order)
        select workspace, outdated.waiter_id, outdated.old_id, place, 'former_child', 0
        from redirected
        where role = 'child';
        revisions := revisions || outdated.new_id;
    end loop;
    return defer_for_jobs(workspace, revisions, 'tell_waiters');
end $$;
