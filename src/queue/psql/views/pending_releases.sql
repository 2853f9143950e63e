create or replace view pending_releases as
select release.id as release_job_id, source.id as source_job_id, workspace.name as workspace, release.workspace_id,
    source.type, source.ref, source.created_by, source.status as source_status,
    pending.awaits <> 'source' as ready,
    case when pending.awaits = 'start_decision' then release.updated_at else source.ended_at end as waiting_since,
    case when release.requires_approval then 'start' else 'result' end as gate
from pending_jobs pending
join jobs release on release.id = pending.job_id
join jobs source on source.id = release.source_id
join workspaces workspace on workspace.id = release.workspace_id
where pending.awaits in ('source', 'decision', 'start_decision') and workspace.deleted_at is null;

comment on view pending_releases is 'Undecided release jobs. Those that are ready can be released or rejected now.';
