-- What a pending job waits for, which is `pending_jobs.awaits`. A claim sees only the jobs that await `worker`.
--
--   check      the service, to check its input         input_checks.sql
--   time       its run_at                              schedule.sql
--   worker     its turn                                claim.sql
--   items      (a batch) its first item, to start      batches.sql
--   source     (a release job) the held job, to end    releases.sql
--   decision   (a release job) a person                releases.sql

-- The first thing that stands between a job and a worker. Whatever queues a job, or ends one of its waits, asks this,
-- and has locked the job's row. `check` stays first, because nothing but `awaits` remembers that a job is unchecked.
create or replace function wait_reason(job jobs, checked boolean, now timestamptz) returns text
language sql immutable
return case
    when not checked then 'check'
    when (job).run_at > now then 'time'
    else 'worker'
end;

-- The signal for whoever can end this wait.
create or replace function wake_for(workspace_id uuid, type text, awaits text) returns change
language sql immutable
return signal(workspace_id, case awaits
    when 'check' then 'checks'
    when 'time' then 'schedule'
    when 'worker' then 'work:' || type
end);
