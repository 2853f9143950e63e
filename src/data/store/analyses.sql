-- A spec follows its analysis, which is a job of the type data_analysis. Specs are locked after jobs, by id.

create function spec_changed(workspace_id uuid, spec_id uuid) returns change
language sql immutable
return change(workspace_id => workspace_id, spec_id => spec_id);

-- A request for a job that reads the spec's file.
create function request_for_spec(spec specs, type text, actor text, input json) returns requested_job
language plpgsql stable as $$
declare
    request requested_job := job_request(spec.workspace_id, type, actor, input::text);
begin
    request.input_file_ids := array[spec.file_id];
    request.size := request.size + (
        select size from files where (id, workspace_id) = (spec.file_id, spec.workspace_id));
    request.spec_id := spec.id;
    request.spec_revision := spec.revision;
    return request;
end $$;

-- Does nothing while an analysis is under way, so that asking twice is harmless. `asked` is added to the job's input.
create function analyze_spec(workspace uuid, of_spec uuid, actor text, asked jsonb) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    input json := jsonb_strip_nulls(asked) || jsonb_build_object('specId', of_spec);
    spec specs;
    made record;
begin
    select * into spec from specs where id = of_spec and workspace_id = workspace for no key update;
    if not found or spec.status = 'processing' then
        return null;
    end if;
    made := create_job(workspace, request_for_spec(spec, 'data_analysis', actor, input), checked => true);
    perform require_admitted(made.outcome);

    update specs set
        status = 'processing',
        version = version + 1,
        updated_at = clock_timestamp(),
        error = null,
        error_details = null,
        analysis_job_id = made.id,
        analysis_started_at = time_of_id(made.id),
        analysis_ended_at = null
    where id = spec.id and workspace_id = workspace;
    return made.changes || spec_changed(workspace, spec.id);
end $$;

-- The end hook of data_analysis: makes each spec ready or failed. A spec that was edited meanwhile stays a draft.
create function finish_analyses(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    analysis jobs;
    spec specs;
    changes change[];
begin
    for analysis in select * from jobs where workspace_id = workspace and id = any (job_ids) order by spec_id loop
        if analysis.status = 'cancelled' then
            analysis.error := 'The analysis was cancelled.';
            analysis.error_details := '{"code": "cancelled"}';
        end if;
        update specs set
            status = case analysis.status when 'completed' then 'ready' else 'failed' end,
            version = version + 1,
            updated_at = analysis.ended_at,
            error = analysis.error,
            error_details = analysis.error_details,
            analysis_ended_at = analysis.ended_at
        where id = analysis.spec_id and workspace_id = analysis.workspace_id
            and analysis_job_id = analysis.id and status = 'processing'
        returning * into spec;
        continue when not found;

        if spec.status = 'ready' and spec.auto_load then
            changes := changes || start_first_load(spec, analysis);
        end if;
        changes := changes || rebuild_search(spec, analysis.created_by);
        changes := changes || spec_changed(spec.workspace_id, spec.id) || emit_spec_event(workspace, spec.id);
    end loop;
    return changes;
end $$;

-- Loads the spec's file, unless the table has rows or a load is under way.
create function start_first_load(spec specs, analysis jobs) returns change[]
language plpgsql as $$
declare
    input json := json_strip_nulls(json_build_object(
        'specId', spec.id, 'fileId', spec.file_id, 'mode', 'append', 'onBadRow', analysis.input::json -> 'onBadRow'));
    has_rows boolean;
begin
    execute format('select exists (select from jobdock.%I)', spec.table_name) into has_rows;
    if has_rows or exists (
        select from jobs
        where workspace_id = spec.workspace_id and spec_id = spec.id and type = 'data_load'
            and spec_revision = spec.revision and is_open(status)
    ) then
        return null;
    end if;
    return submit_for_spec(request_for_spec(spec, 'data_load', analysis.created_by, input));
end $$;

-- Queues the webhook spec.ready or spec.failed.
create function emit_spec_event(workspace uuid, of_spec uuid) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with written as (
        insert into deliveries (id, workspace_id, webhook_id, event, spec_id, subject, next_attempt_at, created_at)
        select new_id(), spec.workspace_id, webhook.id, 'spec.' || spec.status, spec.id,
            to_json(spec), spec.updated_at, spec.updated_at
        from spec_rows spec
        join webhooks webhook on serves(webhook.owner_id, spec.workspace_id)
            and takes_events(webhook.enabled, webhook.disabled_reason)
        where spec.workspace_id = workspace and spec.id = of_spec and wants(webhook.events, 'spec.' || spec.status)
            and may_use(webhook.types, 'data_analysis')
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'deliveries')) into changes from written;
    return changes;
end $$;
