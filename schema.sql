-- Today's tables, as all of migrations/ leaves them. This file is for reading: nothing runs it. The functions and views
-- are in src/. To write it again, run `UPDATE_SCHEMA=1 cargo test schema::`.

CREATE TYPE change AS (
    workspace_id uuid,
    job_ids uuid[],
    spec_id uuid,
    signal text
);

CREATE TABLE audit_log (
    workspace_id uuid NOT NULL,
    id uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text,
    before json,
    after json,
    CONSTRAINT audit_log_pkey PRIMARY KEY (workspace_id, id)
);

CREATE TABLE bulk_events (
    workspace_id uuid NOT NULL,
    id uuid NOT NULL,
    event text NOT NULL,
    job_id uuid NOT NULL,
    subject json NOT NULL,
    webhook_ids uuid[] NOT NULL,
    created_at timestamp with time zone NOT NULL,
    CONSTRAINT bulk_events_pkey PRIMARY KEY (workspace_id, id)
);

CREATE TABLE carried_items (
    workspace_id uuid NOT NULL,
    batch_id uuid NOT NULL,
    item_index integer NOT NULL,
    job_id uuid NOT NULL,
    CONSTRAINT carried_items_pkey PRIMARY KEY (workspace_id, batch_id, item_index)
);

CREATE TABLE dedupe_keys (
    workspace_id uuid NOT NULL,
    type text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    variant bytea NOT NULL,
    job_ids uuid[] NOT NULL,
    latest_start timestamp with time zone,
    CONSTRAINT dedupe_keys_pkey PRIMARY KEY (workspace_id, type, key, variant)
);

CREATE TABLE deferred_work (
    workspace_id uuid NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    due_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    job_id uuid,
    task text NOT NULL,
    type text,
    key text,
    request jsonb,
    CONSTRAINT deferred_work_pkey PRIMARY KEY (workspace_id, id),
    CONSTRAINT deferred_work_task_check CHECK (task = ANY (ARRAY['tell_waiters', 'stop_children', 'stop_child', 'resubmit', 'key', 'rate']))
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);
CREATE INDEX deferred_work_by_key ON deferred_work (workspace_id, type, key)
    WHERE key IS NOT NULL;
CREATE INDEX due_work ON deferred_work (task, due_at);
CREATE INDEX work_on_jobs ON deferred_work (workspace_id, task, due_at)
    WHERE key IS NULL;

CREATE TABLE deliveries (
    id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    webhook_id uuid NOT NULL,
    event text NOT NULL,
    job_id uuid,
    spec_id uuid,
    subject json,
    status text NOT NULL DEFAULT 'pending',
    claims integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    attempts jsonb NOT NULL DEFAULT '[]'::jsonb,
    next_attempt_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    is_ready boolean NOT NULL DEFAULT true,
    CONSTRAINT deliveries_pkey PRIMARY KEY (id, workspace_id),
    CONSTRAINT deliveries_status_check CHECK (status = ANY (ARRAY['pending', 'retrying', 'delivered', 'failed'])),
    CONSTRAINT open_while_scheduled CHECK ((next_attempt_at IS NULL) = (status = ANY (ARRAY['delivered', 'failed'])))
);
CREATE INDEX deliveries_by_job ON deliveries (job_id)
    WHERE job_id IS NOT NULL;
CREATE INDEX deliveries_by_workspace ON deliveries (workspace_id, id);
CREATE INDEX later_deliveries ON deliveries (next_attempt_at)
    WHERE next_attempt_at IS NOT NULL AND NOT is_ready;
CREATE INDEX open_deliveries ON deliveries (is_ready, webhook_id, next_attempt_at)
    WHERE next_attempt_at IS NOT NULL;
CREATE INDEX troubled_deliveries ON deliveries (workspace_id, id)
    WHERE status = ANY (ARRAY['retrying', 'failed']);

CREATE TABLE ended_jobs (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    retain_from timestamp with time zone,
    type text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    CONSTRAINT ended_jobs_pkey PRIMARY KEY (workspace_id, type, status, job_id)
);
CREATE INDEX expiring_jobs ON ended_jobs (workspace_id, retain_from)
    WHERE retain_from IS NOT NULL;

CREATE TABLE file_chunks (
    file_id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    index integer NOT NULL,
    bytes bytea NOT NULL,
    CONSTRAINT file_chunks_pkey PRIMARY KEY (file_id, index, workspace_id)
);

CREATE TABLE file_objects (
    workspace_id uuid NOT NULL,
    id uuid NOT NULL,
    state text NOT NULL,
    file_id uuid,
    upload_id text,
    remove_at timestamp with time zone NOT NULL,
    CONSTRAINT file_objects_file_id_workspace_id_key UNIQUE (file_id, workspace_id),
    CONSTRAINT file_objects_pkey PRIMARY KEY (workspace_id, id),
    CONSTRAINT known_object_state CHECK (state = ANY (ARRAY['writing', 'whole', 'abandoned', 'removed'])),
    CONSTRAINT only_whole_objects_are_files CHECK (file_id IS NULL OR state = 'whole')
);
CREATE INDEX unwanted_objects ON file_objects (remove_at)
    WHERE file_id IS NULL;

CREATE TABLE file_store (
    only_row boolean NOT NULL DEFAULT true,
    database_identity text NOT NULL,
    generation bigint NOT NULL DEFAULT 0,
    marked_at timestamp with time zone,
    CONSTRAINT file_store_only_row_check CHECK (only_row),
    CONSTRAINT file_store_pkey PRIMARY KEY (only_row)
);

CREATE TABLE file_uses (
    job_id uuid NOT NULL,
    file_id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    CONSTRAINT file_uses_pkey PRIMARY KEY (job_id, file_id, workspace_id)
);
CREATE INDEX file_uses_by_file ON file_uses (file_id);

CREATE TABLE files (
    id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    sha256 text,
    job_id uuid,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    idle_since timestamp with time zone NOT NULL DEFAULT now(),
    stays_held boolean NOT NULL DEFAULT false,
    shows_masked_values boolean NOT NULL DEFAULT false,
    CONSTRAINT files_pkey PRIMARY KEY (id, workspace_id),
    CONSTRAINT files_state_check CHECK (state = ANY (ARRAY['awaited', 'receiving', 'stored', 'dropped']))
);
CREATE INDEX dropped_files ON files (workspace_id)
    WHERE job_id IS NULL AND idle_since = '-infinity'::timestamp with time zone;
CREATE INDEX files_by_job ON files (job_id)
    WHERE job_id IS NOT NULL;
CREATE INDEX idle_files ON files (workspace_id, idle_since)
    WHERE job_id IS NULL;
CREATE INDEX unfinished_files ON files (created_at)
    WHERE state = ANY (ARRAY['awaited', 'receiving']);

CREATE TABLE idempotency_keys (
    workspace_id uuid NOT NULL,
    key text COLLATE "C" NOT NULL,
    job_id uuid NOT NULL,
    fingerprint bytea NOT NULL,
    exact_fingerprint bytea,
    CONSTRAINT idempotency_keys_pkey PRIMARY KEY (workspace_id, key)
);
CREATE INDEX idempotency_keys_by_job ON idempotency_keys (job_id);

CREATE TABLE installation (
    only_row boolean NOT NULL DEFAULT true,
    version text NOT NULL,
    checksum text NOT NULL,
    installed_at timestamp with time zone NOT NULL,
    internal_names text[] NOT NULL,
    upgrade_to text,
    upgrade_asked_at timestamp with time zone,
    CONSTRAINT installation_only_row_check CHECK (only_row),
    CONSTRAINT installation_pkey PRIMARY KEY (only_row)
);

CREATE TABLE job_attempts (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    attempt integer NOT NULL,
    worker text,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    error text,
    error_details jsonb,
    entry integer NOT NULL DEFAULT 0,
    closed_by text NOT NULL DEFAULT 'fail',
    traceback text,
    CONSTRAINT job_attempts_pkey PRIMARY KEY (job_id, attempt, entry, workspace_id)
);

CREATE TABLE job_contexts (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    awaited integer NOT NULL DEFAULT 0,
    awaited_links integer NOT NULL DEFAULT 0,
    links integer NOT NULL DEFAULT 0,
    settled_links integer NOT NULL DEFAULT 0,
    children integer NOT NULL DEFAULT 0,
    suspensions integer NOT NULL DEFAULT 0,
    steps integer NOT NULL DEFAULT 0,
    step_bytes bigint NOT NULL DEFAULT 0,
    outcome_bytes bigint NOT NULL DEFAULT 0,
    kept_outputs integer NOT NULL DEFAULT 0,
    attempts_forgiven integer NOT NULL DEFAULT 0,
    feedback json[],
    has_timeouts boolean NOT NULL DEFAULT false,
    has_former_children boolean NOT NULL DEFAULT false,
    CONSTRAINT job_contexts_pkey PRIMARY KEY (workspace_id, job_id)
) WITH (fillfactor=70);

CREATE TABLE job_links (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    linked_id uuid NOT NULL,
    place integer NOT NULL,
    role text NOT NULL,
    step text COLLATE "C",
    started text,
    stops_with_parent boolean NOT NULL DEFAULT false,
    awaited_in integer,
    settled_order integer,
    succeeded boolean,
    outcome_bytes bigint,
    CONSTRAINT job_links_pkey PRIMARY KEY (workspace_id, job_id, linked_id, place),
    CONSTRAINT job_links_role_check CHECK (role = ANY (ARRAY['dependency', 'child', 'former_child']))
);
CREATE INDEX links_by_target ON job_links (workspace_id, linked_id, settled_order, job_id)
    WHERE linked_id IS NOT NULL;
CREATE UNIQUE INDEX children_by_step ON job_links (workspace_id, job_id, step)
    WHERE step IS NOT NULL;

CREATE TABLE job_logs (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    entry integer NOT NULL,
    attempt integer NOT NULL,
    kind text NOT NULL,
    actor text,
    message text NOT NULL,
    CONSTRAINT job_logs_pkey PRIMARY KEY (job_id, entry, workspace_id)
);

CREATE TABLE job_steps (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    name text COLLATE "C" NOT NULL,
    place integer NOT NULL,
    is_callback boolean NOT NULL,
    awaited_in integer,
    value json,
    saved_at timestamp with time zone,
    settled_order double precision,
    failure json,
    is_handled boolean NOT NULL DEFAULT false,
    is_let_out boolean NOT NULL DEFAULT false,
    annotations json,
    deadline timestamp with time zone,
    timed_out boolean NOT NULL DEFAULT false,
    began_at timestamp with time zone,
    CONSTRAINT job_steps_pkey PRIMARY KEY (workspace_id, job_id, name)
);
CREATE INDEX step_deadlines ON job_steps (deadline)
    WHERE deadline IS NOT NULL;
CREATE INDEX steps_in_order ON job_steps (workspace_id, job_id, place)
    WHERE place > 0;

CREATE TABLE job_types (
    name text COLLATE "C" NOT NULL,
    description text,
    input_schema json,
    max_attempts integer NOT NULL DEFAULT 3,
    backoff_seconds double precision NOT NULL DEFAULT 5,
    timeout_seconds integer NOT NULL DEFAULT 86400,
    max_running integer,
    credits double precision NOT NULL DEFAULT 0,
    requires_release boolean NOT NULL DEFAULT false,
    manual boolean NOT NULL DEFAULT false,
    tool boolean NOT NULL DEFAULT false,
    paused boolean NOT NULL DEFAULT false,
    built_in boolean NOT NULL DEFAULT false,
    end_hook text,
    made_by text,
    requires_approval boolean NOT NULL DEFAULT false,
    child_types text[] NOT NULL DEFAULT '{}'::text[],
    max_running_per_key integer NOT NULL DEFAULT 1,
    rate_limit integer,
    rate_seconds double precision,
    rate_by text,
    retry_on_timeout boolean NOT NULL DEFAULT false,
    spec_access text,
    CONSTRAINT has_a_whole_rate_limit CHECK (num_nonnulls(rate_limit, rate_seconds, rate_by) = ANY (ARRAY[0, 3])),
    CONSTRAINT has_one_gate CHECK (NOT (requires_approval AND (requires_release OR manual))),
    CONSTRAINT job_types_max_running_per_key_check CHECK (max_running_per_key > 0),
    CONSTRAINT job_types_pkey PRIMARY KEY (name),
    CONSTRAINT job_types_rate_by_check CHECK (rate_by = ANY (ARRAY['type', 'workspace', 'key'])),
    CONSTRAINT job_types_rate_limit_check CHECK (rate_limit > 0),
    CONSTRAINT job_types_rate_seconds_check CHECK (rate_seconds > 0::double precision),
    CONSTRAINT job_types_spec_access_check CHECK (spec_access = ANY (ARRAY['read', 'write'])),
    CONSTRAINT only_built_in_types_have_hooks CHECK (built_in OR end_hook IS NULL)
);
CREATE INDEX priced_types ON job_types (name)
    WHERE credits <> 0::double precision;

CREATE TABLE jobs (
    id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    version bigint NOT NULL DEFAULT 1,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    priority integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    max_attempts integer NOT NULL DEFAULT 0,
    progress integer NOT NULL DEFAULT 0,
    log_entries integer NOT NULL DEFAULT 0,
    log_bytes integer NOT NULL DEFAULT 0,
    committed boolean NOT NULL DEFAULT false,
    degraded boolean NOT NULL DEFAULT false,
    kind text NOT NULL DEFAULT 'work',
    type text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL DEFAULT 'pending',
    created_by text NOT NULL,
    ref text,
    metadata json,
    input json,
    input_file_ids uuid[],
    run_at timestamp with time zone,
    start_by timestamp with time zone,
    parent_id uuid,
    item_index integer,
    spec_id uuid,
    spec_revision integer,
    release_id uuid,
    source_id uuid,
    retry_of uuid,
    started_at timestamp with time zone,
    attempt_started_at timestamp with time zone,
    worker text,
    lease uuid,
    lease_closed_by text,
    attempt_entry integer,
    end_entry integer,
    stage text,
    status_message text,
    total_items bigint,
    processed_items bigint,
    success_items bigint,
    failed_items bigint,
    on_error text,
    aborted_by text,
    cancel_requested_at timestamp with time zone,
    ended_at timestamp with time zone,
    result json,
    output_files jsonb,
    metrics json,
    error text,
    error_details jsonb,
    failed_ids text[],
    credits double precision,
    webhook_status text,
    release_status text,
    decided_by text,
    decided_at timestamp with time zone,
    decision_note text,
    requires_approval boolean NOT NULL DEFAULT false,
    waits_for text,
    after_ids uuid[],
    on_dependency_failure text,
    spawned_by uuid,
    step text,
    has_context boolean NOT NULL DEFAULT false,
    is_followed boolean NOT NULL DEFAULT false,
    original json,
    decided_via text,
    retried_as uuid,
    revised_as uuid,
    concurrency_key text COLLATE "C",
    rate_key text COLLATE "C",
    dedupe_key text COLLATE "C",
    own_max_attempts integer,
    timeout_seconds integer,
    schedule_name text,
    scheduled_for timestamp with time zone,
    traceparent text,
    has_committed_failure boolean NOT NULL DEFAULT false,
    first_due_at timestamp with time zone,
    ran_before interval,
    held_items bigint,
    released_items bigint,
    rejected_items bigint,
    retried_items bigint,
    hold_parent_id uuid,
    traceback text,
    CONSTRAINT jobs_pkey PRIMARY KEY (id, workspace_id)
) WITH (fillfactor=35);
CREATE INDEX jobs_by_ref ON jobs (workspace_id, ref, id)
    WHERE ref IS NOT NULL;
CREATE INDEX jobs_by_spec ON jobs (workspace_id, spec_id, id)
    WHERE spec_id IS NOT NULL;

CREATE TABLE key_holders (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    type text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    CONSTRAINT key_holders_pkey PRIMARY KEY (workspace_id, type, key, job_id)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);

CREATE UNLOGGED TABLE last_served_workspaces (
    key integer NOT NULL,
    number bigint NOT NULL,
    workspace_id uuid NOT NULL,
    CONSTRAINT last_served_workspaces_pkey PRIMARY KEY (key, number)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);

CREATE TABLE members (
    workspace_id uuid NOT NULL,
    subject text NOT NULL,
    scopes text[] NOT NULL,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    issuer text,
    CONSTRAINT members_pkey PRIMARY KEY (workspace_id, subject)
);
CREATE INDEX members_by_subject ON members (subject);

CREATE TABLE migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone NOT NULL DEFAULT now(),
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL,
    CONSTRAINT migrations_pkey PRIMARY KEY (version)
);

CREATE TABLE open_counts (
    workspace_id uuid NOT NULL,
    writer integer NOT NULL,
    jobs bigint NOT NULL,
    CONSTRAINT open_counts_pkey PRIMARY KEY (workspace_id, writer)
) WITH (fillfactor=30);

CREATE TABLE orphan_tables (
    name text NOT NULL,
    CONSTRAINT orphan_tables_pkey PRIMARY KEY (name)
);

CREATE TABLE pending_jobs (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    priority integer NOT NULL DEFAULT 0,
    type text COLLATE "C" NOT NULL,
    awaits text NOT NULL,
    run_at timestamp with time zone,
    start_by timestamp with time zone,
    concurrency_key text COLLATE "C",
    rate_key text COLLATE "C",
    is_counted boolean NOT NULL DEFAULT false,
    CONSTRAINT pending_jobs_pkey PRIMARY KEY (workspace_id, type, job_id)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);
CREATE INDEX awaited_decisions ON pending_jobs (workspace_id, awaits, type, job_id)
    WHERE awaits = ANY (ARRAY['decision', 'start_decision']);
CREATE INDEX jobs_with_deadlines ON pending_jobs (start_by)
    WHERE start_by IS NOT NULL;
CREATE INDEX key_waitlists ON pending_jobs (workspace_id, type, concurrency_key, priority DESC, job_id)
    WHERE concurrency_key IS NOT NULL AND (awaits = ANY (ARRAY['key', 'rate', 'worker']));
CREATE INDEX rate_waitlists ON pending_jobs (workspace_id, type, rate_key, priority DESC, job_id)
    WHERE rate_key IS NOT NULL AND (awaits = ANY (ARRAY['rate', 'worker']));
CREATE INDEX runnable_jobs ON pending_jobs (type, workspace_id, priority DESC, job_id) WITH (deduplicate_items=off)
    WHERE awaits = 'worker';
CREATE INDEX scheduled_jobs ON pending_jobs (run_at)
    WHERE awaits = 'time';
CREATE INDEX scheduled_jobs_by_workspace ON pending_jobs (workspace_id, run_at)
    WHERE awaits = 'time';
CREATE INDEX unchecked_jobs ON pending_jobs (workspace_id, job_id)
    WHERE awaits = 'check';

CREATE TABLE queue_bookmarks (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    priority integer NOT NULL,
    is_set_aside boolean NOT NULL DEFAULT false,
    type text COLLATE "C" NOT NULL,
    CONSTRAINT queue_bookmarks_pkey PRIMARY KEY (workspace_id, type, priority, job_id, id)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=1000, vacuum_truncate=off);
CREATE INDEX bookmarks_in_order ON queue_bookmarks (type, workspace_id, priority DESC, job_id)
    WHERE NOT is_set_aside;

CREATE TABLE rate_starts (
    workspace_id uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    total bigint NOT NULL,
    starts integer NOT NULL,
    type text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    CONSTRAINT rate_starts_pkey PRIMARY KEY (workspace_id, type, key, at, total)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);
CREATE INDEX expiring_rate_starts ON rate_starts (expires_at);

CREATE TABLE running_jobs (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    lease_expires_at timestamp with time zone,
    times_out_at timestamp with time zone,
    lease_seconds integer,
    type text COLLATE "C" NOT NULL,
    CONSTRAINT running_jobs_pkey PRIMARY KEY (workspace_id, job_id)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=10000, vacuum_truncate=off);
CREATE INDEX overdue_attempts ON running_jobs (LEAST(lease_expires_at, times_out_at));

CREATE TABLE schedules (
    workspace_id uuid NOT NULL,
    name text COLLATE "C" NOT NULL,
    id uuid NOT NULL,
    revision bigint NOT NULL DEFAULT 1,
    cron text NOT NULL,
    time_zone text NOT NULL,
    job json NOT NULL,
    overlap text NOT NULL,
    catch_up text NOT NULL,
    paused boolean NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    next_run_at timestamp with time zone,
    put_off_until timestamp with time zone,
    done_through timestamp with time zone,
    last_run_at timestamp with time zone,
    last_job_id uuid,
    skip_code text,
    skip_message text,
    CONSTRAINT paused_has_no_next_run CHECK (NOT paused OR next_run_at IS NULL),
    CONSTRAINT schedules_catch_up_check CHECK (catch_up = ANY (ARRAY['latest', 'none'])),
    CONSTRAINT schedules_overlap_check CHECK (overlap = ANY (ARRAY['skip', 'allow'])),
    CONSTRAINT schedules_pkey PRIMARY KEY (workspace_id, name)
);
CREATE INDEX due_schedules ON schedules (next_run_at)
    WHERE next_run_at IS NOT NULL;
CREATE INDEX due_schedules_by_workspace ON schedules (workspace_id, next_run_at)
    WHERE next_run_at IS NOT NULL;

CREATE TABLE settings (
    only_row boolean NOT NULL DEFAULT true,
    max_running_jobs bigint,
    max_pending_jobs bigint NOT NULL DEFAULT 1000000,
    max_log_bytes bigint NOT NULL DEFAULT 1048576,
    max_steps bigint NOT NULL DEFAULT 10000,
    max_step_bytes bigint NOT NULL DEFAULT 8388608,
    max_children bigint NOT NULL DEFAULT 10000,
    max_suspensions bigint NOT NULL DEFAULT 10000,
    max_depth bigint NOT NULL DEFAULT 20,
    CONSTRAINT settings_only_row_check CHECK (only_row),
    CONSTRAINT settings_pkey PRIMARY KEY (only_row)
);

CREATE TABLE spec_loads (
    workspace_id uuid NOT NULL,
    spec_id uuid NOT NULL,
    sha256 text NOT NULL,
    file_id uuid,
    on_bad_row text,
    row_count bigint,
    was_whole_table boolean NOT NULL DEFAULT false,
    table_marks oid[],
    CONSTRAINT spec_loads_pkey PRIMARY KEY (workspace_id, spec_id, sha256)
);

CREATE TABLE spec_waitlists (
    workspace_id uuid NOT NULL,
    job_id uuid NOT NULL,
    spec_id uuid NOT NULL,
    writes boolean NOT NULL,
    is_let_through boolean NOT NULL DEFAULT false,
    CONSTRAINT spec_waitlists_pkey PRIMARY KEY (workspace_id, job_id)
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=1000, vacuum_truncate=off);
CREATE INDEX let_through_to_specs ON spec_waitlists (workspace_id, spec_id)
    WHERE is_let_through;
CREATE INDEX waiting_for_specs ON spec_waitlists (workspace_id, spec_id, job_id)
    WHERE NOT is_let_through;

CREATE TABLE specs (
    id uuid NOT NULL,
    workspace_id uuid NOT NULL,
    name text NOT NULL,
    version bigint NOT NULL DEFAULT 1,
    revision integer NOT NULL DEFAULT 1,
    status text NOT NULL DEFAULT 'draft',
    file_id uuid NOT NULL,
    options json NOT NULL,
    edits json NOT NULL,
    auto_load boolean NOT NULL,
    columns json NOT NULL DEFAULT '[]'::json,
    warnings json NOT NULL DEFAULT '[]'::json,
    transformed boolean NOT NULL DEFAULT false,
    table_name text NOT NULL,
    sql text,
    error text,
    error_details jsonb,
    analysis_job_id uuid,
    analysis_started_at timestamp with time zone,
    analysis_ended_at timestamp with time zone,
    search_generation integer,
    last_generation integer NOT NULL DEFAULT 0,
    search_stale boolean NOT NULL DEFAULT false,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    updated_at timestamp with time zone NOT NULL DEFAULT now(),
    dialect json,
    analyzed json,
    search_index json,
    failed_load_id uuid,
    failed_load_status text,
    edition smallint NOT NULL DEFAULT 1,
    CONSTRAINT specs_pkey PRIMARY KEY (id, workspace_id),
    CONSTRAINT specs_status_check CHECK (status = ANY (ARRAY['draft', 'processing', 'ready', 'failed']))
);
CREATE INDEX specs_by_file ON specs (file_id);
CREATE INDEX specs_by_workspace ON specs (workspace_id, id);

CREATE TABLE storage_counts (
    workspace_id uuid NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    bytes bigint NOT NULL,
    CONSTRAINT storage_counts_pkey PRIMARY KEY (workspace_id, id)
) WITH (fillfactor=30);

CREATE TABLE tallies (
    workspace_id uuid NOT NULL,
    at timestamp with time zone NOT NULL,
    type text COLLATE "C" NOT NULL,
    writer integer NOT NULL,
    completed bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    interrupted bigint NOT NULL,
    credits numeric NOT NULL,
    input_bytes bigint NOT NULL,
    wait_ms bigint NOT NULL,
    run_ms bigint NOT NULL,
    never_started bigint NOT NULL DEFAULT 0,
    timed_completions bigint NOT NULL DEFAULT 0,
    completion_ms bigint NOT NULL DEFAULT 0,
    oldest_created_at timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    CONSTRAINT tallies_pkey PRIMARY KEY (workspace_id, at, type, writer)
) WITH (fillfactor=70);
CREATE INDEX unfolded_tallies ON tallies ((writer > 0), at)
    WHERE writer >= 0;

CREATE TABLE tokens (
    id uuid NOT NULL,
    subject text NOT NULL,
    scopes text[] NOT NULL,
    workspace_ids uuid[],
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    expires_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone,
    issued_by_token_id uuid,
    types text[],
    issued_by_member text,
    CONSTRAINT tokens_pkey PRIMARY KEY (id)
);
CREATE INDEX tokens_by_issuer ON tokens (issued_by_token_id)
    WHERE issued_by_token_id IS NOT NULL;
CREATE INDEX tokens_by_member ON tokens (issued_by_member)
    WHERE issued_by_member IS NOT NULL;

CREATE TABLE type_totals (
    type text COLLATE "C" NOT NULL,
    completed bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    interrupted bigint NOT NULL,
    wait_ms bigint NOT NULL,
    run_ms bigint NOT NULL,
    CONSTRAINT type_totals_pkey PRIMARY KEY (type)
) WITH (fillfactor=50);

CREATE TABLE webhooks (
    id uuid NOT NULL,
    workspace_id uuid,
    url text NOT NULL,
    description text,
    events text[],
    enabled boolean NOT NULL DEFAULT true,
    disabled_reason text,
    sealed_secret bytea NOT NULL,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    owner_id uuid NOT NULL GENERATED ALWAYS AS (COALESCE(workspace_id, '00000000-0000-0000-0000-000000000000'::uuid)) STORED,
    types text[],
    header_names text[] NOT NULL DEFAULT '{}'::text[],
    sealed_headers bytea,
    old_sealed_secrets bytea[] NOT NULL DEFAULT '{}'::bytea[],
    old_secrets_expire_at timestamp with time zone[] NOT NULL DEFAULT '{}'::timestamp with time zone[],
    previous_secret_expires_at timestamp with time zone GENERATED ALWAYS AS (old_secrets_expire_at[1]) STORED,
    CONSTRAINT webhooks_pkey PRIMARY KEY (owner_id, id)
);
CREATE INDEX webhooks_by_workspace ON webhooks (workspace_id, id);
CREATE UNIQUE INDEX webhooks_by_id ON webhooks (id);

CREATE TABLE workers (
    token_subject text NOT NULL,
    name text NOT NULL,
    scope_hash text NOT NULL,
    types text[] NOT NULL,
    workspace_ids uuid[],
    last_seen_at timestamp with time zone NOT NULL,
    CONSTRAINT workers_pkey PRIMARY KEY (token_subject, name, scope_hash)
);

CREATE TABLE workspaces (
    id uuid NOT NULL,
    name text NOT NULL,
    retention_days double precision NOT NULL DEFAULT 30,
    max_running_jobs bigint,
    max_pending_jobs bigint,
    max_stored_bytes bigint,
    max_streams bigint,
    max_requests_per_second bigint,
    created_at timestamp with time zone NOT NULL DEFAULT now(),
    deleted_at timestamp with time zone,
    metadata json,
    oldest_kept_at timestamp without time zone NOT NULL DEFAULT '1970-01-01 00:00:00'::timestamp without time zone,
    CONSTRAINT workspaces_pkey PRIMARY KEY (id),
    CONSTRAINT workspaces_retention_days_check CHECK (retention_days > 0::double precision)
);
CREATE INDEX deleted_workspaces ON workspaces (id)
    WHERE deleted_at IS NOT NULL;
CREATE INDEX workspaces_by_expiry ON workspaces ((oldest_kept_at + retention_days * '1 day'::interval));
CREATE UNIQUE INDEX workspaces_by_name ON workspaces (lower(name));

CREATE TABLE write_probes (
    filling text NOT NULL
);

ALTER TABLE file_chunks ADD FOREIGN KEY (file_id, workspace_id) REFERENCES files(id, workspace_id) ON DELETE CASCADE;

ALTER TABLE file_objects ADD FOREIGN KEY (file_id, workspace_id) REFERENCES files(id, workspace_id) ON DELETE SET NULL (file_id);

ALTER TABLE file_uses ADD FOREIGN KEY (file_id, workspace_id) REFERENCES files(id, workspace_id);

ALTER TABLE members ADD FOREIGN KEY (workspace_id) REFERENCES workspaces(id) ON DELETE CASCADE;

ALTER TABLE spec_loads ADD FOREIGN KEY (spec_id, workspace_id) REFERENCES specs(id, workspace_id) ON DELETE CASCADE;

ALTER TABLE specs ADD FOREIGN KEY (file_id, workspace_id) REFERENCES files(id, workspace_id);

ALTER TABLE specs ADD FOREIGN KEY (workspace_id) REFERENCES workspaces(id);

ALTER TABLE webhooks ADD FOREIGN KEY (workspace_id) REFERENCES workspaces(id) ON DELETE CASCADE;
