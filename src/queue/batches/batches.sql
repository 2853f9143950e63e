-- A batch is a job that follows its items: it starts with the first, counts each as it ends, and ends with the last.

-- Claims call this, so it waits for no lock. Whoever holds a batch that it skips is about to start it.
create function start_batches(workspace uuid, batch_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    now timestamptz := clock_to_the_millisecond();
    changes change[];
begin
    -- Mostly they have all started, and the statement below takes long to set up.
    perform from jobs where workspace_id = workspace and id = any (batch_ids) and status = 'pending';
    if not found then
        return null;
    end if;
    with unstarted as materialized (
        select id from jobs
        where workspace_id = workspace and id = any (batch_ids) and status = 'pending' for no key update skip locked
    ), started as (
        update jobs set status = 'processing', started_at = now, updated_at = now, version = version + 1
        from unstarted
        where jobs.id === unstarted.id and belongs_to(jobs.workspace_id, workspace)
        returning workspace_id, jobs.id, type
    ), unqueued as (
        delete from pending_jobs pending using started
        where pending.workspace_id === started.workspace_id
            and (pending.type, pending.job_id) = (started.type, started.id)
    ), running as (
        insert into running_jobs (workspace_id, job_id, type) select workspace_id, id, type from started
    )
    select array_agg(changed_job(workspace_id, id)) into changes from started;
    return changes;
end $$;

-- Counts the items that have just ended, then starts, aborts or ends their batches.
create function update_batches(workspace uuid, ended ended_group[]) returns change[]
language plpgsql strict as $$
declare
    items ended_group;
    batch record;
    unstarted uuid[];
    aborted uuid[];
    finished ending[];
    changes change[];
begin
    foreach items in array ended loop
        batch := count_ended_items(workspace, items);
        changes := changes || changed_job(workspace, items.batch_id);
        if batch.is_finished then
            finished := finished || (
                select batch_ending(job) from jobs job where workspace_id = workspace and id = items.batch_id);
            unstarted := array_remove(unstarted, items.batch_id);
            continue;
        end if;
        if batch.is_unstarted then
            unstarted := unstarted || items.batch_id;
        end if;
        if batch.is_newly_aborted then
            aborted := aborted || items.batch_id;
        end if;
    end loop;

    changes := changes || start_batches(workspace, unstarted);
    if aborted is not null then
        changes := changes || request_cancel(
            workspace, array(select unnest(stoppable_items(workspace, id)) from unnest(aborted) id), 'jobdock');
    end if;
    return changes || end_jobs(workspace, finished);
end $$;

create function count_ended_items(
    workspace uuid, items ended_group,
    out is_finished boolean, out is_unstarted boolean, out is_newly_aborted boolean)
language plpgsql as $$
declare
    failed_ids_kept constant int := 1000;
    ended int := cardinality(items.job_ids);
    failures int := case when items.status = 'completed' then 0 else ended end;
begin
    if failures > 0 then
        update jobs batch set
            failed_items = failed_items + failures,
            failed_ids = (failed_ids || failed.names)[:failed_ids_kept],
            has_committed_failure = has_committed_failure or failed.any_committed,
            aborted_by = coalesce(aborted_by,
                case when on_error = 'abort' and cancel_requested_at is null then failed.names[1] end),
            status_message = format('%s of %s items did not complete.', failed_items + failures, total_items)
        from (
            select array_agg(coalesce(ref, id::text) order by item_index), bool_or(committed) from jobs
            where workspace_id = workspace and id = any (items.job_ids)
        ) failed(names, any_committed)
        where batch.workspace_id = workspace and batch.id = items.batch_id
        -- Only the first failures abort the rest.
        returning aborted_by is not null and failed_items = failures into is_newly_aborted;
    elsif items.release_status is not null and not items.requires_approval then
        perform count_held_items(workspace, items.batch_id,
            held => case when items.release_status = 'pending' then ended end,
            released => case when items.release_status = 'released' then ended end,
            rejected => case when items.release_status in ('rejected', 'withdrawn') then ended end);
    end if;
    update jobs set
        version = version + 1,
        updated_at = clock_timestamp(),
        success_items = success_items + ended - failures,
        processed_items = processed_items + ended,
        progress = (processed_items + ended) * 100 / total_items
    where workspace_id = workspace and id = items.batch_id
    returning processed_items = total_items, status = 'pending' into is_finished, is_unstarted;
end $$;

-- Each is how many more there are, and null for none.
create function count_held_items(workspace uuid, batch_id uuid, held bigint, released bigint, rejected bigint)
returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    update jobs set
        version = version + 1,
        updated_at = clock_timestamp(),
        held_items = coalesce(held_items, 0) + coalesce(held, 0),
        released_items = coalesce(released_items, 0) + coalesce(released, 0),
        rejected_items = coalesce(rejected_items, 0) + coalesce(rejected, 0),
        decided_at = case when held < 0 then clock_timestamp() else decided_at end
    where workspace_id = workspace and id = batch_id
    returning array[changed_job(workspace_id, id)] into changes;
    return changes;
end $$;

-- How a batch ends, once all its items have.
create function batch_ending(batch jobs) returns ending
language sql stable
return case
    when (batch).error is not null then ending(
        job_id => (batch).id, status => 'cancelled', error => (batch).error, error_details => (batch).error_details)
    when (batch).aborted_by is not null then failure(
        (batch).id, 'failed', 'batch_aborted',
        format('Item %s did not complete, so the rest were cancelled.', (batch).aborted_by))
    when (batch).failed_items = 0 then success((batch).id)
    when (batch).cancel_requested_at is not null then cancellation((batch).id)
    when (batch).success_items = 0 then failure((batch).id, 'failed', 'all_items_failed', 'No item completed.')
    else ending(job_id => (batch).id, status => 'completed', degraded => true)
end;

create function stoppable_items(workspace uuid, batch uuid) returns uuid[]
language plpgsql stable as $$
begin
    return array(
        select id from jobs
        where workspace_id = workspace and is_in_family(id, batch) and parent_id = batch and is_open(status)
            and not committed);
end $$;

-- A page of a batch's items. Once its results pass a megabyte it ends early, with a row that `overflows`.
create function read_batch_items(workspace uuid, batch uuid, statuses text[], after int, most int)
returns table (
    item_index int, ref text, id uuid, status text, result json, error text, release_id uuid, release_status text,
    is_held boolean, overflows boolean)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    last_member constant int := 16777215;
    after_id uuid := member_id(id_stem(batch), least(item_member(greatest(after, -1)), last_member));
    bytes bigint := 0;
begin
    for item_index, ref, id, status, result, error, release_id, release_status, is_held in
        select item.index, job.ref, job.id, job.status, job.result, job.error, job.release_id, job.release_status,
            is_held(job.release_id, job.release_status, job.requires_approval)
        from (
            (select own.item_index, own.id from jobs own
                where own.workspace_id = workspace and is_in_family(own.id, batch) and own.id > after_id
                    and own.parent_id = batch and own.workspace_id = workspace and own.status = any (statuses)
                order by own.id
                limit most)
            union all
            (select carried.item_index, carried.job_id from carried_items carried
                where (workspace_id, batch_id) = (workspace, batch) and carried.item_index > after
                    and (
                        select earlier.status = any (statuses) from jobs earlier
                        where earlier.workspace_id = workspace and earlier.id = carried.job_id)
                order by carried.item_index
                limit most)
            order by 1
            limit most
        ) item(index, job_id)
        join jobs job on job.id === item.job_id and belongs_to(job.workspace_id, workspace)
        order by item.index
    loop
        overflows := bytes > 1048576;
        return next;
        exit when overflows;
        bytes := bytes + coalesce(octet_length(result::text), 0) + coalesce(octet_length(error), 0);
    end loop;
end $$;
