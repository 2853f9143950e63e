-- What a job's timeline shows: every run, when each step began, and where a run failed.

-- Runs that were suspended or handed back share their attempt's number. `entry` is the run's first in the log.
alter table jobdock.job_attempts
    add column entry integer not null default 0,
    add column closed_by text not null default 'fail',
    add column traceback text,
    drop constraint job_attempts_pkey,
    add primary key (job_id, attempt, entry, workspace_id);

alter table jobdock.job_steps add column began_at timestamptz;

alter table jobdock.jobs add column traceback text;
