-- A job on its way into the tables. The service sends it as `NewJob`, whose fields are in the same order.
create type requested_job as (
    workspace_id uuid,
    type text,
    created_by text,
    ref text,
    metadata text,
    input text,
    input_file_ids uuid[],
    size bigint,
    priority int,
    run_at timestamptz,
    start_by timestamptz,
    requires_release boolean,
    spec_id uuid,
    spec_revision int,
    retry_of uuid,
    idempotency_key text,
    fingerprint bytea,
    -- Null for most jobs. `RareOptions` in the Rust source lists the keys.
    options jsonb
);

-- What was decided about a request, which spares reading a new job back whole. The service reads it as `Receipt`.
create type receipt as (
    outcome text,
    id uuid,
    awaits text,
    created_at timestamptz,
    run_at timestamptz,
    start_by timestamptz,
    max_attempts int,
    release_id uuid,
    webhook_expected boolean,
    is_held boolean
);
