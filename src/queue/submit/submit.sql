-- Making jobs and batches.

-- A request with every option at its default, for SQL that submits a job. Set other fields on it by name.
create function job_request(workspace uuid, type text, actor text, input text) returns requested_job
language plpgsql immutable as $$
declare
    request requested_job;
begin
    request.workspace_id := workspace;
    request.type := type;
    request.created_by := actor;
    request.input := input;
    request.size := octet_length(input);
    request.priority := 0;
    request.requires_release := false;
    return request;
end $$;

-- Unrelated requests share this statement, so a refusal is an outcome, never an error. It answers an id and an outcome
-- for each request, in order.
--
-- An open transaction may hold an idempotency or dedupe key that a request needs. With `patience`, the statement waits
-- that long for it, and then fails.
create function create_jobs(
    workspace uuid, requests requested_job[], checked boolean, patience text default null,
    out job_ids uuid[], out outcomes text[], out changes change[])
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    admitted record := decide_admission(workspace, at, requests, 1, checked, patience);
    new_ids uuid[] := admitted.job_ids;
begin
    job_ids := admitted.job_ids;
    outcomes := admitted.outcomes;
    if 'created' <> any (outcomes) then
        new_ids := array(
            select case when outcome = 'created' then id end from unnest(outcomes, job_ids) made(outcome, id));
    end if;
    changes := admitted.changes || store_jobs(workspace, requests, new_ids, null, at, checked);
end $$;

create function create_job(
    workspace uuid, request requested_job, checked boolean, patience text default null,
    out id uuid, out outcome text, out changes change[])
language plpgsql as $$
declare
    made record := create_jobs(workspace, array[request], checked, patience);
begin
    id := made.job_ids[1];
    outcome := made.outcomes[1];
    changes := made.changes;
end $$;

create function receipts_for(workspace uuid, job_ids uuid[], outcomes text[]) returns receipt[]
language plpgsql stable as $$
begin
    return array(
        select (
            request.outcome, request.job_id, job.awaits, job.created_at, job.run_at, job.start_by, job.max_attempts,
            job.release_id, job.webhook_expected, is_held(job.release_id, job.release_status, job.requires_approval)
        )::receipt
        from unnest(job_ids, outcomes) with ordinality request(job_id, outcome, place)
        left join job_details job on job.id === request.job_id and belongs_to(job.workspace_id, workspace)
        order by request.place);
end $$;

-- `job` is the batch: the new one, or the one that its idempotency key or its dedupe key leads to.
create function create_batch(
    workspace uuid, batch requested_job, items requested_job[], checked boolean,
    out outcome text, out changes change[], out job job_details)
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    at timestamptz := clock_timestamp();
    admitted record := decide_admission(workspace, at, array[batch], cardinality(items), checked, patience => '10s');
    batch_id uuid := admitted.job_ids[1];
begin
    outcome := admitted.outcomes[1];
    if outcome = 'created' then
        perform require_one_gate(item) from unnest(items) item where item.requires_release or item.options is not null;
        changes := insert_batch(workspace, batch, items, batch_id, at, checked);
    end if;
    select * into job from job_details where workspace_id = workspace and id = batch_id;
end $$;

create function insert_batch(
    workspace uuid, batch requested_job, items requested_job[], batch_id uuid, at timestamptz, checked boolean)
returns change[]
language plpgsql as $$
declare
    now timestamptz := date_trunc('milliseconds', at);
    dependency_ids uuid[] := dependencies_in(batch.options);
    changes change[];
begin
    insert into jobs (
        id, workspace_id, kind, type, created_by, created_at, updated_at,
        ref, metadata, input, size, priority,
        run_at, retry_of, on_error, total_items, processed_items, success_items, failed_items,
        after_ids, on_dependency_failure, waits_for, has_context, spawned_by, step, is_followed,
        dedupe_key, traceparent, hold_parent_id)
    values (
        batch_id, workspace, 'batch', 'batch', batch.created_by, now, now,
        batch.ref, batch.metadata::json, batch.input::json, batch.size, batch.priority,
        batch.run_at, batch.retry_of, batch.input::json ->> 'onError', cardinality(items), 0, 0, 0,
        dependency_ids, batch.options ->> 'onDependencyFailure',
        case when dependency_ids is not null then 'dependencies' end, dependency_ids is not null,
        (batch.options ->> 'spawnedBy')::uuid, batch.options ->> 'step', batch.options ->> 'step' is not null,
        batch.options #>> '{dedupe, key}', batch.options ->> 'traceparent', (batch.options ->> 'holdParent')::uuid);
    insert into pending_jobs (workspace_id, job_id, type, awaits)
    values (workspace, batch_id, 'batch', 'items');

    changes := changed_job(workspace, batch_id) || store_jobs(workspace, items, null, batch_id, at, checked);
    if dependency_ids is not null then
        changes := changes || link_dependencies(workspace, array[batch_id]);
    end if;
    return changes;
end $$;

-- Stores either the items of a `batch`, or jobs with the `root_ids` given, where a null leaves one out. Input that is
-- not `checked` waits until the service has held it against its type's schema.
create function store_jobs(
    workspace uuid, new_jobs requested_job[], root_ids uuid[], batch uuid, at timestamptz, checked boolean)
returns change[]
language plpgsql as $$
declare
    alike record;
    changes change[];
begin
    for alike in
        select * from write_new_jobs(workspace, new_jobs, root_ids, batch, date_trunc('milliseconds', at), checked)
    loop
        changes := changes || changed_jobs(workspace, alike.job_ids)
            || begin_wait(workspace, alike.type, alike.awaits, alike.job_ids, alike.priorities);
        -- An unchecked job is counted later: one long transaction in SQL would pile up versions of the counter's row.
        if checked then
            perform add_open_jobs(workspace, cardinality(alike.job_ids));
        else
            perform count_unchecked(workspace, added => cardinality(alike.job_ids));
        end if;
        if alike.has_files then
            perform keep_input_files(workspace, alike.job_ids);
        end if;
        if alike.has_gate then
            changes := changes || insert_release_jobs(workspace, alike.job_ids);
            changes := changes || go_to_gate(workspace, alike.type, alike.awaits, alike.job_ids);
        end if;
        if alike.has_dependencies then
            changes := changes || link_dependencies(workspace, alike.job_ids);
        end if;
    end loop;
    return changes;
end $$;

-- Writes the rows in jobs and pending_jobs, and answers the jobs in groups of like ones.
create function write_new_jobs(
    workspace uuid, new_jobs requested_job[], root_ids uuid[], batch uuid, now timestamptz, checked boolean)
returns table (
    type text, awaits text, has_files boolean, has_gate boolean, has_dependencies boolean,
    job_ids uuid[], priorities int[])
language plpgsql as $$
#variable_conflict use_column
declare
    batch_stem text := id_stem(batch);
    batch_waits boolean := false;
    batch_trace text;
    batch_metadata json;
    batch_hold_parent uuid;
begin
    if batch is not null then
        select waits_for is not null, traceparent, metadata, hold_parent_id
        into batch_waits, batch_trace, batch_metadata, batch_hold_parent
        from jobs where workspace_id = workspace and id = batch;
    end if;

    return query
    with request as (
        select job.*, least(type.max_attempts, (job.options ->> 'maxAttempts')::int) as max_attempts,
            coalesce(batch, root_ids[ordinality]) as root,
            case when batch is null then 0 else item_member(ordinality - 1) end as member,
            case when batch is not null then ordinality - 1 end as item_index,
            job.options -> 'after' is not null or batch_waits as is_dependent,
            -- `decide_admission` has refused two gates. If the type has gained the other since, the request came first.
            job.options -> 'requiresApproval' is not null or (type.requires_approval and not job.requires_release)
                as needs_approval,
            job.requires_release or type.requires_release or type.manual as needs_release
        from unnest(new_jobs) with ordinality job
        join job_types type on type.name = job.type
    ), stored as (
        insert into jobs as job (
            id, workspace_id, type, created_by, created_at, updated_at,
            ref, metadata, input, input_file_ids, size, priority, max_attempts,
            run_at, start_by,
            parent_id, item_index, spec_id, spec_revision, retry_of,
            release_id,
            release_status, requires_approval,
            after_ids, on_dependency_failure,
            waits_for, has_context,
            spawned_by, step, is_followed,
            concurrency_key, rate_key, dedupe_key,
            own_max_attempts, timeout_seconds,
            schedule_name, scheduled_for,
            traceparent, hold_parent_id)
        select coalesce(root_ids[ordinality], member_id(batch_stem, member)), workspace, type, created_by, now, now,
            ref, coalesce(metadata::json, batch_metadata), input::json, input_file_ids, size, priority, max_attempts,
            coalesce(run_at, debounced_start(options, now)), start_by,
            batch, item_index, spec_id, spec_revision, retry_of,
            case when needs_release or needs_approval then member_id(id_stem(root), member + 1) end,
            case when needs_release or needs_approval then 'pending' end, needs_approval,
            dependencies_in(options), options ->> 'onDependencyFailure',
            case when is_dependent then 'dependencies' end, is_dependent,
            (options ->> 'spawnedBy')::uuid, options ->> 'step', options -> 'step' is not null,
            options ->> 'concurrencyKey', options ->> 'rateKey', options #>> '{dedupe, key}',
            (options ->> 'maxAttempts')::int, (options ->> 'timeoutSeconds')::int,
            options ->> 'scheduleName', (options ->> 'scheduledFor')::timestamptz,
            coalesce(batch_trace, options ->> 'traceparent'),
            coalesce(batch_hold_parent, (options ->> 'holdParent')::uuid)
        from request
        where root is not null
        returning id, type, priority, run_at, start_by, concurrency_key,
            wait_reason(job, checked, now) as awaits,
            input_file_ids is not null as has_files, release_id is not null as has_gate,
            after_ids is not null as has_dependencies
    ), queued as (
        insert into pending_jobs (workspace_id, job_id, type, priority, awaits, run_at, start_by, concurrency_key)
        select workspace, id, type, priority, awaits, run_at, start_by, concurrency_key from stored
    )
    select type, awaits, has_files, has_gate, has_dependencies, array_agg(id), array_agg(priority)
    from stored
    group by type, awaits, has_files, has_gate, has_dependencies;
end $$;
