-- Reading jobs by their ids.

-- Those that exist, each once, oldest first.
create function read_job_details(job_ids uuid[]) returns setof job_details
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query select * from job_details where id = any (job_ids) order by id;
end $$;

-- Those that exist, each once.
create function read_job_progress(job_ids uuid[]) returns setof job_progress
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query select * from job_progress where id = any (job_ids);
end $$;

-- The size as stored is looked at first, which spares fetching a value that is long even when compressed.
create function is_long(payload json) returns boolean
language sql stable
return payload is not null and (pg_column_size(payload) > 16384 or octet_length(payload::text) > 16384);

-- Whether the job is too large to be read together with others.
create function is_large(job job_details) returns boolean
language sql stable
return is_long((job).input) or is_long((job).result) or is_long((job).original)
    or octet_length(concat(
        (job).metadata, (job).metrics, (job).status_message, (job).error, (job).error_details, (job).output_files,
        (job).failed_ids)) > 32768;

-- Null if there is no such job.
create function counted_type_of(workspace uuid, job_id uuid) returns text
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return (select counted_type(kind, type, input) from jobs where workspace_id = workspace and id = job_id);
end $$;

create function family_of(workspace uuid, root uuid) returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return array(select id from jobs where workspace_id = workspace and is_in_family(id, root));
end $$;

-- The latest attempt is read from the job's row. Runs that were handed back or suspended are no attempts.
create function read_attempts(workspace uuid, job uuid, after int, most int)
returns table (attempt int, worker text, started_at timestamptz, ended_at timestamptz, error text, error_details jsonb)
language plpgsql stable set search_path = jobdock, pg_temp as $$
#variable_conflict use_column
begin
    return query
    select attempt, worker, started_at, ended_at, error, error_details
    from job_attempts
    where job_id = job and workspace_id = workspace and attempt > after and not is_free_attempt(closed_by)
    union all
    select attempt, worker, attempt_started_at, ended_at, error, error_details
    from jobs
    where id = job and workspace_id = workspace and attempt > after and attempt_entry is not null
    order by attempt
    limit most;
end $$;
