-- Where claims begin to look. queue_heads.sql and turns.sql say how these tables are used.

create table jobdock.queue_heads (
    workspace_id uuid not null,
    job_id uuid not null,
    id uuid not null default gen_random_uuid(),
    priority int not null,
    -- Its workspace is at its cap on running jobs.
    is_set_aside boolean not null default false,
    type text collate "C" not null,
    primary key (workspace_id, type, priority, job_id, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);
create index heads_in_turn on jobdock.queue_heads (type, workspace_id, priority desc, job_id) where not is_set_aside;

-- Whose turn came last, for each combination of types and workspaces that workers ask for. It takes the place of
-- claim_cursors. `number` grows with each turn, so the index leads straight to the row's newest version.
create unlogged table jobdock.claim_turns (
    key int not null,
    number bigint not null,
    workspace_id uuid not null,
    primary key (key, number)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
