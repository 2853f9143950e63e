-- Retrying. An ended job stays as it is, and a new job is made from the same request.

-- For a batch, the new one has only the items that did not complete. Their input is checked again, because their type
-- may have changed.
create or replace function create_retry(
    workspace uuid, job_id uuid, actor text, key text, out outcome text, out changes change[], out job job_details)
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    old jobs := locked_job(workspace, job_id);
    items new_job[];
    made record;
begin
    perform require_retryable(old);
    if old.kind = 'work' then
        select * into made from create_jobs(array[request_to_repeat(old, actor, key)], checked => false);
        select * into job from job_details where id = made.id;
    else
        select array_agg(request_to_repeat(item, actor, key => null) order by item.item_index), sum(item.size)
        into items, old.size
        from jobs item
        where is_in_family(item.id, old.id) and item.parent_id = old.id and item.status <> 'completed';
        if items is null then
            perform refuse('nothing_to_retry', 'Every item of this batch completed.');
        end if;
        made := create_batch(request_to_repeat(old, actor, key), items, checked => false);
        job := made.job;
    end if;
    outcome := made.outcome;
    changes := made.changes;
end $$;

create or replace function require_retryable(job jobs) returns void
language plpgsql as $$
declare
    maker text := (select made_by from job_types where name = job.type);
begin
    if job.kind = 'release' then
        perform refuse('not_retryable', 'A release job cannot be retried. Retry its source, sourceJobId.');
    elsif maker is not null then
        perform refuse('not_retryable',
            format('A %s job cannot be retried. It is made by %s, so do that again.', job.type, maker));
    elsif is_open(job.status) then
        perform refuse('not_terminal', 'The job has not ended. Wait for it, or cancel it first.');
    end if;
end $$;

-- Keeps the job's times only while they still lie ahead.
create or replace function request_to_repeat(job jobs, actor text, key text) returns new_job
language plpgsql stable as $$
declare
    request new_job := job_request(job.workspace_id, job.type, actor, job.input::text);
begin
    request.ref := job.ref;
    request.metadata := job.metadata::text;
    request.input_file_ids := job.input_file_ids;
    request.size := job.size;
    request.priority := job.priority;
    request.run_at := case when job.started_at is null and job.run_at > statement_timestamp() then job.run_at end;
    request.start_by := case when job.start_by > statement_timestamp() then job.start_by end;
    request.requires_release := job.release_id is not null;
    request.spec_id := job.spec_id;
    request.retry_of := job.id;
    request.idempotency_key := key;
    request.fingerprint := uuid_send(job.id);
    return request;
end $$;
