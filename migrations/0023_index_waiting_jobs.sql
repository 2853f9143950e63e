-- The lines for keys and rates, and each workspace's jobs that wait for a time.

alter table jobdock.pending_jobs validate constraint known_wait_reason;

create index jobs_in_line_for_a_key on jobdock.pending_jobs (workspace_id, type, concurrency_key, priority desc, job_id)
    where concurrency_key is not null and awaits in ('key', 'rate', 'worker');
create index jobs_in_line_for_a_rate on jobdock.pending_jobs (workspace_id, type, rate_key, priority desc, job_id)
    where rate_key is not null and awaits in ('rate', 'worker');
create index scheduled_jobs_by_workspace on jobdock.pending_jobs (workspace_id, run_at) where awaits = 'time';
