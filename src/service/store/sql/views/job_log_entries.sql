-- Three entries are read from the job's row, so that a job that just runs writes no log rows.
create or replace view job_log_entries as
select workspace_id, job_id, entry, at, attempt, kind, actor, message
from job_logs
union all
select workspace_id, id, 0, created_at, 0, 'submitted', created_by, 'Submitted.'
from jobs
union all
select workspace_id, id, attempt_entry, attempt_started_at, attempt, 'attempt', worker,
    format('Attempt %s started.', attempt)
from jobs where attempt_entry is not null
union all
select workspace_id, id, end_entry, ended_at, attempt, 'ended', case when lease_closed_by is not null then worker end,
    initcap(status) || coalesce(': ' || error, '.')
from jobs where end_entry is not null;

comment on view job_log_entries is 'Internal: every job''s log, held data included.';
