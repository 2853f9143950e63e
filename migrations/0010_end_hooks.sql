-- What a built-in job type can tell the queue about itself.

alter table jobdock.job_types
    -- A function in this schema, which `end_jobs` calls with the ids of the type's jobs that it has just ended.
    add column end_hook text,
    -- Set if callers may neither submit nor retry the type's jobs. It completes "They are made by".
    add column made_by text,
    add constraint only_built_in_types_have_hooks check (built_in or end_hook is null);
