-- PostgreSQL prepares each check anew for every statement, which cost more than a claim's own work. The tests run
-- under these rules instead.
alter table jobdock.jobs
    drop constraint ends_with_a_time,
    drop constraint known_kind,
    drop constraint known_release_status,
    drop constraint known_status,
    drop constraint known_webhook_status,
    drop constraint release_status_needs_a_pair,
    drop constraint runs_with_a_start_time;
alter table jobdock.pending_jobs drop constraint known_wait_reason, drop constraint waits_for_a_set_time;
alter table jobdock.ended_jobs drop constraint known_ending;

-- Background work goes from one workspace to the next.
create index work_on_jobs on jobdock.deferred_work (workspace_id, task, due_at) where key is null;

-- In UTC, since an index cannot depend on a time zone. Nothing that the workspace keeps is older.
alter table jobdock.workspaces add column oldest_kept_at timestamp not null default 'epoch';
create index workspaces_by_expiry on jobdock.workspaces ((oldest_kept_at + retention_days * interval '1 day'));
create index deleted_workspaces on jobdock.workspaces (id) where deleted_at is not null;
create index dropped_files on jobdock.files (workspace_id) where job_id is null and idle_since = '-infinity';

-- Tells at once that no type has a price.
create index priced_types on jobdock.job_types (name) where credits <> 0;
