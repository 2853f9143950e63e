-- A mask holds for every route to a column's values, also for what was there before it.

-- Those that the spec and its jobs have read.
create function files_of_spec(spec specs) returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return spec.file_id
        || array(select unnest(input_file_ids) from jobs where workspace_id = spec.workspace_id and spec_id = spec.id);
end $$;

-- For a spec that has just been made or edited. If it has masks, its files need `admin` or `release`
-- from now on. Later jobs have theirs noted as they are submitted.
create function note_recipe(spec specs, has_masks boolean) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    if has_masks then
        update files set shows_masked_values = true
        where workspace_id = spec.workspace_id and not shows_masked_values
            and id = any ((select files_of_spec(spec))::uuid[]);
    end if;
    return array[spec_changed(spec.workspace_id, spec.id)];
end $$;

-- For a new mask. Earlier exports and rejects are kept for those who may see them. Previews and quotes are removed.
create function hide_earlier_values(workspace uuid, of_spec uuid) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    job_ids uuid[] := array(
        select id from jobs
        where workspace_id = workspace and spec_id = of_spec and kind = 'work' and ended_at is not null);
begin
    perform lock_families(workspace, job_ids);
    update files set shows_masked_values = true where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
    update jobs set
        version = version + 1,
        updated_at = clock_timestamp(),
        output_files = with_withheld_marked(output_files, let_out => '{}'),
        result = case type
            when 'data_analysis' then (result::jsonb - 'preview')::json
            when 'data_quality' then (result::jsonb || '{"warnings": []}')::json
            else result end,
        error = case when error_details ?| '{line, column}' or error_details ->> 'code' = 'incompatible_edit'
            then 'The cause is no longer shown, as it may quote a value that has been masked since.'
            else error end,
        error_details = error_details - 'column'
    where workspace_id = workspace and id = any (job_ids);
    return case when found then array[changed_jobs(workspace, job_ids)] end;
end $$;
