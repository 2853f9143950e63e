-- More that a pending job can wait for.

drop index jobdock.undecided_jobs;

alter table jobdock.pending_jobs
    drop constraint known_wait_reason,
    add constraint known_wait_reason check (awaits = any (
        '{worker, time, check, dependencies, approval, children, callback, items, source, decision, start_decision}'
    )) not valid;
