-- Cancel and retry.

-- Cancels jobs that are pending, and asks the workers of the others to stop.
create or replace function request_cancel(job_ids uuid[], actor text) returns change[]
language plpgsql as $$
declare
    asked uuid[];
    unstarted ending[];
    changes change[];
begin
    with marked as (
        update jobs set cancel_requested_at = clock_timestamp(), updated_at = clock_timestamp(), version = version + 1
        where id = any (job_ids) and is_open(status) and not committed and cancel_requested_at is null
        returning workspace_id, id, kind, status
    )
    select array_agg(id), array_agg(job_changed(workspace_id, id)),
        array_agg(cancellation(id)) filter (where status = 'pending' and kind <> 'batch')
    into asked, changes, unstarted from marked;
    perform append_log(array(select row(id, 'cancel', actor, 'Cancel requested.')::log_line from unnest(asked) id));
    return changes || end_jobs(unstarted);
end $$;

-- Answers accepted, pending, too_late or not_active.
create or replace function cancel_job(workspace uuid, job uuid, actor text, out answer text, out changes change[])
language plpgsql as $$
declare
    target jobs := locked_job(workspace, job);
    stoppable uuid[];
begin
    if not is_open(target.status) then
        answer := 'not_active';
        return;
    end if;

    stoppable := case when target.kind = 'batch' then stoppable_items(job) when not target.committed then array[job] end;
    if coalesce(cardinality(stoppable), 0) = 0 and target.cancel_requested_at is null then
        answer := 'too_late';
        return;
    end if;
    changes := request_cancel(stoppable || job, actor);
    answer := (select case when is_open(status) then 'pending' when status = 'cancelled' then 'accepted' else 'too_late' end
        from jobs where id = job);
end $$;

-- The request that would make this job again. Its input is checked anew, as its type may have changed.
create or replace function again(job jobs, actor text, key text default null) returns new_job
language sql stable
return row(
    job.workspace_id, job.type, actor, job.ref, job.metadata::text, job.input::text, job.input_file_ids, job.size,
    job.priority, case when job.started_at is null and job.run_at > statement_timestamp() then job.run_at end,
    case when job.start_by > statement_timestamp() then job.start_by end, job.release_id is not null,
    job.spec_id, null, job.id, key, uuid_send(job.id))::new_job;

create or replace function retry_job(workspace uuid, job_id uuid, actor text, key text default null)
returns setof submissions
language plpgsql as $$
declare
    old jobs := locked_job(workspace, job_id);
    items new_job[];
    batch new_job;
    made record;
begin
    if old.kind = 'release' then
        perform refuse('not_retryable', 'A release job cannot be retried. Retry its source, sourceJobId.');
    elsif old.type = 'data_analysis' then
        perform refuse('not_retryable', 'An analysis cannot be retried. Analyze the spec again.');
    elsif is_open(old.status) then
        perform refuse('not_terminal', 'The job has not ended. Wait for it, or cancel it first.');
    elsif old.kind = 'work' then
        select * into made from submit_jobs(array[again(old, actor, key)], checked => false);
        return query select made.outcome, made.changes, job.* from (select) answer left join job_rows job on job.id = made.id;
        return;
    end if;

    select array_agg(again(item, actor) order by item.item_index), sum(item.size) into items, old.size
    from jobs item where is_in_family(item.id, old.id) and item.parent_id = old.id and item.status <> 'completed';
    if items is null then
        perform refuse('nothing_to_retry', 'Every item of this batch completed.');
    end if;
    batch := again(old, actor, key);
    return query select * from submit_batch(batch, items, checked => false);
end $$;
