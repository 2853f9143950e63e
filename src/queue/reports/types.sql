-- The service sends these as `CheckedDetails`, `WorkflowReport` and `CheckedReport`, whose fields are in the same
-- order.

create type step_details as (
    name text,
    settled_order float8,
    timeout_seconds float8,
    failure text,
    is_handled boolean,
    annotations text,
    duration_ms bigint
);

create type workflow_report as (
    step_names text[],
    step_values text[],
    step_durations bigint[],
    step_details step_details[],
    callbacks text[],
    children requested_job[],
    -- Of the children that are batches.
    items requested_job[],
    wait_for text[],
    wakes_at_first boolean,
    -- Until a suspended job wakes, or until the attempt after a failure.
    delay_seconds float8,
    wake_at timestamptz
);

create type report as (
    job_id uuid,
    lease uuid,
    action text,
    stage text,
    progress int,
    status_message text,
    total_items bigint,
    processed_items bigint,
    success_items bigint,
    failed_items bigint,
    logs text[],
    result text,
    metrics text,
    degraded boolean,
    credits float8,
    error text,
    error_details text,
    traceback text,
    failed_ids text[],
    retry boolean,
    -- Null for most reports.
    workflow workflow_report
);
