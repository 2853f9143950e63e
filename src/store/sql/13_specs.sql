-- A spec follows its analysis.

create or replace function built_in_job(spec specs, type text, actor text, input json) returns new_job
language sql stable
return row(
    spec.workspace_id, type, actor, null, null, input::text, array[spec.file_id],
    octet_length(input::text) + (select size from files where id = spec.file_id),
    0, null, null, false, spec.id, spec.revision, null, null, null)::new_job;

-- Does nothing while an analysis is under way, so that asking twice is harmless.
create or replace function start_analysis(workspace uuid, of_spec uuid, actor text) returns change[]
language plpgsql as $$
declare
    spec specs;
    made record;
begin
    select * into spec from specs where id = of_spec and workspace_id = workspace for no key update;
    if not found or spec.status = 'processing' then
        return null;
    end if;
    select * into made
    from submit_jobs(array[built_in_job(spec, 'data_analysis', actor, json_build_object('specId', spec.id))]);
    perform require_admitted(made.outcome);
    update specs set status = 'processing', version = version + 1, updated_at = clock_timestamp(),
        error = null, error_details = null, analysis_job_id = made.id,
        analysis_started_at = made.created_at, analysis_ended_at = null
    where id = spec.id;
    return made.changes || spec_changed(workspace, spec.id);
end $$;

create or replace function require_admitted(outcome text) returns void
language plpgsql as $$
begin
    case outcome
        when 'full' then perform refuse('too_many_pending', 'The workspace has reached its limit of pending jobs (maxPendingJobs).');
        when 'gone' then perform refuse('not_found', 'The workspace has been deleted.');
        else null;
    end case;
end $$;

-- Makes each spec ready or failed, as its analysis ended. An edit has detached a stale analysis.
create or replace function settle_specs(analysis_ids uuid[]) returns change[]
language plpgsql as $$
declare
    analysis jobs;
    spec specs;
    at timestamptz;
    has_rows boolean;
    changes change[];
begin
    for analysis in select * from jobs where id = any (analysis_ids) order by spec_id loop
        update specs set
            status = case analysis.status when 'completed' then 'ready' else 'failed' end,
            error = case analysis.status when 'cancelled' then 'The analysis was cancelled.' else analysis.error end,
            error_details = case analysis.status when 'cancelled' then '{"code": "cancelled"}' else analysis.error_details end,
            analysis_ended_at = analysis.ended_at, updated_at = analysis.ended_at, version = version + 1
        where id = analysis.spec_id and analysis_job_id = analysis.id and status = 'processing'
        returning * into spec;
        continue when not found;

        if spec.status = 'ready' and spec.auto_load then
            execute format('select exists (select from jobdock.%I)', spec.table_name) into has_rows;
            if not has_rows and not exists (
                select from jobs
                where workspace_id = spec.workspace_id and spec_id = spec.id and type = 'data_load'
                    and spec_revision = spec.revision and is_open(status))
            then
                at := clock_timestamp();
                changes := changes || insert_jobs(
                    array[built_in_job(spec, 'data_load', analysis.created_by,
                        json_build_object('specId', spec.id, 'fileId', spec.file_id, 'mode', 'append'))],
                    array[root_id(id_time(at), random_family())], null, date_trunc('milliseconds', at), checked => true);
            end if;
        end if;
        changes := changes || spec_changed(spec.workspace_id, spec.id) || emit_spec_event(spec.id);
    end loop;
    return changes;
end $$;

create or replace function search_table(spec_id uuid, generation int) returns text
language sql immutable
return 'search_' || replace(spec_id::text, '-', '') || '_' || generation::text;

create or replace function delete_specs(spec_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with deleted as (
        delete from specs where id = any (spec_ids) returning *
    ), orphaned as (
        insert into orphan_tables
        select owned from deleted, unnest(array[table_name, search_table(id, search_generation)]) owned
        where owned is not null
    )
    select array_agg(spec_changed(workspace_id, id)) into changes from deleted;
    return changes;
end $$;

-- Drops the orphaned tables that nobody is using. The rest wait for the next call.
create or replace function drop_orphan_tables() returns void
language plpgsql as $$
declare
    orphan text;
begin
    perform set_config('lock_timeout', '100ms', true);
    for orphan in select name from orphan_tables limit 20 for update skip locked loop
        begin
            execute format('drop table if exists jobdock.%I cascade', orphan);
            delete from orphan_tables where name = orphan;
        exception when lock_not_available then
            null;
        end;
    end loop;
end $$;
