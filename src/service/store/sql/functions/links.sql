-- A link leads from a job to one of its dependencies or children. The waiter is told once that the other has settled,
-- and counts down under its own lock. So two that settle together cannot miss each other, and each costs the same
-- however many others there are.

-- `waiter_ids` goes with `linked_ids`, pair by pair. The waiters' families are locked. A pair whose linked job has not
-- settled is left as it is.
create or replace function note_settled(workspace uuid, waiter_ids uuid[], linked_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    told uuid[];
    first_failures uuid[];
    changes change[];
begin
    with noted as (
        select * from settle_links(workspace, waiter_ids, linked_ids)
    ), news as (
        select job_id, count(*) as links, sum(outcome_bytes) as bytes, array_agg(awaited_in) as awaited_in,
            (array_agg(linked_id order by settled_order) filter (where role = 'dependency' and not succeeded))[1]
                as first_failure
        from noted
        group by job_id
    ), counted as (
        update job_contexts context set
            settled_links = settled_links + news.links,
            outcome_bytes = outcome_bytes + news.bytes,
            awaited = awaited - cardinality(array_positions(news.awaited_in, suspensions)),
            awaited_links = awaited_links - cardinality(array_positions(news.awaited_in, suspensions))
        from news
        where context.workspace_id = workspace and context.job_id === news.job_id
        returning news.job_id, news.first_failure
    )
    select array_agg(job_id), array_agg(first_failure) into told, first_failures from counted;

    changes := cancel_dependents(told, first_failures);
    return changes || review_waits(told);
end $$;

-- Writes each outcome into its link, and numbers a waiter's links in the order in which they settled.
create or replace function settle_links(workspace uuid, waiter_ids uuid[], linked_ids uuid[]) returns setof job_links
language plpgsql as $$
begin
    return query
    with outcome as materialized (
        select job.id, watched.waiters, has_succeeded(job) as succeeded, outcome_size(job) as bytes,
            greatest(job.ended_at, job.decided_at) as settled_at
        from (
            select linked_id, array_agg(distinct waiter_id) as waiters
            from unnest(waiter_ids, linked_ids) pair(waiter_id, linked_id)
            group by linked_id
        ) watched
        join jobs job on job.id === watched.linked_id and job.workspace_id = workspace
        where job.revised_as is null and is_settled(job)
    ), numbered as materialized (
        select link.link_row, outcome.succeeded, outcome.bytes,
            context.settled_links
                + row_number() over (partition by link.job_id order by outcome.settled_at, link.place) as settled_order
        from outcome
        cross join unnest(outcome.waiters) waiter_id
        cross join open_links(workspace, waiter_id, outcome.id) link
        join job_contexts context on context.workspace_id = workspace and context.job_id === link.job_id
    )
    update job_links link
    set settled_order = numbered.settled_order, succeeded = numbered.succeeded, outcome_bytes = numbered.bytes
    from numbered
    where link.ctid = numbered.link_row
    returning link.*;
end $$;

-- Usually one, but `after` can name a job twice. As a function, it is looked up for each pair, by both of its ids.
create or replace function open_links(workspace uuid, waiter uuid, linked uuid)
returns table (link_row tid, job_id uuid, place int, role text)
language plpgsql stable as $$
begin
    return query
    select link.ctid, link.job_id, link.place, link.role
    from job_links link
    where (link.workspace_id, link.job_id, link.linked_id) = (workspace, waiter, linked) and link.settled_order is null;
end $$;

-- When a reviewer has asked for changes, whoever waited for the old job waits for the new one.
create or replace function follow_revisions(workspace uuid, waiter_ids uuid[], linked_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    revisions uuid[];
begin
    with outdated as materialized (
        select link.*, old.id as old_id, old.revised_as
        from (select distinct * from unnest(waiter_ids, linked_ids)) pair(waiter_id, linked_id)
        join jobs old on old.id === pair.linked_id and old.revised_as is not null
        cross join open_links(workspace, pair.waiter_id, old.id) link
    ), redirected as (
        update job_links link set linked_id = outdated.revised_as
        from outdated
        where link.ctid = outdated.link_row
        returning outdated.*
    ), remembered as (
        insert into job_links (workspace_id, job_id, linked_id, place, role, settled_order)
        select workspace, job_id, old_id, place, 'former_child', 0 from redirected where role = 'child'
    )
    select array_agg(distinct revised_as) into revisions from redirected;
    return queue_follow_ups(workspace, revisions, 'tell_waiters');
end $$;
