-- What a job remembers between its runs, and which other jobs it waits for. A job's rows in the first three tables
-- belong to whoever has locked its family.

create table jobdock.job_contexts (
    workspace_id uuid not null,
    job_id uuid not null,
    -- How many more links or callbacks must arrive to end the job's wait, and how many of the open ones are links.
    awaited int not null default 0,
    awaited_links int not null default 0,
    links int not null default 0,
    settled_links int not null default 0,
    children int not null default 0,
    suspensions int not null default 0,
    steps int not null default 0,
    step_bytes bigint not null default 0,
    outcome_bytes bigint not null default 0,
    -- How many of its output files, from the first, outlive a failed attempt.
    kept_outputs int not null default 0,
    -- The attempts before it last got further, which no longer count towards max_attempts.
    attempts_forgiven int not null default 0,
    feedback json[],
    primary key (workspace_id, job_id)
) with (fillfactor = 70);

create table jobdock.job_steps (
    workspace_id uuid not null,
    job_id uuid not null,
    name text collate "C" not null,
    place int not null,
    is_callback boolean not null,
    -- The suspension that waits, or waited, for this callback.
    awaited_in int,
    -- Null until a callback is answered.
    value json,
    saved_at timestamptz,
    primary key (workspace_id, job_id, name)
);
-- The condition always holds. It keeps the planner from walking this index for a statement that looks for a name.
create index steps_in_order on jobdock.job_steps (workspace_id, job_id, place) where place > 0;

-- `job_id` may wait for `linked_id`.
create table jobdock.job_links (
    workspace_id uuid not null,
    job_id uuid not null,
    linked_id uuid not null,
    place int not null,
    -- A former child was replaced when a reviewer asked for changes.
    role text not null check (role in ('dependency', 'child', 'former_child')),
    step text collate "C",
    -- What the step started, in words: a type, or a batch of one.
    started text,
    stops_with_parent boolean not null default false,
    -- The suspension that waits, or waited, for it. Dependencies are awaited in number 0.
    awaited_in int,
    -- These three are set once, when `job_id` is told that the other has settled.
    settled_order int,
    succeeded boolean,
    outcome_bytes bigint,
    primary key (workspace_id, job_id, linked_id, place)
);
-- The conditions keep the planner from walking an index for a statement that does not give that column.
create index links_by_target on jobdock.job_links (workspace_id, linked_id, settled_order, job_id)
    where linked_id is not null;
create unique index children_by_step on jobdock.job_links (workspace_id, job_id, step) where step is not null;

-- What remains to be done to other jobs because of this one.
create table jobdock.follow_ups (
    id uuid not null,
    workspace_id uuid not null,
    job_id uuid not null,
    task text not null check (task in ('tell_waiters', 'stop_children')),
    primary key (id, workspace_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
