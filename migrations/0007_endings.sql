-- How a job can end, and what the steps of `end_jobs` pass to each other.

alter table jobdock.ended_jobs
    add constraint known_ending check (status = any ('{completed, failed, cancelled, interrupted}')) not valid;

-- Jobs that have just ended, and are alike in everything before `job_ids`.
create type jobdock.ended_group as (
    workspace_id uuid,
    type text,
    kind text,
    status text,
    release_status text,
    batch_id uuid,
    had_worker boolean,
    job_ids uuid[],
    credits numeric,
    input_bytes bigint,
    waited interval,
    ran interval
);
