-- What every transition builds on: ids, changes, locks and refusals.
--
-- THE LOCK ORDER. A family is a root job and what hangs on it: a batch's items, and the release job
-- of each source. A transaction that may wait takes its locks in this order:
--
--   1. the roots of the families it touches, by id, in one statement (lock_families)
--   2. the other members of those families, in any order
--   3. specs, by id
--
-- A job's rows in the narrow tables belong to whoever has its job row. A claim stands outside the
-- order because it never waits for a row. Counters are per backend, so nobody waits for them.

-- `row.key === wanted` is `=` for a join in which the row must be looked up by its index. Given `=`, the
-- planner scans a table that it believes to be empty, and a queue can fill long before its statistics say so.
-- It has no way to do this comparison but by index. For a key of several columns, the first is enough.
create or replace function is_looked_up_by(key uuid, wanted uuid) returns boolean
language sql immutable
return key = any (array[wanted]);

do $$ begin
    if to_regoperator('===(uuid, uuid)') is null then
        create operator === (leftarg = uuid, rightarg = uuid, function = is_looked_up_by);
    end if;
end $$;

-- The first 26 hex digits of a UUIDv7 for this instant, to a quarter of a microsecond.
create or replace function id_prefix(at timestamptz) returns text
language sql volatile
return lpad(to_hex(floor(extract(epoch from at) * 1000)::bigint), 12, '0')
    || '7' || lpad(to_hex((extract(microseconds from at)::bigint % 1000) * 4096 / 1000), 3, '0')
    || substr(replace(gen_random_uuid()::text, '-', ''), 17, 10);

-- Ids made together share a prefix and count up, so they sort as they were submitted.
create or replace function nth_id(prefix text, n bigint) returns uuid
language sql immutable
return (prefix || lpad(to_hex(n), 6, '0'))::uuid;

create or replace function new_id() returns uuid
language sql volatile
return nth_id(id_prefix(clock_timestamp()), (random() * 16777215)::bigint);

-- The lowest id that a row made at or after this time can have.
create or replace function first_id_at(at timestamptz) returns uuid
language sql stable
return rpad(lpad(to_hex(greatest(ceil(extract(epoch from at) * 1000), 0)::bigint), 12, '0'), 32, '0')::uuid;

-- A spec shows the progress of its analysis, so it changes with that job.
create or replace function job_changed(workspace_id uuid, job_id uuid, type text default null, spec_id uuid default null)
returns change
language sql immutable
return row(workspace_id, job_id, case when type = 'data_analysis' then spec_id end, null)::change;

create or replace function spec_changed(workspace_id uuid, spec_id uuid) returns change
language sql immutable
return row(workspace_id, null, spec_id, null)::change;

-- Wakes a loop or a claim rather than a reader: `work:TYPE`, `checks` or `deliveries`.
create or replace function signal(workspace_id uuid, name text) returns change
language sql immutable
return row(workspace_id, null, null, name)::change;

create or replace function is_open(status text) returns boolean
language sql immutable
return status in ('pending', 'processing');

-- A null `allowed` stands for every workspace.
create or replace function may_reach(allowed uuid[], workspace_id uuid) returns boolean
language sql immutable
return allowed is null or workspace_id = any (allowed);

create or replace view family_roots as
select job.id as job_id, job.workspace_id, coalesce(
    job.parent_id,
    case when job.source_id is not null then
        (select coalesce(source.parent_id, source.id) from jobs source where source.id = job.source_id)
    end,
    job.id) as root_id
from jobs job;
comment on view family_roots is 'Internal: the root of each job''s family.';

-- The timeout frees connections that an operator's open transaction would hold up without end.
create or replace function lock_families(job_ids uuid[], allowed uuid[] default null) returns void
language plpgsql set lock_timeout = '10s' as $$
declare
    roots uuid[] := array(
        select distinct root_id from family_roots where job_id = any (job_ids) and may_reach(allowed, workspace_id));
begin
    perform from jobs where id = any (roots) order by id for no key update;
end $$;

-- For upkeep, which one busy family must not hold up. Answers the jobs whose family it got.
create or replace function lock_free_families(job_ids uuid[]) returns uuid[]
language plpgsql as $$
declare
    locked uuid[] := array(
        select id from jobs where id = any (array(select distinct root_id from family_roots where job_id = any (job_ids)))
        for no key update skip locked);
begin
    return array(select job_id from family_roots where job_id = any (job_ids) and array[root_id] <@ locked);
end $$;

-- Raises an error that the service passes on to its caller, code and all.
create or replace function refuse(code text, message text) returns void
language plpgsql as $$
begin
    raise exception using errcode = 'JD000', message = message, detail = code;
end $$;

-- Locks the job's family and gives the job. A null `workspace` stands for any.
create or replace function locked_job(workspace uuid, job_id uuid) returns jobs
language plpgsql as $$
declare
    job jobs;
begin
    perform lock_families(array[job_id]);
    select * into job from jobs where id = job_id and workspace_id = coalesce(workspace, workspace_id);
    if not found then
        perform refuse('not_found', format('There is no job %s. It may have expired.', job_id));
    end if;
    return job;
end $$;

create or replace function failure(job_id uuid, status text, code text, error text) returns ending
language sql stable
return row(job_id, status, null, null, null, false, null, error, jsonb_build_object('code', code), null)::ending;

create or replace function success(job_id uuid, result json default null) returns ending
language sql immutable
return row(job_id, 'completed', null, result, null, false, null, null, null, null)::ending;

create or replace function cancellation(job_id uuid) returns ending
language sql immutable
return row(job_id, 'cancelled', null, null, null, false, null, null, null, null)::ending;
