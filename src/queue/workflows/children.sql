-- Jobs that a running job starts. Each has a step name, and a step starts only once.

-- A child that is a batch has the type `batch`. Each of `items` names its batch's place in `children`.
create function start_children(parent jobs, children requested_job[], items requested_job[]) returns change[]
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    -- Goes with `children`, and is null for a step that has been started before.
    child_ids uuid[] := name_new_children(parent, children, at);
    formers jsonb;
    former_id uuid;
    new_batch record;
    batch_id uuid;
    carried_ids uuid[];
    changes change[];
begin
    if num_nonnulls(variadic child_ids) = 0 then
        return null;
    end if;
    perform require_may_start(parent, children, child_ids, items);
    perform link_children(parent, children, child_ids);
    children := with_siblings_named_by_id(parent, children, child_ids);

    changes := store_jobs(parent.workspace_id, children, child_ids, batch => null, at => at, checked => true);
    formers := former_children(parent);
    if formers is not null then
        for index in 1 .. cardinality(children) loop
            former_id := formers ->> (children[index].options ->> 'step');
            changes := changes || resume_child(parent.workspace_id, former_id, child_ids[index]);
        end loop;
    end if;

    for new_batch in
        select (options ->> 'itemOf')::int as place, array_agg(items[ordinality] order by ordinality) as own_items
        from unnest(items) with ordinality
        group by 1
    loop
        batch_id := child_ids[new_batch.place];
        continue when batch_id is null;
        former_id := formers ->> (children[new_batch.place].options ->> 'step');
        carried_ids := items_to_carry(parent.workspace_id, former_id, new_batch.own_items);
        changes := changes || insert_batch(
            parent.workspace_id, children[new_batch.place], without_carried(new_batch.own_items, carried_ids),
            batch_id, at, checked => true);
        changes := changes || resume_items(parent.workspace_id, former_id, batch_id, carried_ids);
        changes := changes || carry_items(parent, batch_id, carried_ids);
    end loop;
    return changes;
end $$;

create function what_it_starts(child requested_job) returns text
language sql immutable
return coalesce('a batch of ' || ((child).options ->> 'itemType'), 'a job of ' || (child).type);

-- Asks for the next link in the order of children_by_step, so that only that index can serve. Asked for an equal step,
-- the planner may go through all the parent's links by the primary key.
create function child_link(workspace uuid, parent uuid, of_step text) returns job_links
language plpgsql stable as $$
declare
    link job_links;
begin
    select * into link from job_links
    where (workspace_id, job_id, step) >= (workspace, parent, of_step) and step is not null
    order by workspace_id, job_id, step
    limit 1;
    return case when (link.workspace_id, link.job_id, link.step) = (workspace, parent, of_step) then link end;
end $$;

create function name_new_children(parent jobs, children requested_job[], at timestamptz) returns uuid[]
language plpgsql as $$
declare
    id_prefix text := id_time(at);
    first_family bigint := random_family();
    child requested_job;
    step_name text;
    started_before text;
    child_ids uuid[] := '{}';
begin
    foreach child in array children loop
        step_name := child.options ->> 'step';
        started_before := (child_link(parent.workspace_id, parent.id, step_name)).started;
        if started_before <> what_it_starts(child) then
            perform refuse('step_conflict', format(
                'The step %s has already started %s, so it cannot start %s.',
                to_json(step_name), started_before, what_it_starts(child)));
        elsif (
            select is_callback from job_steps
            where (workspace_id, job_id, name) = (parent.workspace_id, parent.id, step_name)
        ) then
            perform refuse('step_conflict',
                format('The step %s is a callback, so it cannot start a child.', to_json(step_name)));
        end if;
        child_ids := array_append(child_ids,
            case when started_before is null then root_id(id_prefix, first_family + cardinality(child_ids)) end);
    end loop;
    return child_ids;
end $$;

create function require_may_start(
    parent jobs, children requested_job[], child_ids uuid[], items requested_job[])
returns void
language plpgsql as $$
declare
    allowed text[] := (select child_types from job_types where name = parent.type);
    deepest bigint := (select max_depth from settings);
    -- Waiting parents count as pending too, and must not keep their own children out.
    extra_room bigint := pending_limit(parent.workspace_id);
    request requested_job;
    requests requested_job[] := array(
        select children[ordinality] from unnest(children) with ordinality
        where child_ids[ordinality] is not null and type <> 'batch'
        union all
        select item from unnest(items) item where child_ids[(options ->> 'itemOf')::int] is not null);
    wanted bigint := cardinality(requests);
begin
    foreach request in array requests loop
        if request.type <> all (allowed) then
            perform refuse('child_type_not_allowed', format(
                'A %s job may not start a %s job. Add that type to its childTypes.', parent.type, request.type));
        end if;
        perform require_one_gate(request);
    end loop;
    perform require_keys_free_of_ancestors(parent, requests);

    if depth_of(parent) >= deepest then
        perform refuse('limit_exceeded', format('Children may be nested %s levels deep (JOBDOCK_MAX_DEPTH).', deepest));
    elsif (pending_room(parent.workspace_id, wanted - extra_room) + extra_room >= wanted) is not true then
        perform refuse('too_many_pending',
            'The workspace has reached twice its limit of pending jobs (maxPendingJobs).');
    end if;
end $$;

-- An item has its batch's.
create function spawner_of(workspace uuid, job_id uuid) returns uuid
language plpgsql stable as $$
begin
    return (select spawned_by from jobs where workspace_id = workspace and id = root_of(job_id));
end $$;

-- How many ancestors a job has.
create function depth_of(job jobs) returns int
language plpgsql stable as $$
declare
    ancestor uuid := job.id;
    depth int := -1;
begin
    while ancestor is not null loop
        ancestor := spawner_of(job.workspace_id, ancestor);
        depth := depth + 1;
    end loop;
    return depth;
end $$;

create function link_children(parent jobs, children requested_job[], child_ids uuid[]) returns void
language plpgsql as $$
declare
    most bigint := (select max_children from settings);
    added int := num_nonnulls(variadic child_ids);
    context job_contexts;
begin
    update job_contexts counts
    set children = counts.children + added, links = links + added, attempts_forgiven = parent.attempt - 1
    where workspace_id = parent.workspace_id and job_id = parent.id
    returning * into context;
    if context.children > most then
        perform refuse('limit_exceeded', format('A job may start %s children (JOBDOCK_MAX_CHILDREN).', most));
    end if;
    update jobs set is_followed = true where workspace_id = parent.workspace_id and id = parent.id and not is_followed;

    insert into job_links (workspace_id, job_id, linked_id, place, role, step, started, stops_with_parent)
    select parent.workspace_id, parent.id, child_ids[ordinality],
        context.links - added + row_number() over (order by ordinality),
        'child', options ->> 'step', what_it_starts(children[ordinality]), options -> 'detached' is null
    from unnest(children) with ordinality
    where child_ids[ordinality] is not null;
end $$;

-- A child's `after` names steps. It may name only earlier ones, so that no circle can form.
create function with_siblings_named_by_id(parent jobs, children requested_job[], child_ids uuid[])
returns requested_job[]
language plpgsql as $$
declare
    child requested_job;
    own_place int;
    sibling record;
    sibling_ids uuid[];
begin
    for index in 1 .. cardinality(children) loop
        child := children[index];
        continue when child_ids[index] is null or not child.options ? 'afterSteps';
        own_place := (child_link(parent.workspace_id, parent.id, child.options ->> 'step')).place;
        sibling_ids := '{}';
        for sibling in
            select name, link.linked_id as id, link.place
            from jsonb_array_elements_text(child.options -> 'afterSteps') name,
                child_link(parent.workspace_id, parent.id, name) link
        loop
            if (sibling.place < own_place) is not true then
                perform refuse('unknown_step', format(
                    'The child %s comes after %s, which is not the step of an earlier child.',
                    child.options -> 'step', to_json(sibling.name)));
            end if;
            sibling_ids := sibling_ids || sibling.id;
        end loop;
        child.options := child.options || jsonb_build_object('after', sibling_ids);
        children[index] := child;
    end loop;
    return children;
end $$;

-- Those of these steps that have started a child.
create function started_steps(workspace uuid, parent uuid, steps text[]) returns setof text
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select name from unnest(steps) name where (child_link(workspace, parent, name)).linked_id is not null;
end $$;
