-- The records of jobs that end. Other SQL builds them by naming their fields, as in
-- `ending(job_id => id, status => 'failed')`. PostgreSQL inlines these constructors, so they cost nothing.

-- How a job is to end. `action` is the report that closed its lease, or `lapse` or `timeout`.
create type ending as (
    job_id uuid,
    status text,
    action text,
    result json,
    metrics json,
    degraded boolean,
    credits float8,
    error text,
    error_details jsonb,
    failed_ids text[]
);

create function ending(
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

create function success(job_id uuid, result json default null) returns ending
language sql immutable
return ending(job_id => job_id, status => 'completed', result => result);

create function failure(job_id uuid, status text, code text, error text) returns ending
language sql stable
return ending(job_id => job_id, status => status, error => error, error_details => jsonb_build_object('code', code));

create function cancellation(job_id uuid) returns ending
language sql immutable
return ending(job_id => job_id, status => 'cancelled');

-- Jobs that have just ended, and are alike in all but their ids, sums and keys.
create type ended_group as (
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
);

create function ended_group(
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
