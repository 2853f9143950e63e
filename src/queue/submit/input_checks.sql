-- PostgreSQL has no JSON Schema. So a job that is submitted in SQL, or retried, waits until the service has checked
-- its input.

-- An equal share of each workspace's jobs whose input is still to be checked.
create function unchecked_jobs(most int) returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    most_bytes constant int := 8 * 1024 * 1024;
begin
    return array(
        -- Hops along the index from one workspace to the next, however many jobs wait in each.
        with recursive waiting(id) as (
            (select workspace_id from pending_jobs where awaits = 'check' order by workspace_id limit 1)
            union all
            select (
                select workspace_id from pending_jobs
                where awaits = 'check' and workspace_id > waiting.id
                order by workspace_id
                limit 1)
            from waiting
            where waiting.id is not null
        )
        select share.job_id
        from waiting
        cross join lateral (
            select job_id, sum(size) over (order by job_id) - size as bytes_before
            from (
                select job_id, (select size from jobs where id = job_id) from pending_jobs
                where awaits = 'check' and workspace_id = waiting.id
                order by job_id
                limit most / greatest((select count(id) from waiting), 1) + 1
            ) oldest
        ) share
        where bytes_before < most_bytes / greatest((select count(id) from waiting), 1)
        limit 2 * most);
end $$;

-- How many of a workspace's jobs wait for their check. A transaction counts them once and then keeps a tally, in a
-- setting that is undone with it, so that ten thousand submits do not each count the ones before. Under a large
-- limit, it leaves out other transactions' jobs, which are checked in a moment and could be slow to count.
create function count_unchecked(workspace uuid, added int default 0) returns bigint
language plpgsql as $$
declare
    tallies jsonb := coalesce(nullif(current_setting('jobdock.unchecked_jobs', true), ''), '{}');
    unchecked bigint := added + coalesce(
        (tallies ->> workspace::text)::bigint,
        case when pending_limit(workspace) > 10000 then 0
            else (select count(*) from pending_jobs where awaits = 'check' and workspace_id = workspace) end);
begin
    perform set_config('jobdock.unchecked_jobs', (tallies || jsonb_build_object(workspace, unchecked))::text, true);
    return greatest(unchecked, 0);
end $$;

-- Another server may have checked the job meanwhile, or it may have been cancelled.
create function is_unchecked(job jobs) returns boolean
language plpgsql stable as $$
begin
    return (pending_row_of(job)).awaits = 'check';
end $$;

-- Lets through the jobs whose input the service has now checked, and fails those that it refused. `passed` goes with
-- `passed_ids`, and `reasons` with `refused_ids`.
create function finish_checks(
    workspace uuid, passed_ids uuid[], passed requested_job[], refused_ids uuid[], reasons text[])
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[];
begin
    perform lock_families(workspace, passed_ids || refused_ids);
    changes := pass_checked_jobs(workspace, passed_ids, passed);
    return changes || end_jobs(workspace, array(
        select failure(job.id, 'failed', 'invalid_input', reason)
        from unnest(refused_ids, reasons) refused(id, reason)
        join jobs job on job.id === refused.id and belongs_to(job.workspace_id, workspace)
        where is_unchecked(job)));
end $$;

create function pass_checked_jobs(workspace uuid, job_ids uuid[], requests requested_job[]) returns change[]
language plpgsql as $$
declare
    passed_ids uuid[];
begin
    with passed as (
        update jobs job set
            spec_id = request.spec_id,
            spec_revision = request.spec_revision,
            input_file_ids = request.input_file_ids,
            size = request.size
        from unnest(requests) with ordinality request
        where job.id === job_ids[request.ordinality] and belongs_to(job.workspace_id, workspace) and is_unchecked(job)
        returning job.id
    )
    select array_agg(id) into passed_ids from passed;
    if passed_ids is null then
        return null;
    end if;
    perform add_open_jobs(workspace, cardinality(passed_ids));
    perform keep_input_files(workspace, passed_ids);
    return move_on(workspace, passed_ids, has_passed_check => true);
end $$;
