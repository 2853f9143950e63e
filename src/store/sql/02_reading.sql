-- Reading jobs and specs.

-- The webhook event for a job that ends with this status. Null for an item, whose batch speaks for it.
create or replace function event_of(kind text, status text, release_status text, parent_id uuid) returns text
language sql immutable
return case
    when kind = 'release' and status = 'completed' then 'release.released'
    when kind = 'release' and release_status = 'rejected' then 'release.rejected'
    when status = 'completed' and release_status = 'pending' then 'release.requested'
    when parent_id is null then 'job.' || status
end;

create or replace view subscriptions as
select workspace_id, id as webhook_id, events from webhooks where enabled;
comment on view subscriptions is 'Internal: the endpoints that get events.';

create or replace function wants(events text[], event text) returns boolean
language sql immutable
return event is not null and (events is null or event = any (events));

create or replace view job_rows as
select
    job.kind = 'release' and job.status = 'pending' and (
        select awaits = 'decision' from pending_jobs
        where (workspace_id, type, job_id) = (job.workspace_id, job.type, job.id)
    ) as awaits_decision,
    is_open(job.status) and exists (
        select from subscriptions
        where workspace_id = job.workspace_id
            and wants(events, event_of(job.kind, 'completed', job.release_status, job.parent_id))
        offset 0 -- keeps the planner from hashing every workspace's endpoints
    ) as webhook_expected,
    statement_timestamp() as read_at,
    job.*
from jobs job;
comment on view job_rows is 'Internal: jobs as the service reads them, held data included.';

create or replace view spec_rows as
select
    (
        select id from jobs
        where workspace_id = spec.workspace_id and spec_id = spec.id and type = 'data_load'
        order by id desc limit 1
    ) as last_job_id,
    case spec.status when 'ready' then 100 else coalesce(analysis.progress, 0) end as progress,
    analysis.stage,
    analysis.status_message,
    statement_timestamp() as read_at,
    spec.*
from specs spec
left join jobs analysis on spec.status = 'processing' and analysis.id = spec.analysis_job_id;
comment on view spec_rows is 'Internal: specs as the service reads them.';

-- Those that exist, each once, oldest first.
create or replace function read_jobs(job_ids uuid[]) returns setof job_rows
language plpgsql stable as $$
begin
    return query select * from job_rows where id = any (job_ids) order by id;
end $$;

-- A page of a batch's items. It ends early, with a row that `overflows`, once its results pass a megabyte.
create or replace function read_items(workspace uuid, batch uuid, statuses text[], after int, most int)
returns table (
    item_index int, ref text, id uuid, status text, result json, error text, release_id uuid, release_status text,
    overflows boolean)
language plpgsql stable as $$
declare
    bytes bigint := 0;
begin
    for item_index, ref, id, status, result, error, release_id, release_status in
        select job.item_index, job.ref, job.id, job.status, job.result, job.error, job.release_id, job.release_status
        from jobs job
        where is_in_family(job.id, batch) and job.id > member_id(id_stem(batch), least(item_member(greatest(after, -1)), 16777215))
            and job.parent_id = batch and job.workspace_id = workspace and job.status = any (statuses)
        order by job.id limit most
    loop
        overflows := bytes > 1048576;
        return next;
        exit when overflows;
        bytes := bytes + coalesce(octet_length(result::text), 0) + coalesce(octet_length(error), 0);
    end loop;
end $$;

-- The newest jobs of a workspace that match. Takes the top of each type and status from the narrow
-- tables and merges them, so the cost grows with no number of jobs but those that are running.
create or replace function list_jobs(
    workspace uuid, statuses text[], of_type text, of_ref text, of_spec uuid, of_parent uuid,
    since timestamptz, until timestamptz, before uuid, most int
) returns setof job_rows
language plpgsql stable as $$
declare
    low uuid := first_id_at(coalesce(since, 'epoch'));
    high uuid := least(before, first_id_at(coalesce(until, '9999-01-01')));
    types text[];
    ids uuid[];
begin
    if of_parent is not null then
        ids := array(
            select id from jobs
            where is_in_family(id, of_parent) and parent_id = of_parent and workspace_id = workspace and id >= low and id < high
                and status = any (statuses) and type = coalesce(of_type, type)
                and (of_ref is null or ref = of_ref) and (of_spec is null or spec_id = of_spec)
            order by id desc limit most);
    elsif of_ref is not null then
        ids := array(
            select id from jobs
            where workspace_id = workspace and ref = of_ref and id >= low and id < high
                and status = any (statuses) and type = coalesce(of_type, type)
                and (of_spec is null or spec_id = of_spec)
            order by id desc limit most);
    elsif of_spec is not null then
        ids := array(
            select id from jobs
            where workspace_id = workspace and spec_id = of_spec and id >= low and id < high
                and status = any (statuses) and type = coalesce(of_type, type)
            order by id desc limit most);
    else
        types := case when of_type is not null then array[of_type] else
            array(select unnest(array[name, name || '_release']) from job_types) || array['batch'] end;
        ids := array(
            select newest.job_id
            from unnest(types) wanted(type), lateral (
                (select job_id from pending_jobs
                 where 'pending' = any (statuses)
                    and workspace_id = workspace and type = wanted.type and job_id >= low and job_id < high
                 order by job_id desc limit most)
                union all
                select ended.job_id from unnest(statuses) ending(status), lateral (
                    select job_id from ended_jobs
                    where not is_open(ending.status)
                        and workspace_id = workspace and type = wanted.type and status = ending.status
                        and job_id >= low and job_id < high
                    order by job_id desc limit most) ended
            ) newest
            union all
            (select job_id from running_jobs
             where 'processing' = any (statuses)
                and workspace_id = workspace and type = any (types) and job_id >= low and job_id < high
             order by job_id desc limit most)
            order by job_id desc limit most);
    end if;
    return query select * from job_rows where id = any (ids) order by id desc;
end $$;
