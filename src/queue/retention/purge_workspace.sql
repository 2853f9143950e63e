-- Removing a deleted workspace, a step at a time. Its files, deliveries and audit log expire at once.
-- A feature removes its own rows, and the files that they keep hold the workspace back until it has.

create function purge_workspace(workspace uuid, most int, out done int, out changes change[])
language plpgsql as $$
declare
    doomed uuid[];
begin
    done := delete_schedules(workspace, array(select name from schedules where workspace_id = workspace limit most));
    if done > 0 then
        return;
    end if;

    doomed := lock_some_families_of(workspace, most);
    if doomed is not null then
        changes := delete_jobs(workspace, doomed);
        done := cardinality(doomed);
    elsif not exists (select from files where workspace_id = workspace and job_id is null)
        and not exists (select from deliveries where workspace_id = workspace)
        and not exists (select from audit_log where workspace_id = workspace)
        and not exists (select from bulk_events where workspace_id = workspace)
    then
        -- A submit that began before the delete may still be open, or have added something a moment ago.
        if try_lock_workspace(workspace) then
            if is_empty(workspace) then
                perform forget_workspace(workspace);
            end if;
            done := 1;
        end if;
    end if;
end $$;

create function is_empty(workspace uuid) returns boolean
language plpgsql stable as $$
begin
    return not exists (select from pending_jobs where workspace_id = workspace)
        and not exists (select from ended_jobs where workspace_id = workspace)
        and not exists (select from schedules where workspace_id = workspace);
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
    perform lock_families(workspace, sample);
    for root in select * from roots_of(sample) loop
        members := members || family_of(workspace, root);
        exit when cardinality(members) >= most;
    end loop;
    return members;
end $$;

create function forget_workspace(workspace uuid) returns void
language plpgsql as $$
begin
    -- Or `clean_up_the_rest` could be folding its counters into new rows.
    perform pg_advisory_xact_lock(hashtext('jobdock.retention'), -1);
    perform fold_tally_rows(
        workspace, array(select ctid from tallies where workspace_id = workspace), forgets_workspace => true);
    delete from open_counts where workspace_id = workspace;
    delete from storage_counts where workspace_id = workspace;
    delete from queue_bookmarks where workspace_id = workspace;
    delete from key_holders where workspace_id = workspace;
    delete from rate_starts where workspace_id = workspace;
    delete from deferred_work where workspace_id = workspace;
    delete from dedupe_keys where workspace_id = workspace;
    delete from last_served_workspaces where belongs_to(workspace_id, workspace) and ctid = any (array(
        select ctid from last_served_workspaces where workspace_id = workspace for update skip locked));
    delete from workers where workspace = any (workspace_ids);
    delete from tokens where workspace_ids = array[workspace];
    update tokens set workspace_ids = array_remove(workspace_ids, workspace) where workspace = any (workspace_ids);
    delete from workspaces where id = workspace;
end $$;
