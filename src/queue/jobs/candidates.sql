-- Finding a workspace's jobs by the keys of a filter that indexes serve. filters.sql says what a filter is.

create function kind_of_type(type text) returns text
language sql immutable
return case when type = 'batch' then 'batch' when type like '%\_release' then 'release' else 'work' end;

-- Whether a filter can match jobs of this type. Only a batch's row tells which type it counts as.
create function may_match_type(type text, wanted_type text, allowed_types text[], kinds text[]) returns boolean
language sql immutable
return (wanted_type is null or type = wanted_type)
    and (kinds is null or kind_of_type(type) = any (kinds))
    and (allowed_types is null or type = 'batch' or regexp_replace(type, '_release$', '') = any (allowed_types));

-- The primary keys of the three narrow tables keep a workspace's jobs in ranges: one for each type and status, and one
-- for all that are running.
create view job_ranges as
select workspace_id, job_id, type, type as range_type, status from ended_jobs
union all
select workspace_id, job_id, type, type, text 'pending' collate "C" from pending_jobs
union all
select workspace_id, job_id, type, text '' collate "C", text 'processing' collate "C" from running_jobs;

comment on view job_ranges is 'Internal: every job, with the range of a primary key in which it lies.';

-- At least the `most` newest or oldest between the two ids, in no order. A null `most` gives all.
--
-- This reads one end of each range, so the cost grows only with the number of jobs that are running.
-- Sorting is off, or the planner might read the whole of a range that it believes to be short.
create function find_candidates(workspace uuid, filter jsonb, after uuid, before uuid, most int, newest_first boolean)
returns table (id uuid, job_type text, job_status text)
language plpgsql stable set enable_sort = off as $$
declare
    every_type constant text collate "C" := '';
    low uuid := greatest(after, first_id_at(coalesce((filter ->> 'createdAfter')::timestamptz, 'epoch')));
    high uuid := least(before, first_id_at(coalesce((filter ->> 'createdBefore')::timestamptz, '9999-01-01')));
    statuses text[] := texts_of(filter -> 'status');
    ended_after timestamptz := filter ->> 'endedAfter';
    wanted_type text := filter ->> 'type';
    allowed_types text[] := texts_of(filter -> 'allowedTypes');
    kinds text[] := texts_of(filter -> 'kind');
    job_ids uuid[] := texts_of(filter -> 'jobIds');
    types text[];
begin
    if filter ?| '{endedAfter, endedBefore}' then
        statuses := array(select status from unnest(statuses) status where not is_open(status));
    end if;
    filter := indexed_part(filter);
    if job_ids is null and filter ?| '{spawnedByJobId, parentJobId, ref, specId}' then
        job_ids := newest_by_key(workspace, filter, low, high, case when newest_first then most end);
    end if;
    if job_ids is not null then
        return query
        select job.id, job.type collate "default", job.status collate "default" from jobs job
        where job.id = any (job_ids) and workspace_id = workspace and job.id > low and job.id < high;
        return;
    end if;

    types := case when wanted_type is null then types_in_use(workspace) else array[wanted_type] end;
    if filter ? 'queueState' then
        return query
        select job_id, type collate "default", text 'pending'
        from unnest(types) type,
            pending_in_state(workspace, type, filter ->> 'queueState', low, high, most, newest_first) job_id
        where 'pending' = any (statuses) and type <> 'batch'
            and may_match_type(type, wanted_type, allowed_types, kinds);
        return;
    end if;
    return query
    with ranges as (
        select type, status, greatest(low, lowest_id_ended_since(workspace, type, ended_after)) as after_id
        from unnest(types) type, unnest(statuses) status
        where status <> 'processing' and may_match_type(type, wanted_type, allowed_types, kinds)
        union all
        select every_type, 'processing', low where 'processing' = any (statuses)
    )
    select listed.job_id, listed.type collate "default", wanted.status
    from ranges wanted
    cross join lateral (
        with in_range as not materialized (
            select job_id, type
            from job_ranges job
            where workspace_id = workspace and range_type = wanted.type and job.status = wanted.status
                and job_id > wanted.after_id and job_id < high
                and may_match_type(type, wanted_type, allowed_types, kinds)
                and (allowed_types is null or type <> 'batch' or id_matches_filter(workspace, job_id, filter))
        )
        (select * from in_range where newest_first order by job_id desc limit most)
        union all
        (select * from in_range where not newest_first order by job_id limit most)
    ) listed;
end $$;

create function oldest_candidates(workspace uuid, filter jsonb, after uuid, before uuid, most int)
returns table (id uuid, job_type text, job_status text)
language sql stable
begin atomic
    select * from find_candidates(workspace, filter, after, before, most, newest_first => false);
end;

create function pending_in_state(
    workspace uuid, of_type text, state text, low uuid, high uuid, most int, newest_first boolean)
returns setof uuid
language plpgsql stable as $$
declare
    is_held_back boolean := exists (select from held_back_types where name = of_type);
begin
    return query
    with in_state as not materialized (
        select job_id from pending_jobs
        where workspace_id = workspace and type = of_type and job_id > low and job_id < high
            and queue_state(awaits, is_held_back) = state
    )
    (select * from in_state where newest_first order by job_id desc limit most)
    union all
    (select * from in_state where not newest_first order by job_id limit most);
end $$;

-- Each branch has an index of its own.
create function newest_by_key(workspace uuid, filter jsonb, low uuid, high uuid, most int) returns uuid[]
language plpgsql stable as $$
declare
    spawner uuid := filter ->> 'spawnedByJobId';
    batch uuid := filter ->> 'parentJobId';
    wanted_ref text := filter ->> 'ref';
    spec uuid := filter ->> 'specId';
begin
    if spawner is not null then
        return array(
            select linked_id from job_links
            where workspace_id = workspace and role <> 'dependency'
                -- As pairs, which only the primary key can serve.
                and (job_id, linked_id) > (spawner, low) and (job_id, linked_id) < (spawner, high)
                and id_matches_filter(workspace, linked_id, filter)
            order by job_id desc, linked_id desc
            limit most);
    elsif batch is not null then
        return array(
            select id from jobs job
            where is_in_family(id, batch) and workspace_id = workspace and id > low and id < high
                and matches_filter(job, filter)
            order by id desc
            limit most);
    elsif wanted_ref is not null then
        return array(
            select id from jobs job
            where workspace_id = workspace and ref = wanted_ref and id > low and id < high
                and matches_filter(job, filter)
            order by id desc
            limit most);
    end if;
    return array(
        select id from jobs job
        where workspace_id = workspace and spec_id = spec and id > low and id < high and matches_filter(job, filter)
        order by id desc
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
