create or replace view usage_overview as
select workspace.name as workspace, tally.workspace_id, (tally.at at time zone 'UTC')::date as day, tally.type,
    sum(completed)::bigint as completed, sum(failed)::bigint as failed, sum(cancelled)::bigint as cancelled,
    sum(interrupted)::bigint as interrupted, sum(credits) as credits, sum(input_bytes)::bigint as input_bytes,
    sum(run_ms)::bigint as run_ms
from tallies tally join workspaces workspace on workspace.id = tally.workspace_id
where workspace.deleted_at is null
group by 1, 2, 3, 4;

comment on view usage_overview is 'Ended jobs and credits by workspace, UTC day and type. Outlives the jobs.';
