-- Triggers that watch every start, and every change of input.

create table public.broken (what text, job_id uuid);
create table public.starts (type text, workspace_id uuid, rate_key text, at timestamptz, under_way bigint);

-- It runs at commit and under a lock, so the second of two racing claims counts the first one's jobs.
create function public.watch_start() returns trigger language plpgsql as $$ begin
    perform pg_advisory_xact_lock(hashtext('watch_start'));
    insert into public.starts
    select new.type, new.workspace_id, new.rate_key, new.attempt_started_at, count(*)
    from jobdock.jobs
    where (workspace_id, type, concurrency_key) = (new.workspace_id, new.type, new.concurrency_key)
        and started_at is not null and ended_at is null;
    insert into public.broken select 'a start before runAt', new.id where new.run_at > new.attempt_started_at + '1 ms';
    return null;
end $$;
create constraint trigger watch_start after update on jobdock.jobs initially deferred for each row
    when (old.status = 'pending' and new.status = 'processing' and new.kind = 'work')
    execute function public.watch_start();

create function public.watch_twins() returns trigger language plpgsql as $$ begin
    perform pg_advisory_xact_lock(hashtext('watch_start'));
    insert into public.broken select 'two jobs wait with one dedupe key', new.id
    from jobdock.jobs
    where (workspace_id, type, dedupe_key) = (new.workspace_id, new.type, new.dedupe_key)
        and started_at is null and ended_at is null and id <> new.id;
    return null;
end $$;
create constraint trigger watch_twins after insert on jobdock.jobs initially deferred for each row
    when (new.dedupe_key is not null)
    execute function public.watch_twins();

create table public.replacements (job_id uuid);

create function public.watch_input() returns trigger language plpgsql as $$ begin
    insert into public.replacements values (new.id);
    insert into public.broken select what, new.id from (values
        ('input replaced after the start', old.started_at is not null or old.ended_at is not null),
        ('debounced past maxWaitSeconds', new.run_at > new.created_at + '300 ms')
    ) checks(what, is_broken) where is_broken;
    return null;
end $$;
create trigger watch_input after update on jobdock.jobs for each row when (old.input::text <> new.input::text)
    execute function public.watch_input();

-- A later job's bookmark could hide that a job had none, so this looks at each commit.
create function public.watch_bookmarks() returns trigger language plpgsql as $$ begin
    insert into public.broken select 'a job has no bookmark', job_id
    from jobdock.pending_jobs job
    where awaits = 'worker' and not exists (
        select from jobdock.queue_bookmarks bookmark
        where (bookmark.workspace_id, bookmark.type, bookmark.priority) = (job.workspace_id, job.type, job.priority)
            and bookmark.job_id <= job.job_id);
    return null;
end $$;
create constraint trigger watch_bookmarks after insert or update on jobdock.pending_jobs initially deferred for each row
    when (new.awaits = 'worker')
    execute function public.watch_bookmarks();
