-- Files, and the jobs that read and write them.

-- A file that was dropped counts until it is removed. This does not leave that to retention, so that the output of a
-- job's last attempt is not in the way of its next.
create function remove_dropped_files(workspace uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    perform remove_unless_used(workspace, array(
        select id from files
        where workspace_id = workspace and job_id is null and idle_since = '-infinity'
        for update skip locked));
end $$;

-- The caller has locked the files in an earlier statement, so that this sees every use that was committed before.
create function remove_unless_used(workspace uuid, file_ids uuid[]) returns void
language plpgsql as $$
declare
    freed bigint;
begin
    with removed as (
        delete from files file
        where id = any (file_ids) and belongs_to(workspace_id, workspace)
            and not exists (select from file_uses where file_id = file.id and belongs_to(workspace_id, workspace))
        returning size
    )
    select sum(size) into freed from removed;
    if freed > 0 then
        perform add_stored_bytes(workspace, -freed);
    end if;
    -- What is still there is in use: by a job, or by something whose trigger has kept it. It is looked at again after
    -- another retention period.
    update files set idle_since = statement_timestamp()
    where id = any (file_ids) and belongs_to(workspace_id, workspace);
end $$;

-- The output of a job that has not been released is held, also after it has been dropped, and so is a file that a
-- reviewer kept back.
create function is_held_output(file files) returns boolean
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return file.stays_held or exists (
        select from jobs
        where (id, workspace_id) = (file.job_id, file.workspace_id)
            and is_held(release_id, release_status, requires_approval));
end $$;

-- For anyone but the workers of its own workflow, a hold on a job above counts too.
create function is_held_file(file files) returns boolean
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return is_held_output(file) or is_held_from_above(file.workspace_id, (
        select hold_parent_id from jobs where workspace_id = file.workspace_id and id = file.job_id));
end $$;

-- Whether jobs or schedules take this upload as their input, and none of them is of an `allowed` type.
create function is_input_of_other_types(file files, allowed text[]) returns boolean
language plpgsql stable strict set search_path = jobdock, pg_temp as $$
begin
    return file.job_id is null and exists (select from file_uses where file_id = file.id) and not exists (
        select from file_uses used
        where file_id = file.id and may_use(allowed, coalesce(
            counted_type_of(used.workspace_id, used.job_id),
            (select job ->> 'type' from schedules where (workspace_id, id) = (used.workspace_id, used.job_id)))));
end $$;

-- Makes a received file readable, within the workspace's limit. With a job, it becomes that job's output. Without
-- an `object`, its bytes are its chunks. A worker that got no answer sends its output again, so if the job has the same
-- name and bytes already, that file is the one that is kept.
create function finish_file(
    workspace uuid, file uuid, bytes bigint, digest text, most_stored bigint, of_job uuid, held_lease uuid, object uuid,
    out kept_id uuid, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    stored files;
begin
    if of_job is not null then
        perform lock_families(workspace, array[of_job]);
        select earlier.id into kept_id
        from files earlier
        where earlier.job_id = of_job and belongs_to(earlier.workspace_id, workspace) and earlier.sha256 = digest
            and earlier.name = (select name from files where id = file and workspace_id = workspace)
            and (
                select status = 'processing' and lease = held_lease from jobs
                where workspace_id = workspace and id = of_job);
        if found then
            return;
        end if;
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
    returning * into stored;
    if not found then
        perform refuse('not_found', 'The upload has expired.');
    end if;
    perform add_stored_bytes(workspace, bytes);
    if object is not null then
        perform attach_object(workspace, object, file);
    end if;
    kept_id := file;
    changes := case when of_job is not null then add_output_file(stored, held_lease) end;
end $$;

create function add_output_file(file files, held_lease uuid) returns change[]
language plpgsql as $$
declare
    most_outputs constant int := 1000;
    outputs int;
begin
    update jobs set
        version = version + 1,
        updated_at = clock_timestamp(),
        output_files = coalesce(output_files, '[]')
            || jsonb_build_object('fileId', file.id, 'name', file.name, 'size', file.size)
    where id = file.job_id and workspace_id = file.workspace_id and status = 'processing' and lease = held_lease
    returning jsonb_array_length(output_files) into outputs;
    if not found then
        perform refuse('lease_lost', 'This lease is no longer the job''s current one.');
    elsif outputs > most_outputs then
        perform refuse('limit_exceeded', format('A job may have %s output files.', most_outputs));
    end if;
    return array[changed_job(file.workspace_id, file.job_id)];
end $$;

-- Retention keeps these files for as long as the jobs.
create function keep_input_files(workspace uuid, job_ids uuid[]) returns void
language plpgsql as $$
begin
    insert into file_uses (job_id, file_id, workspace_id)
    select id, unnest(input_file_ids), workspace_id from jobs where workspace_id = workspace and id = any (job_ids)
    on conflict do nothing;
end $$;

-- Hides jobs' output files at once. Retention removes them when nothing uses them as input.
create function drop_output_files(workspace uuid, job_ids uuid[]) returns void
language plpgsql as $$
begin
    update files file
    set state = 'dropped', job_id = null, idle_since = '-infinity', stays_held = is_held_file(file)
    where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
end $$;

-- The same, but only those that a job's output_files no longer lists.
create function drop_unlisted_outputs(workspace uuid, job_ids uuid[]) returns void
language plpgsql as $$
begin
    update files file
    set state = 'dropped', job_id = null, idle_since = '-infinity', stays_held = is_held_file(file)
    where job_id = any (job_ids) and belongs_to(workspace_id, workspace) and (
        select output_files @> jsonb_build_array(jsonb_build_object('fileId', file.id)) from jobs
        where workspace_id = workspace and id = file.job_id
    ) is not true;
end $$;

create function first_outputs(output_files jsonb, kept int) returns jsonb
language sql immutable
return case when kept > 0
    then jsonb_path_query_array(output_files, '$[0 to $last]', jsonb_build_object('last', kept - 1)) end;

-- Whether the job, or an item of it, reads the output of a job that has not been released.
create function uses_held_file(workspace uuid, job uuid) returns boolean
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return exists (
        select from file_uses used
        join files file on file.id === used.file_id and belongs_to(file.workspace_id, workspace)
        where used.job_id = any (family_of(workspace, job)) and used.workspace_id = workspace and is_held_file(file));
end $$;
