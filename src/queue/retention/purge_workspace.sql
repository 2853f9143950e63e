-- Removing a deleted workspace, a step at a time. Its files, deliveries and audit log expire at once.
-- A feature removes its own rows, and the files that they keep hold the workspace back until it has.

create function purge_workspace(most int, out done int, out changes change[])
language plpgsql as $$
declare
    workspace uuid;
    doomed uuid[];
begin
    done := 0;
    -- Skips a workspace that a submit begun before the delete still holds.
    select id into workspace from workspaces
    where deleted_at is not null
    order by random()
    limit 1
    for update skip locked;
    if not found then
        return;
    end if;

    done := delete_schedules(workspace, array(select name from schedules where workspace_id = workspace limit most));
    if done > 0 then
        return;
    end if;

    doomed := lock_some_families_of(workspace, most);
    if doomed is not null then
        changes := delete_jobs(doomed);
        done := cardinality(doomed);
    elsif not exists (select from files where workspace_id = workspace and job_id is null)
        and not exists (select from deliveries where workspace_id = workspace)
        and not exists (select from audit_log where workspace_id = workspace)
        and not exists (select from bulk_events where workspace_id = workspace)
    then
        perform forget_workspace(workspace);
        done := 1;
    end if;
end $$;

-- Answers the members of whole families, about `most` in all, or null if the workspace has no jobs.
create function lock_some_families_of(workspace uuid, most int) returns uuid[]
language plpgsql as $$
declare
    sample uuid[] := array(
        (select job_id from running_jobs where workspace_id = workspace limit most)
        union all (select job_id from pending_jobs where workspace_id = workspace limit most)
        union all (select job_id from ended_jobs where workspace_id = workspace limit most)
        limit most);
    root uuid;
    members uuid[];
begin
    perform lock_families(sample);
    for root in select * from roots_of(sample) loop
        members := members || family_of(root);
        exit when cardinality(members) >= most;
    end loop;
    return members;
end $$;

create function forget_workspace(workspace uuid) returns void
language plpgsql as $$
begin
    perform fold_tally_rows(array(select ctid from tallies where workspace_id = workspace), forgets_workspace => true);
    delete from open_counts where workspace_id = workspace;
    delete from storage_counts where workspace_id = workspace;
    delete from queue_bookmarks where workspace_id = workspace;
    delete from key_holders where workspace_id = workspace;
    delete from rate_starts where workspace_id = workspace;
    delete from deferred_work where workspace_id = workspace;
    delete from dedupe_keys where workspace_id = workspace;
    delete from last_served_workspaces where ctid = any (array(
        select ctid from last_served_workspaces where workspace_id = workspace for update skip locked));
    delete from workers where workspace = any (workspace_ids);
    delete from tokens where workspace_ids = array[workspace];
    update tokens set workspace_ids = array_remove(workspace_ids, workspace) where workspace = any (workspace_ids);
    delete from workspaces where id = workspace;
end $$;
