create or replace view worker_overview as
select seen.name as worker, seen.token_subject, seen.types, seen.workspace_ids, seen.last_seen_at,
    (
        select count(*) from running_jobs running join jobs job on job.id = running.job_id
        where job.worker = seen.name and job.type = any (seen.types) and may_reach(seen.workspace_ids, job.workspace_id)
    ) as running
from workers seen;

comment on view worker_overview is 'Workers that claimed in the last day, with the jobs that they hold now.';
