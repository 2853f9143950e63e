-- A batch follows its items.

create or replace function stoppable_items(batch uuid) returns uuid[]
language plpgsql stable as $$
begin
    return array(select id from jobs where is_in_family(id, batch) and parent_id = batch and is_open(status) and not committed);
end $$;

-- Counts items that have just ended, then ends or aborts their batches.
create or replace function settle_batches(batch_ids uuid[], successes bigint[], unsuccessful_items uuid[])
returns change[]
language plpgsql as $$
declare
    failed_ids_kept constant int := 1000;
    changes change[];
    unstarted uuid[];
    finished ending[];
    aborting uuid[];
begin
    with failures as (
        select parent_id, count(*) as items, array_agg(coalesce(ref, id::text) order by item_index) as names
        from jobs where id = any (unsuccessful_items) group by parent_id
    ), news as (
        select batch.id, batch.successes, coalesce(failures.items, 0) as failures, failures.names
        from unnest(batch_ids, successes) batch(id, successes)
        left join failures on failures.parent_id = batch.id
    ), counted as (
        update jobs batch set
            version = batch.version + 1,
            updated_at = clock_timestamp(),
            success_items = batch.success_items + news.successes,
            failed_items = batch.failed_items + news.failures,
            processed_items = batch.processed_items + news.successes + news.failures,
            progress = (batch.processed_items + news.successes + news.failures) * 100 / batch.total_items,
            failed_ids = case when news.names is null then batch.failed_ids
                else (batch.failed_ids || news.names)[:failed_ids_kept] end,
            aborted_by = coalesce(batch.aborted_by,
                case when batch.on_error = 'abort' and batch.cancel_requested_at is null then news.names[1] end),
            status_message = case when batch.failed_items + news.failures > 0
                then format('%s of %s items did not complete.', batch.failed_items + news.failures, batch.total_items) end
        from news where batch.id === news.id
        returning batch.*, batch.processed_items = batch.total_items as done,
            batch.aborted_by is not null and batch.failed_items = news.failures as just_aborted
    )
    select array_agg(job_changed(workspace_id, id)),
        array_agg(id) filter (where status = 'pending' and not done),
        array_agg(case
            when aborted_by is not null then
                failure(id, 'failed', 'batch_aborted', format('Item %s did not complete, so the rest were cancelled.', aborted_by))
            when failed_items = 0 then success(id)
            when cancel_requested_at is not null then cancellation(id)
            when success_items = 0 then failure(id, 'failed', 'all_items_failed', 'No item completed.')
            else row(id, 'completed', null, null, null, true, null, null, null, null)::ending
        end) filter (where done),
        array_agg(id) filter (where just_aborted and not done)
    into changes, unstarted, finished, aborting
    from counted;

    if unstarted is not null then
        changes := changes || start_batches(unstarted);
    end if;
    if aborting is not null then
        changes := changes || request_cancel(
            array(select unnest(stoppable_items(batch)) from unnest(aborting) batch), 'jobdock');
    end if;
    return changes || end_jobs(finished);
end $$;

-- Claims call this, so it waits for no lock. Whoever holds a skipped batch is about to start it.
create or replace function start_batches(batch_ids uuid[]) returns change[]
language plpgsql as $$
declare
    now timestamptz := date_trunc('milliseconds', clock_timestamp());
    changes change[];
begin
    with unstarted as materialized (
        select id from jobs where id = any (batch_ids) and status = 'pending' for no key update skip locked
    ), started as (
        update jobs set status = 'processing', started_at = now, updated_at = now, version = version + 1
        from unstarted where jobs.id === unstarted.id
        returning workspace_id, jobs.id, type
    ), unqueued as (
        delete from pending_jobs pending using started
        where pending.workspace_id === started.workspace_id and (pending.type, pending.job_id) = (started.type, started.id)
    ), running as (
        insert into running_jobs (workspace_id, job_id, type) select workspace_id, id, type from started
    )
    select array_agg(job_changed(workspace_id, id)) into changes from started;
    return changes;
end $$;
