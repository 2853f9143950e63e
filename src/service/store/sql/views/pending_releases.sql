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
