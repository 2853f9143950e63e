-- What a submit can say about when and how its job runs, and the schedule that made it.

alter table jobdock.jobs
    add column concurrency_key text collate "C",
    add column rate_key text collate "C",
    add column dedupe_key text collate "C",
    -- These two are null unless the submit lowered its type's values.
    add column own_max_attempts int,
    add column timeout_seconds int,
    add column schedule_name text,
    add column scheduled_for timestamptz;

alter type jobdock.ended_group add attribute concurrency_keys text[];
