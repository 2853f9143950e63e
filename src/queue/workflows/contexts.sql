-- What a job has from its earlier runs and from other jobs.

-- Of the results that come with one claimed job.
create function most_inline_bytes() returns bigint
language sql immutable
return 1048576;

-- About how much a job's context adds to the answer to a claim. An item has its batch's dependencies.
create function context_bytes(workspace uuid, job uuid, batch uuid) returns bigint
language plpgsql stable as $$
declare
    bytes_of_a_bare_outcome constant int := 300;
begin
    return (
        select coalesce(sum(
            step_bytes + least(outcome_bytes, most_inline_bytes()) + links * bytes_of_a_bare_outcome
                + coalesce(octet_length(feedback::text), 0)), 0)
        from unnest(array[job, batch]) owner, context_of(workspace, owner));
end $$;

-- `steps` is an object, in the order in which they were saved. `settled_links` says how many of the job's links and
-- waits had ended at this moment.
create function read_memories(job_ids uuid[], allowed uuid[])
returns table (job_id uuid, steps json, step_details json, feedback json, settled_links int, has_links boolean)
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select job.id, saved.steps, saved.details, to_json(context.feedback), coalesce(context.settled_links, 0),
        job.parent_id is not null or coalesce(context.links > 0, false)
    from jobs job
    cross join context_of(job.workspace_id, job.id) context
    cross join lateral (
        select
            json_object_agg(kept.name, kept.value order by kept.place) filter (where kept.value is not null),
            json_object_agg(kept.name, details_of(kept)) filter (where details_of(kept) is not null)
        from job_steps kept
        where kept.workspace_id = job.workspace_id and kept.job_id = job.id
    ) saved(steps, details)
    where job.id = any (job_ids) and may_reach(allowed, job.workspace_id);
end $$;

create function read_steps(workspace uuid, job uuid, after_place int, most int, only_name text default null)
returns setof job_steps
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select * from job_steps
    where workspace_id = workspace and job_id = job and place > after_place and place > 0
        and (value is not null or failure is not null) and (only_name is null or name = only_name)
    order by place
    limit most;
end $$;

-- The dependencies and children of each job, in their order. `only_id` picks one of them and gives it whole. Otherwise
-- an outcome that does not fit into what is left of a job's megabyte is `truncated`.
create function read_outcomes(job_ids uuid[], roles text[], only_id uuid default null)
returns table (
    waiter_id uuid, link_step text, settled_order int, succeeded boolean, truncated boolean,
    refusal text, refusal_details jsonb, job job_details)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    waiter record;
    link job_links;
    bytes_left bigint;
begin
    for waiter in select id, workspace_id, parent_id from jobs where id = any (job_ids) loop
        waiter_id := waiter.id;
        bytes_left := most_inline_bytes();
        for link in
            select * from links_of(waiter.workspace_id, waiter.id, waiter.parent_id, only_id)
            where role = any (roles)
            order by role desc, place
        loop
            link_step := link.step;
            settled_order := link.settled_order;
            succeeded := link.succeeded;
            truncated := only_id is null and coalesce(link.outcome_bytes, 0) > bytes_left;
            if not truncated then
                bytes_left := greatest(bytes_left - coalesce(link.outcome_bytes, 0), 0);
            end if;

            select * into job from job_details where id = link.linked_id;
            continue when not found;
            job := as_outcome(job, is_whole => settled_order is not null and not truncated);
            select error, error_details into refusal, refusal_details
            from jobs where id = job.release_id and release_status = 'rejected' and not truncated;
            return next;
        end loop;
    end loop;
end $$;

-- A job's own links and its batch's: all of them, or those that lead to `only_id`.
create function links_of(workspace uuid, job uuid, batch uuid, only_id uuid) returns setof job_links
language plpgsql stable as $$
declare
    owner uuid;
begin
    foreach owner in array array_remove(array[job, batch], null) loop
        if only_id is null then
            return query select * from job_links where (workspace_id, job_id) = (workspace, owner);
        else
            return query select * from job_links where (workspace_id, job_id, linked_id) = (workspace, owner, only_id);
        end if;
    end loop;
end $$;

-- Leaves out what an outcome does not carry.
create function as_outcome(job job_details, is_whole boolean) returns job_details
language plpgsql immutable as $$
begin
    job.input := null;
    job.metadata := null;
    job.metrics := null;
    job.failed_ids := null;
    job.after_ids := null;
    job.original := null;
    if not is_whole then
        job.result := null;
        job.error := null;
        job.error_details := null;
        job.output_files := null;
        job.decision_note := null;
    end if;
    return job;
end $$;

-- Whether `other` is a dependency, a child or a former child of the job. So are the items of a batch that is one, and a
-- held job whose release job is one.
create function is_linked(workspace uuid, waiter_id uuid, other_id uuid) returns boolean
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    waiter record;
    other record;
begin
    select id, parent_id into waiter from jobs where workspace_id = workspace and id = waiter_id;
    select id, parent_id, case when not requires_approval then release_id end as release_id into other
    from jobs where workspace_id = workspace and id = other_id;
    return exists (
        select from unnest(array_remove(array[other.id, other.parent_id, other.release_id], null)) target,
            links_of(workspace, waiter.id, waiter.parent_id, target));
end $$;

create function open_context(job jobs) returns void
language plpgsql as $$
begin
    insert into job_contexts (workspace_id, job_id) values (job.workspace_id, job.id) on conflict do nothing;
    update jobs set has_context = true where workspace_id = job.workspace_id and id = job.id and not has_context;
end $$;

-- A batch's result is the first page of its items.
create function first_page_size(workspace uuid, batch uuid) returns bigint
language plpgsql stable as $$
declare
    page_length constant int := 50;
    bytes_of_a_bare_item constant int := 150;
begin
    return (
        select sum(bytes_of_a_bare_item + coalesce(octet_length(result::text), 0) + coalesce(octet_length(error), 0))
        from read_batch_items(workspace, batch, '{completed, failed, cancelled, interrupted}', -1, page_length));
end $$;

-- The parts of its outcome that can be large.
create function outcome_size(job jobs) returns bigint
language sql stable
return case when (job).kind = 'batch' then first_page_size((job).workspace_id, (job).id) else 0 end
    + coalesce(octet_length((job).result::text), 0)
    + coalesce(octet_length((job).error), 0)
    + coalesce(octet_length((job).error_details::text), 0)
    + coalesce(octet_length((job).output_files::text), 0)
    + coalesce(octet_length((job).decision_note), 0);
