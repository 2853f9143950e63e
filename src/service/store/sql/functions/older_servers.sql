-- Entry points that only older servers call, while they run beside this one. Each wraps today's function, so an older
-- server follows today's rules. Their arguments and results never change.

create or replace function read_jobs(job_ids uuid[]) returns setof job_rows
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query select * from job_rows where id = any (job_ids) order by id;
end $$;

create or replace function list_jobs(
    workspace uuid, statuses text[], of_type text, of_ref text, of_spec uuid, of_parent uuid,
    since timestamptz, until timestamptz, before uuid, most int)
returns setof job_rows
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select * from read_jobs(
        find_jobs(workspace, statuses, of_type, of_ref, of_spec, of_parent, since, until, before, most))
    order by id desc;
end $$;

create or replace function submit_jobs(requests new_job[], checked boolean default true)
returns table (
    outcome text, changes change[], id uuid, is_pending boolean, created_at timestamptz, run_at timestamptz,
    start_by timestamptz, max_attempts int, release_id uuid, webhook_expected boolean)
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return query
    select made.outcome, made.changes, made.id, made.outcome = 'created' and made.awaits is not null, made.created_at,
        made.run_at, made.start_by, made.max_attempts, made.release_id, made.webhook_expected
    from create_jobs(requests, checked) made;
end $$;

create or replace function submit_batch(batch new_job, items new_job[], checked boolean default true)
returns setof submissions
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    made record := create_batch(batch, items, checked);
begin
    return query select made.outcome, made.changes, job.*
    from (select) one_row left join job_rows job on job.id = (made.job).id;
end $$;

create or replace function retry_job(workspace uuid, job_id uuid, actor text, key text default null)
returns setof submissions
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    made record := create_retry(workspace, job_id, actor, key);
begin
    return query select made.outcome, made.changes, job.*
    from (select) one_row left join job_rows job on job.id = (made.job).id;
end $$;
