-- Lists and counts of the jobs that match a filter, in any number of workspaces.
--
-- A filter is an object with the keys of `JobFilter` in the Rust source, and the caller's `allowedTypes`. It always
-- lists statuses, and has `anyStatus` if the caller named none. Indexes serve most keys. For the others, each job that
-- the indexes give has to be read.

create function indexed_part(filter jsonb) returns jsonb
language sql immutable
return filter - '{endedAfter, endedBefore, errorCode, createdBy, retried, metadata, jobIds}'::text[];

create function needs_job_rows(filter jsonb) returns boolean
language sql immutable
return filter <> indexed_part(filter);

-- Null if there is no list.
create function texts_of(list jsonb) returns text[]
language sql immutable strict
return array(select jsonb_array_elements_text(list));

create function has_metadata(metadata json, wanted jsonb) returns boolean
language sql immutable
return not exists (select from jsonb_each_text(wanted) where metadata ->> key is distinct from value);

-- It has no subquery, so that PostgreSQL inlines it and need not fetch the job's input and result.
create function matches_filter(job jobs, filter jsonb) returns boolean
language sql stable
return (
    filter -> 'status' ? (job).status
    and (not filter ? 'type' or (job).type = filter ->> 'type')
    and (not filter ? 'ref' or (job).ref = filter ->> 'ref')
    and (not filter ? 'specId' or (job).spec_id::text = filter ->> 'specId')
    and (not filter ? 'parentJobId' or (job).parent_id::text = filter ->> 'parentJobId')
    and (not filter ? 'spawnedByJobId' or (job).spawned_by::text = filter ->> 'spawnedByJobId')
    and (not filter ? 'createdAfter' or (job).created_at >= (filter ->> 'createdAfter')::timestamptz)
    and (not filter ? 'createdBefore' or (job).created_at < (filter ->> 'createdBefore')::timestamptz)
    and (not filter ? 'endedAfter' or (job).ended_at >= (filter ->> 'endedAfter')::timestamptz)
    and (not filter ? 'endedBefore' or (job).ended_at < (filter ->> 'endedBefore')::timestamptz)
    and (not filter ? 'kind' or filter -> 'kind' ? (job).kind)
    and (not filter ? 'queueState'
        or queue_state_of((job).workspace_id, (job).type, (job).id) = filter ->> 'queueState')
    and (not filter ? 'errorCode' or (job).error_details ->> 'code' = filter ->> 'errorCode')
    and (not filter ? 'createdBy' or (job).created_by = filter ->> 'createdBy')
    and (not filter ? 'retried'
        or is_retried((job).retried_as, (job).retried_items, (job).failed_items) = (filter -> 'retried')::boolean)
    and (not filter ? 'jobIds' or filter -> 'jobIds' ? (job).id::text)
    and (not filter ? 'allowedTypes'
        or filter -> 'allowedTypes' ? counted_type((job).kind, (job).type, (job).input))
    and (not filter ? 'metadata' or has_metadata((job).metadata, filter -> 'metadata'))
) is true;

-- Null if there is no such job.
create function id_matches_filter(workspace uuid, job_id uuid, filter jsonb) returns boolean
language plpgsql stable as $$
begin
    return (select matches_filter(job, filter) from jobs job where id = job_id and workspace_id = workspace);
end $$;

-- A null `reach` stands for every workspace.
create function workspaces_within(reach uuid[]) returns setof uuid
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    if reach is null then
        return query select id from workspaces where deleted_at is null;
    else
        return query select id from workspaces where id = any (reach) and deleted_at is null;
    end if;
end $$;

-- The newest that match. It reads only so many jobs, and `stopped_at` is the last of those if older ones may match too.
create function search_jobs(
    reach uuid[], filter jsonb, before uuid, most int, out job_ids uuid[], out stopped_at uuid)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    most_read constant int := 5000;
    wanted int := case when needs_job_rows(filter) then most_read else most end;
    workspace uuid;
    newest uuid[];
begin
    job_ids := '{}';
    for workspace in select workspaces_within(reach) loop
        -- Once there are enough, only newer ones can matter.
        newest := array(
            select id from find_candidates(workspace, filter, job_ids[wanted], before, wanted, newest_first => true));
        continue when newest = '{}';
        job_ids := array(select id from unnest(job_ids || newest) id order by id desc limit wanted);
    end loop;
    if needs_job_rows(filter) then
        stopped_at := job_ids[wanted];
        job_ids := array(
            select id from jobs job
            where id = any (job_ids) and may_reach(reach, workspace_id) and matches_filter(job, filter)
            order by id desc
            limit most);
    end if;
end $$;

-- A column that is not in `grouped_by` is null.
create function count_jobs(reach uuid[], filter jsonb, grouped_by text[])
returns table (workspace_id uuid, type text, status text, error_code text, count bigint)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    checks_rows boolean := needs_job_rows(filter - 'endedAfter');
    has_since boolean := filter ? 'endedAfter';
    -- A job that was created since then, and has ended, has ended since then.
    surely_since uuid := first_id_at((filter ->> 'endedAfter')::timestamptz);
begin
    return query
    select
        case when 'workspaceId' = any (grouped_by) then workspace end,
        case when 'type' = any (grouped_by) then job_type end,
        case when 'status' = any (grouped_by) then job_status end,
        case when 'errorCode' = any (grouped_by) and not is_open(job_status)
            then (
                select error_details ->> 'code' from jobs job
                where job.id = candidate.id and job.workspace_id = workspace)
        end,
        count(*)
    from workspaces_within(reach) workspace
    cross join lateral oldest_candidates(workspace, filter, after => null, before => null, most => null) candidate
    where (not checks_rows and (not has_since or (candidate.id >= surely_since and not is_open(job_status))))
        or id_matches_filter(workspace, candidate.id, filter)
    group by 1, 2, 3, 4;
end $$;
