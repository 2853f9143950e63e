-- A retry goes on from where the old job got to.

create function resume(old jobs, new jobs) returns change[]
language plpgsql as $$
declare
    context job_contexts := context_of(old.workspace_id, old.id);
    has_edited_result boolean := old.original is not null and not old.requires_approval;
    changes change[];
begin
    if coalesce(context.steps + context.links, 0) = 0 then
        return null;
    end if;
    perform open_context(new);
    -- The steps behind an edited result may show what the reviewer replaced.
    if not has_edited_result then
        perform inherit_steps(old, new);
    end if;
    if old.status <> 'completed' then
        perform inherit_outputs(old, new, context.kept_outputs);
    end if;
    changes := inherit_children(old, new, context.settled_links);
    -- They are now part of the new job's work, and are let out with that.
    if not has_edited_result and holds_its_children(old.workspace_id, new.id)
        and holds_its_children(old.workspace_id, old.id)
    then
        perform move_holds(new.workspace_id, new.id, from_parent => old.id, to_parent => new.id);
    end if;
    return changes;
end $$;

-- It keeps the values, the sleeps, and the failures and timeouts that the job went on from. An open callback is left
-- behind, as its URL led to the old job.
create function inherit_steps(old jobs, new jobs) returns void
language plpgsql as $$
declare
    settled_before int := (context_of(new.workspace_id, new.id)).settled_links;
begin
    with copied as (
        insert into job_steps (
            workspace_id, job_id, name, place, is_callback, value, began_at, saved_at,
            settled_order, failure, is_handled, annotations, deadline, timed_out)
        select workspace_id, new.id, name, row_number() over (order by place), is_callback, value, began_at, saved_at,
            settled_before + settled_order, failure, is_handled, annotations, deadline, timed_out
        from job_steps
        where workspace_id = old.workspace_id and job_id = old.id and (
            value is not null or is_handled or (
                (timed_out or deadline is not null) and not is_callback
                and (child_link(old.workspace_id, old.id, name)).linked_id is null))
        returning octet_length(concat(name, value, failure, annotations)) as bytes, deadline, timed_out
    )
    update job_contexts set (steps, step_bytes, has_timeouts) = (
        select count(*), coalesce(sum(bytes), 0), count(*) filter (where timed_out or deadline is not null) > 0
        from copied)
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
        where file.id === listed.file_id and belongs_to(file.workspace_id, new.workspace_id)
            and (
                select not is_open(status) and status <> 'completed' from jobs
                where workspace_id = old.workspace_id and id = file.job_id)
        returning listed.entry, listed.place
    )
    select jsonb_agg(entry order by place) into taken from moved;
    if taken is not null then
        update jobs set output_files = taken where workspace_id = old.workspace_id and id = new.id;
        update job_contexts set kept_outputs = jsonb_array_length(taken)
        where (workspace_id, job_id) = (new.workspace_id, new.id);
    end if;
end $$;

-- The children that are kept keep their order, so that a race comes out as it did.
create function inherit_children(old jobs, new jobs, settled_before int) returns change[]
language plpgsql as $$
declare
    context job_contexts := context_of(new.workspace_id, new.id);
    kept record;
begin
    with child as materialized (
        select link.*, case when role = 'child' then child_to_keep(link, new) end as kept_id
        from job_links link
        where workspace_id = old.workspace_id and job_id = old.id and role <> 'dependency'
    ), copied as (
        insert into job_links (
            workspace_id, job_id, linked_id, place, role, step, started, settled_order, succeeded, outcome_bytes)
        select workspace_id, new.id, kept_id, context.links + place, role, step, started,
            context.settled_links + told.settled_order, told.succeeded, told.outcome_bytes
        from child
        left join lateral (select settled_order, succeeded, outcome_bytes where kept_id = linked_id) told on true
        where kept_id is not null
        returning linked_id, settled_order, outcome_bytes
    ), former as (
        insert into job_links (workspace_id, job_id, linked_id, place, role, settled_order)
        select distinct workspace_id, new.id, linked_id, 0, 'former_child', 0
        from child
        where kept_id is null
            and (place = 0 or (
                select kind = 'batch' or has_context from jobs
                where workspace_id = old.workspace_id and id = linked_id))
        returning linked_id
    )
    select count(*) as children, coalesce(sum(outcome_bytes), 0) as bytes,
        array_agg(linked_id) filter (where settled_order is null) as untold_ids,
        exists (select from former) as has_former
    into kept
    from copied;

    update job_contexts set
        links = links + (context_of(old.workspace_id, old.id)).links,
        children = kept.children,
        has_former_children = kept.has_former,
        settled_links = settled_links + settled_before,
        outcome_bytes = outcome_bytes + kept.bytes
    where (workspace_id, job_id) = (new.workspace_id, new.id);
    return defer_for_jobs(new.workspace_id, kept.untold_ids, 'tell_waiters')
        || note_settled(
            new.workspace_id, array_fill(new.id, array[coalesce(cardinality(kept.untold_ids), 0)]), kept.untold_ids);
end $$;

-- The child, or a retry that someone has made of it. Null if its step is to start another job.
create function child_to_keep(link job_links, new jobs) returns uuid
language plpgsql stable as $$
declare
    is_handled boolean := (
        select step.is_handled from job_steps step
        where (workspace_id, job_id, name) = (new.workspace_id, new.id, link.step));
    child jobs;
    retry jobs;
begin
    select * into child from jobs where workspace_id = link.workspace_id and id = link.linked_id;
    if is_handled or (child.kind = 'work' and has_succeeded(child)) then
        return child.id;
    end if;
    -- A batch's retry has only some of its items. former_children.sql finds those.
    select * into retry from jobs
    where workspace_id = link.workspace_id and id = newest_retry(link.workspace_id, child.id)
        and id <> child.id and kind = 'work';
    return case
        when found and (must_not_run_again(retry) or is_under_way(retry)) then retry.id
        when must_not_run_again(child) or (not link.stops_with_parent and is_under_way(child)) then child.id
    end;
end $$;

create function is_under_way(job jobs) returns boolean
language sql immutable
return not is_settled(job) and (job).cancel_requested_at is null;

create function must_not_run_again(job jobs) returns boolean
language plpgsql stable as $$
begin
    if job.kind = 'work' then
        return has_succeeded(job) or job.committed;
    end if;
    return (has_succeeded(job) and job.failed_items = 0)
        or exists (
            select from jobs item
            where workspace_id = job.workspace_id and is_in_family(id, job.id) and committed and not is_settled(item));
end $$;
