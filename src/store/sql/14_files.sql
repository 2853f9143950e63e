-- Files and the jobs that made them.

-- Hides jobs' output files at once. Retention removes them when nothing uses them as input.
create or replace function drop_output_files(job_ids uuid[]) returns void
language plpgsql as $$
begin
    update files set state = 'dropped', job_id = null, idle_since = '-infinity' where job_id = any (job_ids);
end $$;

-- Makes a received file readable, within the workspace's limit. With a job, it becomes that job's
-- output, if the lease still holds.
create or replace function finish_file(
    workspace uuid, file uuid, bytes bigint, digest text, most_stored bigint, of_job uuid default null, held_lease uuid default null)
returns change[]
language plpgsql as $$
declare
    most_outputs constant int := 1000;
    file_name text;
    outputs int;
begin
    if of_job is not null then
        perform lock_families(array[of_job]);
    end if;
    if most_stored is not null then
        -- Taken last and held briefly, so that two uploads cannot both fit into the same room.
        perform pg_advisory_xact_lock(hashtext('jobdock.storage'), hashtext(workspace::text));
        if bytes + stored_bytes(workspace) > most_stored then
            perform refuse('storage_full', format('The workspace may store %s bytes (maxStoredBytes).', most_stored));
        end if;
    end if;

    update files set state = 'stored', size = bytes, sha256 = digest, job_id = of_job, idle_since = clock_timestamp()
    where id = file and workspace_id = workspace and state = 'receiving'
    returning name into file_name;
    if not found then
        perform refuse('not_found', 'The upload has expired.');
    elsif of_job is null then
        return null;
    end if;

    update jobs set version = version + 1, updated_at = clock_timestamp(),
        output_files = coalesce(output_files, '[]') || jsonb_build_object('fileId', file, 'name', file_name, 'size', bytes)
    where id = of_job and workspace_id = workspace and status = 'processing' and lease = held_lease
    returning jsonb_array_length(output_files) into outputs;
    if not found then
        perform refuse('lease_lost', 'This lease is no longer the job''s current one.');
    elsif outputs > most_outputs then
        perform refuse('limit_exceeded', format('A job may have %s output files.', most_outputs));
    end if;
    return array[job_changed(workspace, of_job)];
end $$;

create or replace function stored_bytes(workspace uuid) returns bigint
language plpgsql as $$
begin
    return (select coalesce(sum(size), 0) from files where workspace_id = workspace and state = 'stored');
end $$;
