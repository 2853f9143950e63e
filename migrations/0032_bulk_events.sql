-- The events of a change that would make very many deliveries at once. They are turned into deliveries in steps.

create table jobdock.bulk_events (
    workspace_id uuid not null,
    id uuid not null,
    event text not null,
    job_id uuid not null,
    subject json not null,
    -- The endpoints that wanted the event when it happened.
    webhook_ids uuid[] not null,
    created_at timestamptz not null,
    primary key (workspace_id, id)
);
