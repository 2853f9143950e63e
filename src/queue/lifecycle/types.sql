-- The records of jobs that end. Other SQL builds an ending by naming its fields, as in
-- `ending(job_id => id, status => 'failed')`. PostgreSQL inlines these constructors, so they cost nothing.

-- How a job is to end. `action` is the report that closed its lease, or `lapse` or `timeout`. With a `lease`,
-- the job ends only if it is running under that. The service sends a completion as `Completion`.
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
    failed_ids text[],
    lease uuid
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
return (job_id, status, action, result, metrics, degraded, credits, error, error_details, failed_ids, null)::ending;

create function success(job_id uuid, result json default null) returns ending
language sql immutable
return ending(job_id => job_id, status => 'completed', result => result);

create function failure(job_id uuid, status text, code text, error text) returns ending
language sql stable
return ending(job_id => job_id, status => status, error => error, error_details => jsonb_build_object('code', code));

create function cancellation(job_id uuid) returns ending
language sql immutable
return ending(job_id => job_id, status => 'cancelled');

-- Jobs of one workspace that have just ended, and are alike in all but their ids, sums and keys.
create type ended_group as (
    type text,
    kind text,
    status text,
    release_status text,
    batch_id uuid,
    had_worker boolean,
    requires_approval boolean,
    is_followed boolean,
    job_ids uuid[],
    concurrency_keys text[],
    credits numeric,
    input_bytes bigint,
    -- These two are null if no worker had the jobs.
    waited interval,
    ran interval,
    -- From their first start to their end.
    took interval,
    oldest_created_at timestamptz,
    ended_at timestamptz
);
