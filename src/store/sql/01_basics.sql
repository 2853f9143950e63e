-- What every transition builds on: changes, locks and refusals.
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

-- A spec shows the progress of its analysis, so it changes with that job.
create or replace function jobs_changed(workspace_id uuid, job_ids uuid[], type text default null, spec_id uuid default null)
returns change
language sql immutable
return row(workspace_id, job_ids, case when type = 'data_analysis' then spec_id end, null)::change;

create or replace function job_changed(workspace_id uuid, job_id uuid, type text default null, spec_id uuid default null)
returns change
language sql immutable
return jobs_changed(workspace_id, array[job_id], type, spec_id);

create or replace function spec_changed(workspace_id uuid, spec_id uuid) returns change
language sql immutable
return row(workspace_id, '{}', spec_id, null)::change;

-- Wakes a loop or a claim rather than a reader: `work:TYPE`, `checks` or `deliveries`.
create or replace function signal(workspace_id uuid, name text) returns change
language sql immutable
return row(workspace_id, '{}', null, name)::change;

create or replace function is_open(status text) returns boolean
language sql immutable
return status in ('pending', 'processing');

-- A null `allowed` stands for every workspace.
create or replace function may_reach(allowed uuid[], workspace_id uuid) returns boolean
language sql immutable
return allowed is null or workspace_id = any (allowed);

-- The timeout frees connections that an operator's open transaction would hold up without end.
create or replace function lock_families(job_ids uuid[], allowed uuid[] default null) returns void
language plpgsql set lock_timeout = '10s' as $$
begin
    perform from jobs where id = any (array(select root from roots_of(job_ids))) and may_reach(allowed, workspace_id)
    order by id for no key update;
end $$;

-- For upkeep, which one busy family must not hold up. Answers the jobs whose family it got.
create or replace function lock_free_families(job_ids uuid[]) returns uuid[]
language plpgsql as $$
declare
    locked uuid[] := array(
        select id from jobs where id = any (array(select root from roots_of(job_ids))) for no key update skip locked);
begin
    return array(select id from unnest(job_ids) id where member_id(id_stem(id), 0) = any (locked));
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
