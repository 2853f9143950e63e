create or replace view job_overview as
select job.id as job_id, workspace.name as workspace, job.workspace_id, job.type, job.status, job.ref, job.stage,
    job.progress, job.attempt, job.max_attempts, job.priority, job.error_details ->> 'code' as error_code,
    case when not is_held(job.release_id, job.release_status, job.requires_approval) then job.error end as error,
    job.release_status, job.worker, job.created_by, job.created_at, job.started_at, job.ended_at,
    job.parent_id as parent_job_id, job.release_id as release_job_id, job.source_id as source_job_id, job.spec_id,
    job.credits as credits_charged, job.spawned_by as spawned_by_job_id, job.step, job.after_ids as after_job_ids,
    (
        select case
            when job.waits_for is not null and pending.awaits in ('time', 'items') then job.waits_for
            when pending.awaits = 'start_decision' then 'decision'
            else pending.awaits
        end
        from pending_jobs pending
        where (pending.workspace_id, pending.type, pending.job_id) = (job.workspace_id, job.type, job.id)
    ) as waiting_for,
    job.concurrency_key, job.rate_key, job.dedupe_key, job.schedule_name, job.scheduled_for
from jobs job join workspaces workspace on workspace.id = job.workspace_id
where workspace.deleted_at is null;

comment on view job_overview is 'Every job, without its input, result or held text.';
