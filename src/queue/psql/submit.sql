-- `jobdock.submit`. It reads the options of a REST submit by the rules of `SubmitJob` in the Rust source, as far as SQL
-- can. The input and the size of the metadata are left to input_checks.sql.

create function submit_from_sql(workspace text, of_type text, input jsonb, options jsonb) returns uuid
language plpgsql as $$
declare
    target uuid := (
        select id from workspaces where deleted_at is null and lower(workspace) in (lower(name), id::text));
    job_type job_types := (select job_types from job_types where name = of_type and made_by is null);
    request requested_job := job_request(target, of_type, session_user, coalesce(input, '{}')::text);
    made record;
begin
    if target is null then
        perform refuse('not_found', format('There is no workspace %L.', workspace));
    elsif job_type.name is null then
        perform refuse('unknown_type', format('There is no job type %L. The known types are: %s.',
            of_type, (select string_agg(name, ', ' order by name) from job_types where made_by is null)));
    end if;
    if options <> '{}' then
        request := with_options(request, job_type, options);
    end if;

    made := create_job(target, request, checked => false);
    if made.outcome = 'unknown_dependency' then
        perform refuse('not_found', format('after names %s, which is not a job in this workspace.',
            missing_dependency(target, dependencies_in(request.options))));
    end if;
    perform require_admitted(made.outcome);
    if made.outcome = 'deduplicated' then
        made.changes := made.changes || defer_resubmit(request, twin_id => made.id);
    end if;
    perform announce(made.changes);
    return made.id;
end $$;

create function with_options(request requested_job, job_type job_types, options jsonb) returns requested_job
language plpgsql as $$
declare
    dependency_ids uuid[];
    on_failure text;
begin
    perform require_keys(options, 'options', '{
        ref, metadata, inputFileIds, requiresRelease, requiresApproval, after, onDependencyFailure, priority, runAt,
        startBy, idempotencyKey, concurrencyKey, rateKey, dedupe, maxAttempts, timeoutSeconds, traceparent}');
    request.ref := name_option(options, 'ref');
    request.metadata := typed_option(options, 'metadata', 'object');
    request.input_file_ids := ids_option(options, 'inputFileIds');
    request.requires_release := coalesce(typed_option(options, 'requiresRelease', 'boolean')::boolean, false);
    request.priority := coalesce(whole_option(options, 'priority', -1000000, 1000000), 0);
    request.run_at := time_option(options, 'runAt');
    request.start_by := time_option(options, 'startBy');
    request.idempotency_key := name_option(options, 'idempotencyKey');
    request.fingerprint := sha256(
        convert_to(concat_ws(' ', request.type, request.input, options - 'traceparent'), 'UTF8'));
    if request.start_by <= request.run_at then
        perform refuse_option('startBy', 'must be after runAt');
    end if;
    perform require_readable_files(request.workspace_id, request.input_file_ids);

    dependency_ids := ids_option(options, 'after');
    on_failure := coalesce(choice_option(options, 'onDependencyFailure', '{cancel, run}'), 'cancel');
    request.options := nullif(jsonb_strip_nulls(jsonb_build_object(
        'requiresApproval', nullif(typed_option(options, 'requiresApproval', 'boolean')::boolean, false),
        'after', dependency_ids,
        'onDependencyFailure', case when dependency_ids is not null then on_failure end,
        'concurrencyKey', key_option(options, 'concurrencyKey'),
        'rateKey', key_option(options, 'rateKey'),
        'dedupe', dedupe_option(options),
        'traceparent', traceparent_option(options),
        'maxAttempts', whole_option(options, 'maxAttempts', 1, job_type.max_attempts),
        'timeoutSeconds', whole_option(options, 'timeoutSeconds', 1, job_type.timeout_seconds))), '{}');
    return request;
end $$;

create function dedupe_option(options jsonb) returns jsonb
language plpgsql as $$
declare
    dedupe jsonb := typed_option(options, 'dedupe', 'object');
begin
    if dedupe is null then
        return null;
    elsif jsonb_strip_nulls(dedupe) ?| '{debounceSeconds, maxWaitSeconds}' then
        perform refuse_option('dedupe.debounceSeconds',
            'cannot be used in SQL, because it would lock the earlier job until your transaction has ended');
    end if;
    perform require_keys(dedupe, 'dedupe', '{key, until}');
    if key_option(options, 'dedupe.key') is null then
        perform refuse_option('dedupe.key', 'is required');
    end if;
    return jsonb_build_object(
        'key', dedupe ->> 'key', 'until', choice_option(options, 'dedupe.until', '{started, ended}'));
end $$;

create function traceparent_option(options jsonb) returns text
language plpgsql as $$
declare
    value text := name_option(options, 'traceparent');
begin
    if value !~ '^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$' then
        perform refuse_option('traceparent', 'must be the value of a W3C traceparent header');
    end if;
    return value;
end $$;

-- The right to submit is no right to read what is held.
create function require_readable_files(workspace uuid, file_ids uuid[]) returns void
language plpgsql strict as $$
declare
    file files;
begin
    for place in 1 .. cardinality(file_ids) loop
        select * into file from files where id = file_ids[place] and workspace_id = workspace and state = 'stored';
        if not found then
            perform refuse('not_found', format('inputFileIds[%s] is not a file in this workspace.', place - 1));
        elsif is_held_file(file) then
            perform refuse('held', format('inputFileIds[%s] is held until its job is released.', place - 1));
        end if;
    end loop;
end $$;
