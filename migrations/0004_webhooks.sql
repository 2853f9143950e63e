-- Webhook endpoints, and the outbox of what they must be told.

create table jobdock.webhooks (
    id uuid not null,
    workspace_id uuid not null references jobdock.workspaces on delete cascade,
    url text not null,
    description text,
    -- Null wants every event, future kinds included.
    events text[],
    enabled boolean not null default true,
    disabled_reason text,
    sealed_secret bytea not null,
    previous_sealed_secret bytea,
    previous_secret_expires_at timestamptz,
    created_at timestamptz not null default now(),
    primary key (workspace_id, id)
);

create table jobdock.deliveries (
    id uuid not null,
    workspace_id uuid not null,
    webhook_id uuid not null,
    event text not null,
    job_id uuid,
    spec_id uuid,
    -- The job's or spec's row at the time of the event. It outlives edits and expiry.
    subject json,
    status text not null default 'pending' check (status in ('pending', 'retrying', 'delivered', 'failed')),
    -- Fences a sender that was given up on.
    claims int not null default 0,
    -- The place in the retry schedule. A replay resets it.
    failures int not null default 0,
    attempts jsonb not null default '[]',
    next_attempt_at timestamptz,
    created_at timestamptz not null,
    primary key (id, workspace_id),
    constraint open_while_scheduled check ((next_attempt_at is null) = (status in ('delivered', 'failed')))
);
create index deliveries_by_workspace on jobdock.deliveries (workspace_id, id);
create index deliveries_by_job on jobdock.deliveries (job_id) where job_id is not null;
create index due_deliveries on jobdock.deliveries (webhook_id, next_attempt_at) where next_attempt_at is not null;
create index troubled_deliveries on jobdock.deliveries (workspace_id, id) where status in ('retrying', 'failed');
