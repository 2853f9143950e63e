-- What a pending job can wait for.

alter table jobdock.pending_jobs
    add constraint known_wait_reason check (awaits = any ('{worker, time, check, items, source, decision}')) not valid,
    add constraint waits_for_a_set_time check (awaits <> 'time' or run_at is not null) not valid;
