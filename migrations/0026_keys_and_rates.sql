-- What keys, rate limits and dedupe have to remember.

-- The jobs that have started with a concurrency key, and have not ended.
create table jobdock.key_holders (
    workspace_id uuid not null,
    job_id uuid not null,
    type text collate "C" not null,
    key text collate "C" not null,
    primary key (workspace_id, type, key, job_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);

-- A row for each claim that started jobs under a rate limit. A limit by type has the nil id as its workspace.
create table jobdock.rate_starts (
    workspace_id uuid not null,
    at timestamptz not null,
    expires_at timestamptz not null,
    -- The starts of this row and of all before it. So two rows tell how many came between them.
    total bigint not null,
    starts int not null,
    type text collate "C" not null,
    key text collate "C" not null,
    primary key (workspace_id, type, key, at, total)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
create index expiring_rate_starts on jobdock.rate_starts (expires_at);

-- A line of jobs that must be looked at again, at `due_at`.
create table jobdock.line_notes (
    workspace_id uuid not null,
    id uuid not null default gen_random_uuid(),
    due_at timestamptz not null default clock_timestamp(),
    type text collate "C" not null,
    kind text collate "C" not null check (kind in ('key', 'rate')),
    key text collate "C" not null,
    primary key (workspace_id, type, kind, key, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
create index due_line_notes on jobdock.line_notes (due_at);

create table jobdock.dedupe_keys (
    workspace_id uuid not null,
    type text collate "C" not null,
    key text collate "C" not null,
    -- A hash of what else two requests must share: their gate and their `after`.
    variant bytea not null,
    -- Newest first: the last job made under this key, and those that were open then.
    job_ids uuid[] not null,
    -- Debouncing moves the newest job's start no further than this.
    latest_start timestamptz,
    primary key (workspace_id, type, key, variant)
);
