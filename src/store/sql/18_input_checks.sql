-- Jobs from SQL wait until the service has checked their input, as PostgreSQL has no JSON Schema.

-- An equal share of each workspace's jobs whose input is still to be checked.
create or replace function unchecked_jobs(most int) returns uuid[]
language plpgsql stable as $$
begin
    return array(
        with recursive waiting(id) as (
            (select workspace_id from pending_jobs where awaits = 'check' order by workspace_id limit 1)
            union all
            select (select workspace_id from pending_jobs where awaits = 'check' and workspace_id > waiting.id order by workspace_id limit 1)
            from waiting where waiting.id is not null
        )
        select share.job_id from waiting, lateral (
            select job_id from pending_jobs where awaits = 'check' and workspace_id = waiting.id
            order by job_id limit most / greatest((select count(id) from waiting), 1) + 1) share
        limit 2 * most);
end $$;

-- Lets through jobs whose input the service has now checked, and fails those it refused.
create or replace function settle_checks(passed_ids uuid[], passed new_job[], refused_ids uuid[], reasons text[])
returns change[]
language plpgsql as $$
declare
    changes change[];
    manual ending[];
begin
    perform lock_families(passed_ids || refused_ids);
    with checked as (
        select passed_ids[ordinality] as id, * from unnest(passed) with ordinality
    ), queued as (
        update pending_jobs pending
        set awaits = case when pending.run_at > clock_timestamp() then 'time' else 'worker' end
        from checked
        where pending.workspace_id === checked.workspace_id and (pending.type, pending.job_id) = (checked.type, checked.id)
            and pending.awaits = 'check'
        returning pending.awaits, checked.*
    ), completed as (
        update jobs set spec_id = queued.spec_id, spec_revision = queued.spec_revision,
            input_file_ids = queued.input_file_ids, size = queued.size
        from queued where jobs.id === queued.id
    ), counted as (
        insert into open_counts as open
        select workspace_id, pg_backend_pid(), count(*) from queued group by workspace_id
        on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs
    )
    select array_agg(distinct wake_for(workspace_id, type, awaits)),
        array_agg(success(id)) filter (where type = any (array(select name from job_types where job_types.manual)))
    into changes, manual from queued;
    perform keep_input_files(passed_ids);
    return changes || end_jobs(manual || array(
        select failure(job.id, 'failed', 'invalid_input', reason)
        from unnest(refused_ids, reasons) refused(id, reason)
        join jobs job on job.id === refused.id
        join pending_jobs pending on pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
        where pending.awaits = 'check'));
end $$;
