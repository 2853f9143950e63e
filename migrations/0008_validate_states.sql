-- Checks the rows that are older than the constraints. These locks hold up neither readers nor writers. They are
-- taken first, so that a long scan is not thrown away because a later lock is busy.

lock table jobdock.jobs, jobdock.pending_jobs, jobdock.ended_jobs in share update exclusive mode;

alter table jobdock.jobs
    validate constraint known_kind,
    validate constraint known_status,
    validate constraint known_release_status,
    validate constraint known_webhook_status,
    validate constraint runs_with_a_start_time,
    validate constraint release_status_needs_a_pair;

alter table jobdock.pending_jobs
    validate constraint known_wait_reason,
    validate constraint waits_for_a_set_time;

alter table jobdock.ended_jobs
    validate constraint known_ending;
