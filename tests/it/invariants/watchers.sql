-- Triggers that watch every write, and keep what retention removes so that it can still be checked.

create table public.broken (what text, job_id uuid);
create table public.awaited_release (job_id uuid);

create function public.watch_update() returns trigger language plpgsql as $$ begin
    insert into public.broken select what, new.id from (values
        ('a terminal status changed', old.ended_at is not null
            and (new.status, new.result::text, new.credits) is distinct from (old.status, old.result::text, old.credits)),
        ('a second live lease', old.status = 'processing' and new.lease is distinct from old.lease),
        ('an attempt after commit', old.committed and new.status = 'pending'),
        ('cancelled after commit', new.committed and new.status = 'cancelled'),
        ('the version went back', new.version < old.version),
        ('a job changed its workspace', new.workspace_id <> old.workspace_id)
    ) checks(what, is_broken) where is_broken;
    insert into public.awaited_release select new.id
    where old.ended_at is null and new.status = 'completed' and new.release_status = 'pending';
    return null;
end $$;
create trigger watch_update after update on jobdock.jobs for each row execute function public.watch_update();

-- How many jobs were running under each cap, whenever one more started.
create table public.cap_readings (cap text, most bigint, running bigint);

-- It runs at commit and under a lock, so the second of two racing claims counts the first one's jobs.
-- By then both have chosen their jobs, so the lock hides no race.
create function public.watch_start() returns trigger language plpgsql as $$ begin
    perform pg_advisory_xact_lock(hashtext('watch_start'));
    insert into public.cap_readings
    select 'workspace', max_running_jobs,
        (select count(*) from jobdock.jobs where status = 'processing' and workspace_id = new.workspace_id and type <> 'batch')
    from jobdock.workspaces where id = new.workspace_id and max_running_jobs is not null
    union all
    select 'type', max_running, (select count(*) from jobdock.jobs where status = 'processing' and type = new.type)
    from jobdock.job_types where name = new.type and max_running is not null;
    return null;
end $$;
create constraint trigger watch_start after update on jobdock.jobs initially deferred for each row
    when (old.status = 'pending' and new.status = 'processing' and new.type <> 'batch')
    execute function public.watch_start();

create table public.expired_jobs (like jobdock.jobs);
create view public.every_job as table jobdock.jobs union all table public.expired_jobs;

-- It runs at commit, by when the whole family must be gone.
create function public.watch_expiry() returns trigger language plpgsql as $$ begin
    insert into public.expired_jobs select old.*;
    insert into public.broken select what, old.id from (values
        ('an open job expired', old.ended_at is null),
        ('a job expired early', clock_timestamp() < old.ended_at
            + (select retention_days * interval '1 day' from jobdock.workspaces where id = old.workspace_id)),
        ('a family expired in part', exists (
            select from jobdock.jobs kept
            where kept.id in (old.parent_id, old.source_id, old.release_id)
                or old.id in (kept.parent_id, kept.source_id, kept.release_id)))
    ) checks(what, is_broken) where is_broken;
    return null;
end $$;
create constraint trigger watch_expiry after delete on jobdock.jobs initially deferred for each row
    execute function public.watch_expiry();

create table public.every_delivery (job_id uuid, workspace_id uuid, webhook_id uuid);

create function public.watch_delivery() returns trigger language plpgsql as $$ begin
    insert into public.every_delivery values (new.job_id, new.workspace_id, new.webhook_id);
    return null;
end $$;
create trigger watch_delivery after insert on jobdock.deliveries for each row execute function public.watch_delivery();

-- The rows that belong to a job and go with it. Deliveries do not: they have a retention of their own.
create view public.job_parts (part, job_id, workspace_id) as
select 'log entry', job_id, workspace_id from jobdock.job_logs
union all select 'idempotency key', job_id, workspace_id from jobdock.idempotency_keys
union all select 'input file', job_id, workspace_id from jobdock.file_uses
union all select 'output file', job_id, workspace_id from jobdock.files where job_id is not null
union all select 'pending row', job_id, workspace_id from jobdock.pending_jobs
union all select 'running row', job_id, workspace_id from jobdock.running_jobs
union all select 'ended row', job_id, workspace_id from jobdock.ended_jobs;
