-- Jobs that are made again and again, at the times of a cron expression.

create table jobdock.schedules (
    workspace_id uuid not null,
    name text collate "C" not null,
    -- Stands in file_uses in the place of a job's id, to keep the files of `job`.
    id uuid not null,
    -- Grows with each edit.
    revision bigint not null default 1,
    cron text not null,
    time_zone text not null,
    job json not null,
    overlap text not null check (overlap in ('skip', 'allow')),
    catch_up text not null check (catch_up in ('latest', 'none')),
    paused boolean not null,
    -- Whoever last set `job`. Its jobs are made in that name.
    created_by text not null,
    created_at timestamptz not null,
    updated_at timestamptz not null,

    next_run_at timestamptz,
    -- Set when a run could not be carried out, so that it does not stand in the way of the others.
    put_off_until timestamptz,
    -- The newest of its times that has been run or skipped. No time up to this one runs again.
    done_through timestamptz,
    last_run_at timestamptz,
    last_job_id uuid,
    -- Why the last run made no job.
    skip_code text,
    skip_message text,

    primary key (workspace_id, name),
    constraint paused_has_no_next_run check (not paused or next_run_at is null)
);
create index due_schedules on jobdock.schedules (next_run_at) where next_run_at is not null;
create index due_schedules_by_workspace on jobdock.schedules (workspace_id, next_run_at) where next_run_at is not null;

-- One run of a schedule, as the steps of `run_schedules` pass it to each other.
create type jobdock.schedule_run as (
    workspace_id uuid,
    name text,
    id uuid,
    revision bigint,
    -- The schedule's next_run_at before and after. Both are null for a run that a caller asked for.
    was_due_at timestamptz,
    next_run_at timestamptz,
    scheduled_for timestamptz,
    -- Where its job is among the requests, from 1.
    request_place int,
    job_id uuid,
    skip_code text,
    skip_message text
);
