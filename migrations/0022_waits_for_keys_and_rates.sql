-- A pending job can wait in line for a concurrency key, or for a rate limit.

alter table jobdock.pending_jobs
    -- Null once the job has started, since it keeps its key from then on.
    add column concurrency_key text collate "C",
    -- The line that it stands in, if its type's rate limit is by workspace or by key.
    add column rate_key text collate "C",
    -- On the release job of a manual job, which counts towards maxPendingJobs in that job's place.
    add column is_counted boolean not null default false,
    drop constraint known_wait_reason,
    add constraint known_wait_reason check (awaits = any ('{
        worker, time, check, dependencies, approval, children, callback, key, rate,
        items, source, decision, start_decision}'
    )) not valid;
