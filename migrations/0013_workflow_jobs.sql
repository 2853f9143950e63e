-- What a job's own row says about its place in a workflow.

alter table jobdock.jobs
    -- On a job that a person must approve before it starts, and on its release job.
    add column requires_approval boolean not null default false,
    -- dependencies, children or callback. A claim clears it.
    add column waits_for text,
    -- `after`, as it was submitted. job_links has what the job really waits for.
    add column after_ids uuid[],
    add column on_dependency_failure text,
    add column spawned_by uuid,
    add column step text,
    -- It has a row in job_contexts, or its batch has.
    add column has_context boolean not null default false,
    -- It is at one end of a link, so its ending needs a follow-up.
    add column is_followed boolean not null default false,
    -- The result or input that a reviewer replaced.
    add column original json,
    add column decided_via text,
    add column retried_as uuid,
    -- The job that took its place when a reviewer asked for changes.
    add column revised_as uuid;

alter type jobdock.ended_group
    add attribute requires_approval boolean,
    add attribute is_followed boolean;

-- `new_job` with room to grow: a server names every field of a record that it sends, so no field can be added later.
create type jobdock.requested_job as (
    workspace_id uuid,
    type text,
    created_by text,
    ref text,
    metadata text,
    input text,
    input_file_ids uuid[],
    size bigint,
    priority int,
    run_at timestamptz,
    start_by timestamptz,
    requires_release boolean,
    spec_id uuid,
    spec_revision int,
    retry_of uuid,
    idempotency_key text,
    fingerprint bytea,
    -- Null for most jobs. `JobOptions` in the Rust source lists the keys.
    options jsonb
);
