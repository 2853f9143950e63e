-- Views for operators. None shows a result, a message or error text that is held.

create or replace view job_overview as
select job.id as job_id, workspace.name as workspace, job.workspace_id, job.type, job.status, job.ref, job.stage,
    job.progress, job.attempt, job.max_attempts, job.priority, job.error_details ->> 'code' as error_code,
    case when job.release_id is null or job.release_status = 'released' then job.error end as error,
    job.release_status, job.worker, job.created_by, job.created_at, job.started_at, job.ended_at,
    job.parent_id as parent_job_id, job.release_id as release_job_id, job.source_id as source_job_id, job.spec_id,
    job.credits as credits_charged
from jobs job join workspaces workspace on workspace.id = job.workspace_id
where workspace.deleted_at is null;
comment on view job_overview is 'Every job, without its input, result or held text.';

create or replace view queue_overview as
select workspace.name as workspace, queue.workspace_id, queue.type,
    count(*) filter (where state = 'worker') as runnable,
    count(*) filter (where state in ('time', 'check')) as scheduled,
    count(*) filter (where state = 'running') as running,
    statement_timestamp() - min(since) filter (where state = 'worker') as oldest_wait
from (
    select workspace_id, type, awaits as state,
        -- An id begins with its job's creation time in milliseconds.
        greatest(run_at, to_timestamp(('x' || translate(left(job_id::text, 13), '-', ''))::bit(48)::bigint / 1000.0::float8)) as since
    from pending_jobs where awaits in ('worker', 'time', 'check')
    union all
    select workspace_id, type, 'running', null from running_jobs where type <> 'batch'
) queue join workspaces workspace on workspace.id = queue.workspace_id
where workspace.deleted_at is null
group by workspace.name, queue.workspace_id, queue.type;
comment on view queue_overview is 'Runnable, scheduled and running jobs by workspace and type, with the longest wait.';

create or replace view worker_overview as
select seen.name as worker, seen.token_subject, seen.types, seen.workspace_ids, seen.last_seen_at,
    (select count(*) from running_jobs running join jobs job on job.id = running.job_id
     where job.worker = seen.name and job.type = any (seen.types) and may_reach(seen.workspace_ids, job.workspace_id)) as running
from workers seen;
comment on view worker_overview is 'Workers that claimed in the last day, with the jobs that they hold now.';

create or replace view pending_releases as
select release.id as release_job_id, source.id as source_job_id, workspace.name as workspace, release.workspace_id,
    source.type, source.ref, source.created_by, source.status as source_status,
    source.status = 'completed' as ready, source.ended_at as waiting_since
from pending_jobs pending
join jobs release on release.id = pending.job_id
join jobs source on source.id = release.source_id
join workspaces workspace on workspace.id = release.workspace_id
where pending.awaits in ('source', 'decision') and workspace.deleted_at is null;
comment on view pending_releases is 'Undecided release jobs. Those that are ready can be released or rejected now.';

create or replace view failing_deliveries as
select delivery.id as delivery_id, workspace.name as workspace, delivery.workspace_id, delivery.webhook_id, webhook.url,
    delivery.event, delivery.job_id, delivery.spec_id, delivery.status, delivery.failures,
    (delivery.attempts -> -1 ->> 'statusCode')::int as last_status_code,
    delivery.attempts -> -1 ->> 'error' as last_error, delivery.next_attempt_at, delivery.created_at
from deliveries delivery
join workspaces workspace on workspace.id = delivery.workspace_id
left join webhooks webhook on (webhook.workspace_id, webhook.id) = (delivery.workspace_id, delivery.webhook_id)
where delivery.status in ('retrying', 'failed') and workspace.deleted_at is null;
comment on view failing_deliveries is 'Webhook deliveries that are being retried or were given up.';

create or replace view usage_overview as
select workspace.name as workspace, tally.workspace_id, (tally.at at time zone 'UTC')::date as day, tally.type,
    sum(completed)::bigint as completed, sum(failed)::bigint as failed, sum(cancelled)::bigint as cancelled,
    sum(interrupted)::bigint as interrupted, sum(credits) as credits, sum(input_bytes)::bigint as input_bytes,
    sum(run_ms)::bigint as run_ms
from tallies tally join workspaces workspace on workspace.id = tally.workspace_id
where workspace.deleted_at is null
group by 1, 2, 3, 4;
comment on view usage_overview is 'Ended jobs and credits by workspace, UTC day and type. Outlives the jobs.';
