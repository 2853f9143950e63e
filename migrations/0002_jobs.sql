-- Jobs. The wide row is the truth. No index on it covers a column that a claim or a report changes,
-- so those updates stay on their page. Each job also has one row in exactly one of the three narrow
-- tables below it, which serve claims, leases, lists and retention.
--
-- These tables have no foreign keys: a check for each row would cost more than the insert.

create table jobdock.jobs (
    id uuid not null,
    workspace_id uuid not null,
    version bigint not null default 1,
    created_at timestamptz not null,
    updated_at timestamptz not null,
    size bigint not null default 0,
    priority int not null default 0,
    attempt int not null default 0,
    max_attempts int not null default 0,
    progress int not null default 0,
    log_entries int not null default 0,
    log_bytes int not null default 0,
    committed boolean not null default false,
    degraded boolean not null default false,
    kind text not null default 'work',
    type text collate "C" not null,
    status text collate "C" not null default 'pending',
    created_by text not null,

    ref text,
    metadata json,
    -- json, not jsonb: the text comes back as it was sent, digit for digit.
    input json,
    input_file_ids uuid[],
    run_at timestamptz,
    start_by timestamptz,

    parent_id uuid,
    item_index int,
    spec_id uuid,
    spec_revision int,
    release_id uuid,
    source_id uuid,
    retry_of uuid,

    started_at timestamptz,
    attempt_started_at timestamptz,
    worker text,
    -- The latest lease and what closed it, which tells a repeated report from a stale one.
    lease uuid,
    lease_closed_by text,
    -- Places in the log of the two entries that are read from this row instead of being stored.
    attempt_entry int,
    end_entry int,
    stage text,
    status_message text,
    total_items bigint,
    processed_items bigint,
    success_items bigint,
    failed_items bigint,
    on_error text,
    aborted_by text,
    cancel_requested_at timestamptz,

    ended_at timestamptz,
    result json,
    output_files jsonb,
    metrics json,
    error text,
    error_details jsonb,
    failed_ids text[],
    credits float8,
    webhook_status text,

    release_status text,
    decided_by text,
    decided_at timestamptz,
    decision_note text,

    primary key (id, workspace_id),
    constraint ends_with_a_time check ((ended_at is null) = (status in ('pending', 'processing')))
) with (fillfactor = 35);
create index jobs_by_ref on jobdock.jobs (workspace_id, ref, id) where ref is not null;
create index jobs_by_spec on jobdock.jobs (workspace_id, spec_id, id) where spec_id is not null;

create table jobdock.pending_jobs (
    workspace_id uuid not null,
    job_id uuid not null,
    priority int not null default 0,
    type text collate "C" not null,
    -- worker, time, check (of its input), items, source or decision.
    awaits text not null,
    run_at timestamptz,
    start_by timestamptz,
    primary key (workspace_id, type, job_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
create index runnable_jobs on jobdock.pending_jobs (type, workspace_id, priority desc, job_id)
    with (deduplicate_items = off) where awaits = 'worker';
create index scheduled_jobs on jobdock.pending_jobs (run_at) where awaits = 'time';
create index unchecked_jobs on jobdock.pending_jobs (workspace_id, job_id) where awaits = 'check';
create index undecided_jobs on jobdock.pending_jobs (workspace_id, job_id) where awaits = 'decision';
create index jobs_with_deadlines on jobdock.pending_jobs (start_by) where start_by is not null;

create table jobdock.running_jobs (
    workspace_id uuid not null,
    job_id uuid not null,
    -- These three are null for a batch, which has no worker.
    lease_expires_at timestamptz,
    times_out_at timestamptz,
    lease_seconds int,
    type text collate "C" not null,
    primary key (workspace_id, job_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);

create table jobdock.ended_jobs (
    workspace_id uuid not null,
    job_id uuid not null,
    -- Only on the root of a family, which expires as one.
    retain_from timestamptz,
    type text collate "C" not null,
    status text collate "C" not null,
    primary key (workspace_id, type, status, job_id)
);
create index expiring_jobs on jobdock.ended_jobs (workspace_id, retain_from) where retain_from is not null;

create table jobdock.job_logs (
    workspace_id uuid not null,
    job_id uuid not null,
    at timestamptz not null,
    entry int not null,
    attempt int not null,
    kind text not null,
    actor text,
    message text not null,
    primary key (job_id, entry, workspace_id)
);

create table jobdock.idempotency_keys (
    workspace_id uuid not null,
    key text collate "C" not null,
    job_id uuid not null,
    fingerprint bytea not null,
    primary key (workspace_id, key)
);
create index idempotency_keys_by_job on jobdock.idempotency_keys (job_id);

-- The two counter tables are keyed by `writer`, the backend's process id, so that no transaction
-- waits for another's counter. Maintenance folds them together.
create table jobdock.open_counts (
    workspace_id uuid not null,
    writer int not null,
    jobs bigint not null,
    primary key (workspace_id, writer)
) with (fillfactor = 30);

create table jobdock.tallies (
    workspace_id uuid not null,
    at timestamptz not null,
    type text collate "C" not null,
    -- 0 once folded by minute, -1 once folded by day.
    writer int not null,
    completed bigint not null,
    failed bigint not null,
    cancelled bigint not null,
    interrupted bigint not null,
    credits numeric not null,
    input_bytes bigint not null,
    wait_ms bigint not null,
    run_ms bigint not null,
    primary key (workspace_id, at, type, writer)
) with (fillfactor = 70);
create index unfolded_tallies on jobdock.tallies ((writer > 0), at) where writer >= 0;

create table jobdock.workers (
    token_subject text not null,
    name text not null,
    -- Tells apart workers of one name that serve different types or workspaces.
    scope_hash text not null,
    types text[] not null,
    workspace_ids uuid[],
    last_seen_at timestamptz not null,
    primary key (token_subject, name, scope_hash)
);

-- Whose turn came last, for each combination of types and workspaces that workers ask for.
create unlogged table jobdock.claim_cursors (
    key int primary key,
    workspace_id uuid not null
) with (fillfactor = 20);

-- The arguments and results of the set-based transitions. They live here, not with the functions,
-- because connections cache a type's identity.
create type jobdock.change as (workspace_id uuid, job_ids uuid[], spec_id uuid, signal text);

create type jobdock.new_job as (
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
    fingerprint bytea
);

create type jobdock.report as (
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
    failed_ids text[],
    retry boolean
);

create type jobdock.ending as (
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

create type jobdock.log_line as (job_id uuid, kind text, actor text, message text);
