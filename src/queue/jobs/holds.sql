-- The tests for a hold.

-- A job is held from its creation until it is released, and any other decision holds it for good. A job that needs
-- approval meets its gate before it has any output, so it is never held.
create function is_held(release_id uuid, release_status text, requires_approval boolean) returns boolean
language sql immutable
return release_id is not null and release_status <> 'released' and not requires_approval;

-- Whether a hold on this parent, or on a job above it, covers the input and output of its children. They made its
-- result, so they stay held behind an edit. They also do if the parent has expired without letting them go.
create function holds_its_children(workspace uuid, parent uuid) returns boolean
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    is_holding boolean := false;
begin
    while parent is not null and not is_holding loop
        select hold_parent_id,
            is_held(release_id, release_status, requires_approval) or (original is not null and not requires_approval)
        into parent, is_holding
        from jobs
        where workspace_id = workspace and id = parent;
    end loop;
    return is_holding is not false;
end $$;

-- The same for a job's `hold_parent_id`. Most jobs have none, and cost no call.
create function is_held_from_above(workspace uuid, hold_parent_id uuid) returns boolean
language sql stable
return hold_parent_id is not null and holds_its_children(workspace, hold_parent_id);

-- Call this before jobs are deleted, since a detached child can outlast its parent.
create function let_children_go(workspace uuid, parent_ids uuid[]) returns void
language plpgsql as $$
declare
    parent record;
begin
    for parent in
        select workspace_id, id from jobs where workspace_id = workspace and id = any (parent_ids) and has_context
    loop
        continue when not exists (
            select from job_links link
            where (workspace_id, job_id) = (parent.workspace_id, parent.id)
                and (
                    select hold_parent_id from jobs
                    where workspace_id = workspace and id = link.linked_id) = parent.id);
        continue when holds_its_children(workspace, parent.id);
        perform move_holds(parent.workspace_id, parent.id, from_parent => parent.id, to_parent => null);
    end loop;
end $$;

-- For the jobs that `linker` has links to, with their items and their retries. One that is locked stays as it is.
create function move_holds(workspace uuid, linker uuid, from_parent uuid, to_parent uuid) returns void
language plpgsql as $$
declare
    job_ids uuid[] := array(select linked_id from job_links where (workspace_id, job_id) = (workspace, linker));
begin
    while cardinality(job_ids) > 0 loop
        with moved as (
            update jobs set hold_parent_id = to_parent
            where workspace_id = workspace
                and id = any (array(
                    select unnest(family_of(workspace, root))
                    from roots_of(lock_free_families(workspace, job_ids))))
                and hold_parent_id = from_parent
            returning retried_as
        )
        select array_agg(retried_as) filter (where retried_as is not null) into job_ids from moved;
    end loop;
end $$;
