-- Work that a transaction leaves to a background task. deferred_work.sql lists the tasks.
create table jobdock.deferred_work (
    workspace_id uuid not null,
    id uuid not null default gen_random_uuid(),
    due_at timestamptz not null default clock_timestamp(),
    job_id uuid,
    task text not null check (task in ('tell_waiters', 'stop_children', 'key', 'rate')),
    type text,
    key text,
    primary key (workspace_id, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);

create index due_work on jobdock.deferred_work (task, due_at);
create index deferred_work_by_key on jobdock.deferred_work (workspace_id, type, key) where key is not null;

insert into jobdock.deferred_work (workspace_id, task, job_id)
select workspace_id, task, job_id from jobdock.follow_ups order by id;

insert into jobdock.deferred_work (workspace_id, task, type, key, due_at)
select workspace_id, kind, type, key, due_at from jobdock.line_notes;

drop table jobdock.follow_ups, jobdock.line_notes;
