create or replace view queue_overview as
select workspace.name as workspace, queue.workspace_id, queue.type,
    count(*) filter (where state = 'worker') as runnable,
    count(*) filter (where state in ('time', 'check')) as scheduled,
    count(*) filter (where state = 'running') as running,
    statement_timestamp() - min(since) filter (where state = 'worker') as oldest_wait,
    count(*) filter (where state in ('dependencies', 'approval', 'children', 'callback', 'key', 'rate')) as waiting
from (
    select workspace_id, type, awaits as state,
        -- An id begins with its job's creation time in milliseconds.
        greatest(
            run_at,
            to_timestamp(('x' || translate(left(job_id::text, 13), '-', ''))::bit(48)::bigint / 1000.0::float8)
        ) as since
    from pending_jobs where awaits not in ('items', 'source', 'decision', 'start_decision')
    union all
    select workspace_id, type, 'running', null from running_jobs where type <> 'batch'
) queue join workspaces workspace on workspace.id = queue.workspace_id
where workspace.deleted_at is null
group by workspace.name, queue.workspace_id, queue.type;

comment on view queue_overview is 'Open jobs by workspace and type, with the longest wait.';
