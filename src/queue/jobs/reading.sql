-- Reading and listing jobs.

-- Those that exist, each once, oldest first.
create function read_job_details(job_ids uuid[]) returns setof job_details
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query select * from job_details where id = any (job_ids) order by id;
end $$;

-- The size as stored is looked at first, which spares fetching a value that is long even when compressed.
create function is_long(payload json) returns boolean
language sql stable
return payload is not null and (pg_column_size(payload) > 16384 or octet_length(payload::text) > 16384);

-- Whether the job is too large to be read together with others.
create function is_large(job job_details) returns boolean
language sql stable
return is_long((job).input) or is_long((job).result) or is_long((job).original)
    or (pg_column_size((job).output_files) > 4096 or pg_column_size((job).failed_ids) > 4096) is true;

-- Null if there is no such job.
create function counted_type_of(job_id uuid) returns text
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return (select counted_type(kind, type, input) from jobs where id = job_id);
end $$;

-- The newest jobs of a workspace that match. Each branch has an index of its own.
create function find_jobs(
    workspace uuid, statuses text[], of_type text, of_ref text, of_spec uuid, of_parent uuid,
    since timestamptz, until timestamptz, before uuid, most int, of_spawner uuid default null,
    allowed_types text[] default null)
returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    low uuid := first_id_at(coalesce(since, 'epoch'));
    high uuid := least(before, first_id_at(coalesce(until, '9999-01-01')));
begin
    if of_spawner is not null then
        return array(
            select linked_id from job_links
            where workspace_id = workspace and role <> 'dependency'
                -- As pairs, which only the primary key can serve.
                and (job_id, linked_id) >= (of_spawner, low) and (job_id, linked_id) < (of_spawner, high)
                and (
                    select spawned_by = of_spawner and status = any (statuses) and type = coalesce(of_type, type)
                        and (of_ref is null or ref = of_ref) and (of_spec is null or spec_id = of_spec)
                        and of_parent is null and may_use(allowed_types, counted_type(kind, type, input))
                    from jobs where id = linked_id)
            order by job_id desc, linked_id desc
            limit most);
    elsif of_parent is not null then
        return array(
            select id from jobs
            where is_in_family(id, of_parent) and parent_id = of_parent and workspace_id = workspace
                and id >= low and id < high and status = any (statuses) and type = coalesce(of_type, type)
                and (of_ref is null or ref = of_ref) and (of_spec is null or spec_id = of_spec)
                and may_use(allowed_types, counted_type(kind, type, input))
            order by id desc
            limit most);
    elsif of_ref is not null then
        return array(
            select id from jobs
            where workspace_id = workspace and ref = of_ref
                and id >= low and id < high and status = any (statuses) and type = coalesce(of_type, type)
                and (of_spec is null or spec_id = of_spec)
                and may_use(allowed_types, counted_type(kind, type, input))
            order by id desc
            limit most);
    elsif of_spec is not null then
        return array(
            select id from jobs
            where workspace_id = workspace and spec_id = of_spec
                and id >= low and id < high and status = any (statuses) and type = coalesce(of_type, type)
                and may_use(allowed_types, counted_type(kind, type, input))
            order by id desc
            limit most);
    end if;
    return find_jobs_by_status(workspace, statuses, of_type, low, high, most, allowed_types);
end $$;

-- Takes the top of each type and status from the three narrow tables, and merges them. So the cost grows only with the
-- number of jobs that are running.
create function find_jobs_by_status(
    workspace uuid, statuses text[], of_type text, low uuid, high uuid, most int, allowed_types text[])
returns uuid[]
language plpgsql stable as $$
declare
    types text[] := array[of_type];
begin
    if of_type is null then
        types := types_in_use(workspace);
    end if;
    -- Each job is checked below. Leaving out whole types here spares going through their jobs at all.
    if allowed_types is not null then
        types := array(
            select type from unnest(types) type
            where type = 'batch' or may_use(allowed_types, regexp_replace(type, '_release$', '')));
    end if;
    return array(
        select pending.job_id
        from unnest(types) wanted(type)
        cross join lateral (
            select job_id from pending_jobs
            where workspace_id = workspace and type = wanted.type and job_id >= low and job_id < high
                and may_use(allowed_types, counted_type_of(job_id))
            order by job_id desc
            limit most
        ) pending
        where 'pending' = any (statuses)

        union all (
            select job_id from running_jobs
            where 'processing' = any (statuses)
                and workspace_id = workspace and type = coalesce(of_type, type) and job_id >= low and job_id < high
                and may_use(allowed_types, counted_type_of(job_id))
            order by job_id desc
            limit most
        )

        union all
        select ended.job_id
        from unnest(statuses) ending(status)
        cross join unnest(types) wanted(type)
        cross join lateral (
            select job_id from ended_jobs
            where workspace_id = workspace and type = wanted.type and status = ending.status
                and job_id >= low and job_id < high and may_use(allowed_types, counted_type_of(job_id))
            order by job_id desc
            limit most
        ) ended
        where not is_open(ending.status)

        order by job_id desc
        limit most);
end $$;

-- Of the workspace's pending and ended jobs. It hops along the primary keys from one type to the next, so it costs the
-- same however many types the catalogue has. It goes backwards, as a type's dead entries lie among its oldest.
create function types_in_use(workspace uuid) returns text[]
language plpgsql stable as $$
declare
    last_character constant text := chr(1114111);
    types text[] := '{}';
    next_type text collate "C" := last_character;
begin
    loop
        next_type := greatest(
            (select type from pending_jobs where workspace_id = workspace and type < next_type
                order by type desc limit 1),
            (select type from ended_jobs where workspace_id = workspace and type < next_type
                order by type desc limit 1));
        exit when next_type is null;
        types := types || next_type;
    end loop;
    return types;
end $$;

create function family_of(root uuid) returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return array(select id from jobs where is_in_family(id, root));
end $$;

-- The latest attempt is read from the job's row. Runs that were handed back or suspended are no attempts.
create function read_attempts(workspace uuid, job uuid, after int, most int) returns setof job_attempts
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select * from job_attempts where job_id = job and workspace_id = workspace and attempt > after
    union all
    select workspace_id, id, attempt, worker, attempt_started_at, ended_at, error, error_details
    from jobs
    where id = job and workspace_id = workspace and attempt > after and attempt_entry is not null
    order by attempt
    limit most;
end $$;
