-- Retrying. An ended job stays as it is, and a new job is made from the same request.

-- For a batch, the new one has only the items that did not complete. Their input is checked again, because their type
-- may have changed. With `only_once`, a job that has a retry already answers that. Work that has committed is done
-- again only if it `is_forced`.
create function create_retry(
    workspace uuid, job_id uuid, actor text, key text, resumes boolean,
    only_once boolean default false, is_forced boolean default false,
    out outcome text, out changes change[], out job job_details)
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    old jobs := locked_job(workspace, job_id);
    request requested_job := request_to_repeat(old, actor, key, resumes);
    made record;
    retry_id uuid;
begin
    perform require_retryable(old);
    select * into job from job_details
    where workspace_id = workspace
        and id = coalesce(case when only_once then old.retried_as end, replayed_job_id(request));
    if found then
        outcome := 'replayed';
        return;
    end if;

    if old.kind = 'work' then
        perform require_uncommitted(workspace, old.id, 'This job', is_forced);
        made := create_job(workspace, request, checked => false);
        retry_id := made.id;
    else
        made := retry_batch(old, request, is_forced);
        retry_id := (made.job).id;
    end if;

    outcome := made.outcome;
    changes := made.changes;
    if outcome = 'created' then
        changes := changes || succeed_old_jobs(workspace, family_of(workspace, retry_id), resumes, is_forced);
    elsif outcome in ('two_gates', 'held_dependency') then
        perform require_admitted(outcome);
    elsif outcome = 'unknown_dependency' then
        perform refuse('not_retryable', 'A job that this one depended on has expired. Submit it afresh.');
    end if;
    select * into job from job_details where workspace_id = workspace and id = retry_id;
end $$;

create function replayed_job_id(request requested_job) returns uuid
language plpgsql stable as $$
begin
    return (
        select job_id from idempotency_keys used
        where (workspace_id, key) = (request.workspace_id, request.idempotency_key)
            and is_same_request(used, request.fingerprint));
end $$;

-- A retry of the job may have committed where the job itself did not. A built-in job commits only by completing.
create function require_uncommitted(workspace uuid, job_id uuid, what text, is_forced boolean) returns void
language plpgsql as $$
begin
    if not is_forced and exists (
        select from jobs job
        where workspace_id = workspace and id = any (array[job_id, newest_retry(workspace, job_id)]) and committed
            and not (select built_in from job_types where name = job.type)
    ) then
        perform refuse('already_committed',
            what || ' had committed, so a retry may repeat its effect. Check that it is safe, and then use force.');
    end if;
end $$;

create function require_repeatable_workflow(job jobs, resumes boolean) returns void
language plpgsql as $$
declare
    let_out text := case when resumes then step_that_was_let_out(job) end;
    link job_links;
    child jobs;
begin
    if let_out is not null then
        perform refuse('already_committed', format(
            'This job went on to other steps after %s had failed, and they may have made up for it or undone earlier '
            'ones. Use force to try that step again all the same, or turn resume off to start over.',
            to_json(let_out)));
    end if;
    for link in
        select * from job_links
        where not resumes and (workspace_id, job_id) = (job.workspace_id, job.id) and role = 'child'
    loop
        for child in
            select * from jobs
            where workspace_id = job.workspace_id and is_in_family(id, link.linked_id) and (committed or has_context)
        loop
            perform require_uncommitted(
                job.workspace_id, child.id, format('The child %s', to_json(link.step)), is_forced => false);
            perform require_repeatable_workflow(child, resumes);
        end loop;
    end loop;
end $$;

-- A workflow's new batch cannot wait for those, and would run the same items beside them.
create function require_settled_item_retries(job jobs) returns void
language plpgsql as $$
declare
    linked uuid;
    retry jobs;
begin
    for linked in
        select linked_id from job_links
        where (workspace_id, job_id) = (job.workspace_id, job.id) and role <> 'dependency'
    loop
        continue when (select retried_items from jobs where workspace_id = job.workspace_id and id = linked) is null;
        for retry in
            select * from jobs where workspace_id = job.workspace_id and id = any (array(
                select newest_retry(job.workspace_id, id) from jobs
                where workspace_id = job.workspace_id and is_in_family(id, linked) and parent_id = linked
                    and retried_as is not null))
        loop
            if not is_settled(retry) then
                perform refuse('not_terminal', format(
                    'One of this job''s items is being retried as %s. Wait for that, or cancel it.', retry.id));
            end if;
        end loop;
    end loop;
end $$;

-- It leaves out the items that have a retry of their own which is open or has completed.
create function retry_batch(
    old jobs, request requested_job, is_forced boolean, out outcome text, out changes change[], out job job_details)
language plpgsql as $$
declare
    items requested_job[];
    made record;
begin
    select array_agg(same_request(item, request.created_by) order by item.item_index), sum(item.size)
    into items, request.size
    from jobs item
    where item.workspace_id = old.workspace_id and is_in_family(item.id, old.id) and item.parent_id = old.id
        and item.status <> 'completed'
        and (item.retried_as is null
            or not is_done_or_under_way(old.workspace_id, newest_retry(old.workspace_id, item.id)));
    if items is null then
        perform refuse('nothing_to_retry',
            'Every item of this batch has completed, or has a retry that has not failed.');
    end if;
    if old.has_committed_failure or old.retried_items > 0 then
        perform require_uncommitted(
            old.workspace_id, retry_of, format('The item %s', coalesce(ref, retry_of::text)), is_forced)
        from unnest(items);
    end if;
    made := create_batch(old.workspace_id, request, items, checked => false);
    outcome := made.outcome;
    changes := made.changes;
    job := made.job;
end $$;

create function is_done_or_under_way(workspace uuid, job_id uuid) returns boolean
language plpgsql stable as $$
begin
    return (select is_open(status) or status = 'completed' from jobs where workspace_id = workspace and id = job_id);
end $$;

-- Tells each old job of its retry among the `new_ids`, and hands on what it remembers.
create function succeed_old_jobs(workspace uuid, new_ids uuid[], resumes boolean, is_forced boolean) returns change[]
language plpgsql as $$
declare
    changes change[] := array[note_retries(workspace, new_ids)];
    pair record;
begin
    for pair in
        select old, new
        from jobs new
        join jobs old on old.id === new.retry_of and belongs_to(old.workspace_id, workspace)
        where new.workspace_id = workspace and new.id = any (new_ids) and old.has_context
        order by new.id
    loop
        if not is_forced then
            perform require_repeatable_workflow(pair.old, resumes);
        end if;
        perform require_settled_item_retries(pair.old);
        perform set_feedback(pair.new, (context_of(workspace, (pair.old).id)).feedback);
        if resumes then
            changes := changes || resume(pair.old, pair.new);
        end if;
    end loop;
    return changes;
end $$;

create function note_retries(workspace uuid, new_ids uuid[]) returns change
language plpgsql as $$
declare
    changed_ids uuid[];
    batches uuid[];
    counts bigint[];
begin
    with pair as materialized (
        select old.id, old.release_id, new.id as new_id, new.release_id as new_release_id, new.created_at,
            case when old.status <> 'completed' and old.retried_as is null then old.parent_id end as counted_in
        from jobs new
        join jobs old on old.id === new.retry_of and belongs_to(old.workspace_id, workspace)
        where new.workspace_id = workspace and new.id = any (new_ids)
    ), told as (
        update jobs job set retried_as = half.new_id, version = version + 1, updated_at = pair.created_at
        from pair, lateral (values (pair.id, new_id), (pair.release_id, new_release_id)) half(id, new_id)
        where job.id === half.id and belongs_to(job.workspace_id, workspace)
        returning job.id
    )
    select array(select id from told), array_agg(counted_in), array_agg(items) into changed_ids, batches, counts
    from (select counted_in, count(*) as items from pair where counted_in is not null group by counted_in) batch;

    update jobs job set retried_items = coalesce(retried_items, 0) + batch.items, version = version + 1
    from unnest(batches, counts) batch(id, items)
    where job.id === batch.id and belongs_to(job.workspace_id, workspace);
    return changed_jobs(workspace, changed_ids || batches);
end $$;

create function require_retryable(job jobs) returns void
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
create function same_request(job jobs, actor text) returns requested_job
language plpgsql stable as $$
declare
    request requested_job := job_request(job.workspace_id, job.type, actor, job.input::text);
begin
    request.ref := job.ref;
    request.metadata := job.metadata::text;
    request.input_file_ids := job.input_file_ids;
    request.size := job.size;
    request.priority := job.priority;
    request.run_at := case when job.started_at is null and job.run_at > statement_timestamp() then job.run_at end;
    request.start_by := case when job.start_by > statement_timestamp() then job.start_by end;
    request.requires_release := job.release_id is not null and not job.requires_approval;
    request.options := nullif(jsonb_strip_nulls(jsonb_build_object(
        'requiresApproval', nullif(job.requires_approval, false),
        'concurrencyKey', job.concurrency_key,
        'rateKey', job.rate_key,
        'maxAttempts', job.own_max_attempts,
        'timeoutSeconds', job.timeout_seconds,
        'holdParent', case when is_held_from_above(job.workspace_id, job.hold_parent_id) then job.hold_parent_id end,
        'traceparent', job.traceparent)), '{}');
    request.spec_id := job.spec_id;
    request.retry_of := job.id;
    return request;
end $$;

-- For a job that stands alone, or a batch.
create function request_to_repeat(job jobs, actor text, key text, resumes boolean) returns requested_job
language plpgsql stable as $$
declare
    request requested_job := same_request(job, actor);
begin
    request.idempotency_key := key;
    request.fingerprint := uuid_send(job.id) || case when resumes then ''::bytea else '\x00' end;
    return with_dependencies_of(job, request, takes_newest_retries => true);
end $$;

-- An item has those of its batch.
create function with_dependencies_of(job jobs, request requested_job, takes_newest_retries boolean)
returns requested_job
language plpgsql stable as $$
declare
    root uuid := coalesce(job.parent_id, job.id);
    dependency_ids uuid[] := array(
        select case when takes_newest_retries then newest_retry(job.workspace_id, linked_id) else linked_id end
        from job_links
        where workspace_id = job.workspace_id and job_id = root and role = 'dependency'
        order by place);
begin
    if cardinality(dependency_ids) > 0 then
        request.options := coalesce(request.options, '{}') || jsonb_build_object(
            'after', dependency_ids,
            'onDependencyFailure', (
                select on_dependency_failure from jobs where workspace_id = job.workspace_id and id = root));
    end if;
    return request;
end $$;

create function newest_retry(workspace uuid, job_id uuid) returns uuid
language plpgsql stable as $$
declare
    successor uuid;
begin
    loop
        select id into successor from jobs
        where workspace_id = workspace
            and id = (select greatest(retried_as, revised_as) from jobs where workspace_id = workspace and id = job_id);
        exit when not found;
        job_id := successor;
    end loop;
    return job_id;
end $$;
