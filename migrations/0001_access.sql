-- Who may do what, and the operator's catalogue.

create table jobdock.workspaces (
    id uuid primary key,
    name text not null,
    retention_days float8 not null default 30 check (retention_days > 0),
    -- A null limit follows the server's default.
    max_running_jobs bigint,
    max_pending_jobs bigint,
    max_stored_bytes bigint,
    max_streams bigint,
    max_requests_per_second bigint,
    created_at timestamptz not null default now(),
    -- Hidden and renamed at once; what it owns is then removed in small steps.
    deleted_at timestamptz
);
create unique index workspaces_by_name on jobdock.workspaces (lower(name));

create table jobdock.tokens (
    id uuid primary key,
    subject text not null,
    scopes text[] not null,
    -- Null grants every workspace, future ones included.
    workspace_ids uuid[],
    created_by text not null,
    created_at timestamptz not null default now(),
    expires_at timestamptz not null,
    revoked_at timestamptz
);

create table jobdock.members (
    workspace_id uuid not null references jobdock.workspaces on delete cascade,
    subject text not null,
    scopes text[] not null,
    created_at timestamptz not null default now(),
    primary key (workspace_id, subject)
);
create index members_by_subject on jobdock.members (subject);

create table jobdock.job_types (
    name text collate "C" primary key,
    description text,
    input_schema json,
    max_attempts int not null default 3,
    backoff_seconds float8 not null default 5,
    timeout_seconds int not null default 86400,
    max_running int,
    credits float8 not null default 0,
    requires_release boolean not null default false,
    manual boolean not null default false,
    tool boolean not null default false,
    paused boolean not null default false,
    built_in boolean not null default false
);

-- The server's settings that SQL needs too, written at each start.
create table jobdock.settings (
    only_row boolean primary key default true check (only_row),
    max_running_jobs bigint,
    max_pending_jobs bigint not null default 1000000,
    max_log_bytes bigint not null default 1048576
);
insert into jobdock.settings default values;

-- Which functions and views are installed.
create table jobdock.routines (
    only_row boolean primary key default true check (only_row),
    revision int not null,
    checksum text not null
);
insert into jobdock.routines (revision, checksum) values (0, '');
