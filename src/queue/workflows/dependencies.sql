-- A job with `after` starts once those jobs have settled. A batch's items wait for the batch's.

-- The `after` in a request's options, or null.
create function dependencies_in(options jsonb) returns uuid[]
language plpgsql immutable strict as $$
begin
    return nullif(array(select jsonb_array_elements_text(options -> 'after')::uuid), '{}');
end $$;

-- The first of these that is not a job of the workspace. The lock keeps the others from expiring before they are
-- linked, and holds up nothing but their deletion.
create function missing_dependency(workspace uuid, job_ids uuid[]) returns uuid
language plpgsql strict set search_path = jobdock, pg_temp as $$
begin
    perform from jobs
    where id = any (array(select root from roots_of(job_ids))) and workspace_id = workspace
    for key share;
    return (
        select wanted.id
        from unnest(job_ids) with ordinality wanted(id, place)
        where (select id from jobs where workspace_id = workspace and id = wanted.id) is null
        order by wanted.place
        limit 1);
end $$;

-- For new jobs. A dependency may be ending at this moment, so each is looked at again once the links are committed.
create function link_dependencies(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    waiter_ids uuid[];
    dependency_ids uuid[];
begin
    with dependent as materialized (
        select id, after_ids, cardinality(after_ids) as links from jobs
        where workspace_id = workspace and id = any (job_ids)
    ), counted as (
        insert into job_contexts (workspace_id, job_id, links, awaited, awaited_links)
        select workspace, id, links, links, links from dependent
    ), linked as (
        insert into job_links (workspace_id, job_id, linked_id, place, role, awaited_in)
        select workspace, dependent.id, dependency.id, dependency.place, 'dependency', 0
        from dependent, unnest(after_ids) with ordinality dependency(id, place)
        returning job_id, linked_id
    )
    select array_agg(job_id), array_agg(linked_id) into waiter_ids, dependency_ids from linked;
    return defer_for_jobs(workspace, dependency_ids, 'tell_waiters')
        || note_settled(workspace, waiter_ids, dependency_ids);
end $$;

-- `failed_ids` goes with `job_ids`: the first dependency of each that did not succeed, or null.
create function cancel_dependents(workspace uuid, job_ids uuid[], failed_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    doomed record;
    endings ending[];
begin
    for doomed in
        select job.id, job.kind,
            format('Job %s, which this job depends on, did not succeed.', failed_id) as error,
            jsonb_build_object('code', 'dependency_failed', 'jobId', failed_id) as details
        from unnest(job_ids, failed_ids) dependent(id, failed_id)
        join jobs job on job.id === dependent.id and belongs_to(job.workspace_id, workspace)
        where failed_id is not null and job.on_dependency_failure = 'cancel' and is_open(job.status)
    loop
        -- A batch ends with its last item, and batch_ending finds the reason here.
        update jobs set error = doomed.error, error_details = doomed.details
        where workspace_id = workspace and id = doomed.id and kind = 'batch';
        endings := endings || array(
            select ending(job_id => id, status => 'cancelled', error => doomed.error, error_details => doomed.details)
            from unnest(
                case doomed.kind when 'batch' then stoppable_items(workspace, doomed.id) else array[doomed.id] end) id);
    end loop;
    return end_jobs(workspace, endings);
end $$;
