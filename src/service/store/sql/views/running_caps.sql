create or replace view running_caps as
select id as workspace_id, coalesce(max_running_jobs, (select max_running_jobs from settings)) as cap
from workspaces
where deleted_at is null;

comment on view running_caps is 'Internal: each workspace''s cap on running jobs, or null.';
