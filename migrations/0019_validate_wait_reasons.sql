-- Apart from 0018, because this scan holds up neither readers nor writers.

alter table jobdock.pending_jobs validate constraint known_wait_reason;
