-- A retry goes on from where the old job got to.

create function resume(old jobs, new jobs) returns change[]
language plpgsql as $$
declare
    context job_contexts := context_of(old.workspace_id, old.id);
begin
    if coalesce(context.steps + context.children, 0) = 0 then
        return null;
    end if;
    perform open_context(new);
    -- The steps behind an edited result may show what the reviewer replaced.
    if old.original is null or old.requires_approval then
        perform inherit_steps(old, new);
    end if;
    if old.status <> 'completed' then
        perform inherit_outputs(old, new, context.kept_outputs);
    end if;
    return inherit_children(old, new, context.settled_links);
end $$;

-- A callback that was never answered is left behind. Its URL led to the old job.
create function inherit_steps(old jobs, new jobs) returns void
language plpgsql as $$
begin
    with copied as (
        insert into job_steps (workspace_id, job_id, name, place, is_callback, value, saved_at)
        select workspace_id, new.id, name, row_number() over (order by place), is_callback, value, saved_at
        from job_steps
        where workspace_id = old.workspace_id and job_id = old.id and value is not null
        returning octet_length(name) + octet_length(value::text) as bytes
    )
    update job_contexts set (steps, step_bytes) = (select count(*), coalesce(sum(bytes), 0) from copied)
    where (workspace_id, job_id) = (new.workspace_id, new.id);
end $$;

-- The steps that uploaded these files will not run again. An earlier retry may have taken the files, and keeps them
-- unless it too has ended without completing.
create function inherit_outputs(old jobs, new jobs, kept int) returns void
language plpgsql as $$
declare
    taken jsonb;
begin
    with listed as materialized (
        select entry, place, (entry ->> 'fileId')::uuid as file_id
        from jsonb_array_elements(first_outputs(old.output_files, kept)) with ordinality output(entry, place)
    ), moved as (
        update files file set job_id = new.id
        from listed
        where file.id === listed.file_id
            and (select not is_open(status) and status <> 'completed' from jobs where id = file.job_id)
        returning listed.entry, listed.place
    )
    select jsonb_agg(entry order by place) into taken from moved;
    if taken is not null then
        update jobs set output_files = taken where id = new.id;
        update job_contexts set kept_outputs = jsonb_array_length(taken)
        where (workspace_id, job_id) = (new.workspace_id, new.id);
    end if;
end $$;

-- The children that succeeded or committed keep their order, so that a race comes out as it did.
create function inherit_children(old jobs, new jobs, settled_before int) returns change[]
language plpgsql as $$
declare
    context job_contexts := context_of(new.workspace_id, new.id);
    kept record;
begin
    with copied as (
        insert into job_links (
            workspace_id, job_id, linked_id, place, role, step, started, settled_order, succeeded, outcome_bytes)
        select workspace_id, new.id, linked_id, context.links + row_number() over (order by place), role, step, started,
            context.settled_links + settled_order, succeeded, outcome_bytes
        from job_links
        where workspace_id = old.workspace_id and job_id = old.id and role = 'child' and is_worth_keeping(linked_id)
        returning linked_id, settled_order, outcome_bytes
    )
    select count(*) as links, coalesce(sum(outcome_bytes), 0) as bytes,
        array_agg(linked_id) filter (where settled_order is null) as untold_ids
    into kept
    from copied;

    update job_contexts set
        links = links + kept.links,
        children = kept.links,
        settled_links = settled_links + settled_before,
        outcome_bytes = outcome_bytes + kept.bytes
    where (workspace_id, job_id) = (new.workspace_id, new.id);
    return defer_for_jobs(new.workspace_id, kept.untold_ids, 'tell_waiters')
        || note_settled(
            new.workspace_id, array_fill(new.id, array[coalesce(cardinality(kept.untold_ids), 0)]), kept.untold_ids);
end $$;

create function is_worth_keeping(child_id uuid) returns boolean
language plpgsql stable as $$
begin
    return (select is_settled(job) and has_succeeded(job) from jobs job where id = child_id)
        or exists (select from jobs where is_in_family(id, child_id) and committed);
end $$;
