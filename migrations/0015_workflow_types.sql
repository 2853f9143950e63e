-- A type's gate before its jobs start, and the types that its jobs may start.

alter table jobdock.job_types
    add column requires_approval boolean not null default false,
    add column child_types text[] not null default '{}',
    add constraint has_one_gate check (not (requires_approval and (requires_release or manual)));
