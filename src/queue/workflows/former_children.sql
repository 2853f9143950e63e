-- A retried workflow starts again each child that did not wholly succeed, and resume.sql leaves it a link to the former
-- one. The new child goes on from the former's steps, and a new batch runs only the items that need it.

-- The id of the newest for each step, or null if there are none.
create function former_children(parent jobs) returns jsonb
language plpgsql stable as $$
begin
    if not (context_of(parent.workspace_id, parent.id)).has_former_children then
        return null;
    end if;
    return (
        select jsonb_object_agg(former.step, former.id order by former.id)
        from job_links link
        join jobs former on former.id === link.linked_id and belongs_to(former.workspace_id, parent.workspace_id)
        where (link.workspace_id, link.job_id) = (parent.workspace_id, parent.id)
            and link.role = 'former_child' and link.place = 0 and former.step is not null);
end $$;

-- A job starts afresh if a person turned down its result, or if it has answered its own failure, as by undoing steps.
create function resume_child(workspace uuid, former_id uuid, new_id uuid) returns change[]
language plpgsql strict as $$
declare
    former jobs;
    new jobs;
begin
    select * into former from jobs
    where workspace_id = workspace and id = former_id and kind = 'work' and has_context and status <> 'completed';
    if not found then
        return null;
    end if;
    select * into new from jobs where workspace_id = workspace and id = new_id;
    if new.type = former.type and is_same_json(new.input, former.input)
        and (former.release_id is null or new.release_id is not null) and step_that_was_let_out(former) is null
    then
        return resume(former, new);
    end if;
    return null;
end $$;

create function resume_items(workspace uuid, former_batch uuid, batch uuid, carried_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    changes change[];
begin
    for index in 0 .. cardinality(carried_ids) - 1 loop
        continue when carried_ids[index + 1] is not null;
        changes := changes
            || resume_child(workspace, item_at(workspace, former_batch, index), item_at(workspace, batch, index));
    end loop;
    return changes;
end $$;

-- Goes with `items`: the job that has done each one already, or null.
create function items_to_carry(workspace uuid, former_batch uuid, items requested_job[]) returns uuid[]
language plpgsql stable strict as $$
begin
    return array(
        select job_that_did(items[index], item_at(workspace, former_batch, index - 1))
        from generate_subscripts(items, 1) index
        order by index);
end $$;

create function item_at(workspace uuid, batch uuid, index int) returns uuid
language plpgsql stable as $$
begin
    return coalesce(
        (select job_id from carried_items where (workspace_id, batch_id, item_index) = (workspace, batch, index)),
        member_id(id_stem(batch), item_member(index)));
end $$;

-- The earlier item or its own retry, if it was asked for the same and must not run again.
create function job_that_did(request requested_job, earlier_id uuid) returns uuid
language plpgsql stable as $$
begin
    return (
        select id from jobs job
        where workspace_id = request.workspace_id
            and id = any (array[earlier_id, newest_retry(request.workspace_id, earlier_id)])
            and is_settled(job) and (has_succeeded(job) or committed)
            and type = request.type and is_same_json(
                coalesce(case when requires_approval then original end, input), request.input::json)
        order by has_succeeded(job) desc, id
        limit 1);
end $$;

create function without_carried(items requested_job[], carried_ids uuid[]) returns requested_job[]
language sql immutable
return case when carried_ids is null then items else array(
    select case when carried_ids[index] is null then items[index] end
    from generate_subscripts(items, 1) index
    order by index)
end;

-- Counts them as the new batch's own, which ends it if they are all that it has.
create function carry_items(parent jobs, batch uuid, carried_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    alike ended_group;
    ended ended_group[];
begin
    insert into carried_items (workspace_id, batch_id, item_index, job_id)
    select parent.workspace_id, batch, place - 1, id
    from unnest(carried_ids) with ordinality carried(id, place)
    where id is not null;

    -- These links keep the jobs from expiring, and open their files to the parent.
    insert into job_links (workspace_id, job_id, linked_id, place, role, settled_order)
    select parent.workspace_id, parent.id, root, 0, 'former_child', 0
    from roots_of(array_remove(carried_ids, null))
    on conflict do nothing;

    alike.batch_id := batch;
    for alike.status, alike.release_status, alike.requires_approval, alike.job_ids in
        select status, release_status, requires_approval, array_agg(id) from jobs
        where workspace_id = parent.workspace_id and id = any (carried_ids)
        group by status, release_status, requires_approval
    loop
        ended := ended || alike;
    end loop;
    return update_batches(parent.workspace_id, ended);
end $$;
