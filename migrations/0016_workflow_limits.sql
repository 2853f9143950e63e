-- The limits on one job's workflow.

alter table jobdock.settings
    add column max_steps bigint not null default 10000,
    add column max_step_bytes bigint not null default 8388608,
    add column max_children bigint not null default 10000,
    add column max_suspensions bigint not null default 10000,
    add column max_depth bigint not null default 20;
