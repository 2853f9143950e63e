-- Constructors, so that all other SQL builds a record by naming its fields: `ending(job_id => id, status => 'failed')`.
-- PostgreSQL inlines them, so they cost nothing.

-- Every transition answers the changes that it made. The server announces them once they are committed.
create or replace function change(
    workspace_id uuid,
    job_ids uuid[] default '{}',
    spec_id uuid default null,
    signal text default null
) returns change
language sql immutable
return (workspace_id, job_ids, spec_id, signal)::change;

create or replace function changed_jobs(workspace_id uuid, job_ids uuid[]) returns change
language sql immutable
return change(workspace_id => workspace_id, job_ids => job_ids);

create or replace function changed_job(workspace_id uuid, job_id uuid) returns change
language sql immutable
return change(workspace_id => workspace_id, job_ids => array[job_id]);

-- Wakes a background loop or a waiting claim. `Signal` in the Rust source lists the names. A signal with a workspace
-- wakes only the claims that can take that workspace's jobs.
create or replace function signal(workspace_id uuid, name text) returns change
language sql immutable
return change(workspace_id => workspace_id, signal => name);

-- How a job is to end. `action` is the report that closed its lease, or `lapse` or `timeout`.
create or replace function ending(
    job_id uuid,
    status text,
    action text default null,
    result json default null,
    metrics json default null,
    degraded boolean default false,
    credits float8 default null,
    error text default null,
    error_details jsonb default null,
    failed_ids text[] default null
) returns ending
language sql immutable
return (job_id, status, action, result, metrics, degraded, credits, error, error_details, failed_ids)::ending;

create or replace function success(job_id uuid, result json default null) returns ending
language sql immutable
return ending(job_id => job_id, status => 'completed', result => result);

create or replace function failure(job_id uuid, status text, code text, error text) returns ending
language sql stable
return ending(job_id => job_id, status => status, error => error, error_details => jsonb_build_object('code', code));

create or replace function cancellation(job_id uuid) returns ending
language sql immutable
return ending(job_id => job_id, status => 'cancelled');

create or replace function ended_group(
    workspace_id uuid,
    type text,
    kind text,
    status text,
    release_status text,
    batch_id uuid,
    had_worker boolean,
    job_ids uuid[],
    credits numeric,
    input_bytes bigint,
    waited interval,
    ran interval,
    requires_approval boolean,
    is_followed boolean,
    concurrency_keys text[]
) returns ended_group
language sql immutable
return (
    workspace_id, type, kind, status, release_status, batch_id, had_worker, job_ids, credits, input_bytes, waited, ran,
    requires_approval, is_followed, concurrency_keys
)::ended_group;

create or replace function log_line(job_id uuid, kind text, actor text, message text) returns log_line
language sql immutable
return (job_id, kind, actor, message)::log_line;

-- Joins a group's arrays into one.
create or replace aggregate concatenated(anycompatiblearray) (sfunc = array_cat, stype = anycompatiblearray);
