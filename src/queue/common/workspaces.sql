-- A function that changes jobs concerns one workspace. That is its first argument, or it is given a row that names it,
-- and it filters every table by it. What spans workspaces only finds the work, and calls such a function for each.

-- For a caller who has only a job's id.
create function workspace_of(job_id uuid) returns uuid
language plpgsql stable as $$
begin
    return (select workspace_id from jobs where id = job_id);
end $$;

-- Those that exist.
create function by_workspace(listed_ids uuid[]) returns table (workspace uuid, job_ids uuid[])
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query select workspace_id, array_agg(id) from jobs where id = any (listed_ids) group by workspace_id;
end $$;

-- Keeps a workspace that has been deleted from being forgotten until this transaction ends, so that what it adds is
-- removed too. Look whether the workspace is still there afterwards. A lock on its row would make a multixact for each
-- submit beside an open one, so that is left to transactions whose snapshot cannot show the deletion.
create function pin_workspace(workspace uuid) returns void
language plpgsql as $$
begin
    if current_setting('transaction_isolation') = 'read committed' then
        perform pg_advisory_xact_lock_shared(hashtext('jobdock.workspaces'), pin_of(workspace));
    else
        perform from workspaces where id = workspace for key share;
    end if;
end $$;

-- Workspaces share 1,024 locks, since PostgreSQL has room for only a few thousand.
create function pin_of(workspace uuid) returns int
language sql immutable
return uuid_hash(workspace) & 1023;

-- Whether no transaction has pinned the workspace. Until this one ends, none can.
create function try_lock_workspace(workspace uuid) returns boolean
language plpgsql as $$
begin
    perform from workspaces where id = workspace for update skip locked;
    return found and pg_try_advisory_xact_lock(hashtext('jobdock.workspaces'), pin_of(workspace));
end $$;
