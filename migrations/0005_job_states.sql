-- The states that a job can be in. `not valid` spares reading the table while it is locked: 0008 does that.

alter table jobdock.jobs
    add constraint known_kind check (kind = any ('{work, batch, release}')) not valid,
    add constraint known_status
        check (status = any ('{pending, processing, completed, failed, cancelled, interrupted}')) not valid,
    add constraint known_release_status
        check (release_status = any ('{pending, released, rejected, withdrawn}')) not valid,
    add constraint known_webhook_status
        check (webhook_status = any ('{pending, retrying, delivered, failed}')) not valid,
    add constraint runs_with_a_start_time check (status <> 'processing' or started_at is not null) not valid,
    add constraint release_status_needs_a_pair
        check ((release_status is null) = (coalesce(release_id, source_id) is null)) not valid;
