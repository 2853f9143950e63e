-- Every transition answers the changes that it made. The server announces them once they are committed. The type
-- `change` comes from a migration, because a connection pooler keeps statements that answer it across an upgrade.
create function change(
    workspace_id uuid,
    job_ids uuid[] default '{}',
    spec_id uuid default null,
    signal text default null
) returns change
language sql immutable
return (workspace_id, job_ids, spec_id, signal)::change;

create function changed_jobs(workspace_id uuid, job_ids uuid[]) returns change
language sql immutable
return change(workspace_id => workspace_id, job_ids => job_ids);

create function changed_job(workspace_id uuid, job_id uuid) returns change
language sql immutable
return change(workspace_id => workspace_id, job_ids => array[job_id]);

-- Wakes a background task or a waiting claim. `Signal` in the Rust source lists the names. A signal with a workspace
-- wakes only the claims that can take that workspace's jobs.
create function signal(workspace_id uuid, name text) returns change
language sql immutable
return change(workspace_id => workspace_id, signal => name);
