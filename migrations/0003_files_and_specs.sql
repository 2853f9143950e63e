-- Files, stored in chunks so that every replica can serve them, and the specs that load them.

create table jobdock.files (
    id uuid not null,
    workspace_id uuid not null,
    name text not null,
    state text not null check (state in ('awaited', 'receiving', 'stored', 'dropped')),
    size bigint not null default 0,
    sha256 text,
    -- The job whose output this is. Its hold covers the file.
    job_id uuid,
    created_by text not null,
    created_at timestamptz not null default now(),
    -- When retention last found it in use.
    idle_since timestamptz not null default now(),
    primary key (id, workspace_id)
);
create index files_by_workspace on jobdock.files (workspace_id) include (size, state);
create index files_by_job on jobdock.files (job_id) where job_id is not null;
create index idle_files on jobdock.files (workspace_id, idle_since) where job_id is null;
create index unfinished_files on jobdock.files (created_at) where state in ('awaited', 'receiving');

create table jobdock.file_chunks (
    file_id uuid not null,
    workspace_id uuid not null,
    index int not null,
    bytes bytea not null,
    primary key (file_id, index, workspace_id),
    foreign key (file_id, workspace_id) references jobdock.files on delete cascade
);
-- Compressing would cost more time than the write it saves.
alter table jobdock.file_chunks alter bytes set storage external;

-- Keeps a job's input files for as long as the job.
create table jobdock.file_uses (
    job_id uuid not null,
    file_id uuid not null,
    workspace_id uuid not null,
    primary key (job_id, file_id, workspace_id),
    foreign key (file_id, workspace_id) references jobdock.files
);
create index file_uses_by_file on jobdock.file_uses (file_id);

create table jobdock.specs (
    id uuid not null,
    workspace_id uuid not null references jobdock.workspaces,
    name text not null,
    version bigint not null default 1,
    -- Counts edits. A job remembers the revision that it was submitted for.
    revision int not null default 1,
    status text not null default 'draft' check (status in ('draft', 'processing', 'ready', 'failed')),
    file_id uuid not null,
    options json not null,
    edits json not null,
    auto_load boolean not null,
    -- From the last analysis that succeeded: what the table holds now.
    columns json not null default '[]',
    warnings json not null default '[]',
    transformed boolean not null default false,
    table_name text not null,
    sql text,
    error text,
    error_details jsonb,
    analysis_job_id uuid,
    analysis_started_at timestamptz,
    analysis_ended_at timestamptz,
    search_generation int,
    -- No generation's number is used twice, even after an edit has evicted it.
    last_generation int not null default 0,
    search_stale boolean not null default false,
    created_by text not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (id, workspace_id),
    foreign key (file_id, workspace_id) references jobdock.files
);
create index specs_by_workspace on jobdock.specs (workspace_id, id);
create index specs_by_file on jobdock.specs (file_id);

-- Tables whose owner is gone. Dropping one waits for its readers, so it is done apart from the delete.
create table jobdock.orphan_tables (name text primary key);
