-- What one or more workers ask for. The service sends it as `JointClaim`, whose fields are in the same order.
create type claim as (
    -- Sorted.
    types text[],
    -- Null for every workspace.
    allowed uuid[],
    excepted uuid[],
    most int,
    -- Of input and context, so that the answer still fits in memory.
    most_bytes bigint,
    lease_seconds int,
    -- One for each job. PostgreSQL would spend a sixth of a large claim on making them.
    leases uuid[],
    -- A name for each job in turn, or one for all.
    workers text[],
    -- It came with reports, and is left out if any report in the statement has to wait.
    follows_reports boolean
);

-- The service reads it as `ClaimedRow`.
create type claimed_job as (
    job_id uuid,
    workspace_id uuid,
    type text,
    input json,
    input_file_ids uuid[],
    attempt int,
    lease uuid,
    lease_expires_at timestamptz,
    ref text,
    metadata json,
    max_attempts int,
    times_out_at timestamptz,
    concurrency_key text,
    traceparent text,
    has_context boolean
);

-- How a claim went. The service reads it as `ClaimSummary`.
create type claim_summary as (
    given int,
    -- About the size of the jobs, with their contexts.
    bytes bigint,
    -- Why there may be more jobs: the answer was `full`, or some are `out_of_reach` for a moment, as when another
    -- transaction has locked them.
    shortfall text,
    -- The seconds until a rate limit allows more.
    more_in float8
);

-- The types of which a claim may take jobs. The three arrays go together.
create type open_types as (
    names text[],
    timeouts int[],
    -- Null unless a type has a cap or a rate limit by type, and then it has a null for each type without one.
    free_slots bigint[],
    -- Whether one has a rate limit by workspace or by key.
    has_own_rates boolean,
    -- When a rate limit by type that has no room will have some.
    more_at timestamptz
);
