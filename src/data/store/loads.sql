-- What a spec keeps of its loads, and bringing its search index up to date.

-- The end hook of data_load. A load that did not complete stays a warning on its spec, until a later one has.
create function finish_loads(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    load jobs;
    spec specs;
    changes change[];
begin
    for load in
        select * from jobs
        where workspace_id = workspace and id = any (job_ids) and spec_id is not null order by spec_id, id
    loop
        select * into spec from specs where (id, workspace_id) = (load.spec_id, load.workspace_id) for no key update;
        continue when not found;
        if (load.id > spec.failed_load_id or (spec.failed_load_id is null and load.status <> 'completed'))
            and not is_overtaken(load)
        then
            update specs set
                version = version + 1,
                failed_load_id = case when load.status <> 'completed' then load.id end,
                failed_load_status = nullif(load.status, 'completed')
            where (id, workspace_id) = (spec.id, spec.workspace_id);
            changes := changes || spec_changed(spec.workspace_id, spec.id);
        end if;
        if load.status = 'completed' then
            changes := changes || rebuild_search(spec, load.created_by);
        end if;
    end loop;
    return changes;
end $$;

create function is_overtaken(load jobs) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from jobs
        where (workspace_id, spec_id) = (load.workspace_id, load.spec_id) and id > load.id
            and type = 'data_load' and status = 'completed');
end $$;

-- Submits a data_index job for the same columns, if the index is stale and no such job is to come.
create function rebuild_search(spec specs, actor text) returns change[]
language plpgsql as $$
declare
    covered json := (
        select json_agg(listed ->> 'name') from json_array_elements(spec.columns) listed
        where not (listed ->> 'drop')::boolean
            and (spec.search_index -> 'columns')::jsonb ? (listed ->> 'inferredName'));
    request requested_job := job_request(spec.workspace_id, 'data_index', actor,
        json_strip_nulls(json_build_object('specId', spec.id, 'columns', covered))::text);
begin
    if not spec.search_stale or spec.status <> 'ready' or has_open_job(spec, 'data_index') then
        return null;
    end if;
    request.spec_id := spec.id;
    request.spec_revision := spec.revision;
    return submit_for_spec(request);
end $$;

-- Only those count that are in line, and so need nobody to end their wait.
create function has_open_job(spec specs, of_type text) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from (
            select job_id from spec_waitlists
            where (workspace_id, spec_id) = (spec.workspace_id, spec.id) and is_let_through
            union all
            (
                select job_id from spec_waitlists
                where (workspace_id, spec_id) = (spec.workspace_id, spec.id) and not is_let_through
                order by job_id desc
            )
        ) listed
        join jobs job on job.id === listed.job_id and belongs_to(job.workspace_id, spec.workspace_id)
        where job.type = of_type and job.spec_revision = spec.revision and is_open(job.status));
end $$;

-- It is let in whatever the workspace's maxPendingJobs, since it takes the place of a job that has just ended.
create function submit_for_spec(request requested_job) returns change[]
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
begin
    return store_jobs(
        request.workspace_id, array[request], root_ids => array[root_id(id_time(at), random_family())],
        batch => null, at => at, checked => true);
end $$;
