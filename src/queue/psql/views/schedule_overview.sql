create or replace view schedule_overview as
select workspace.name as workspace, schedule.workspace_id, schedule.name, schedule.job ->> 'type' as type,
    schedule.cron, schedule.time_zone, schedule.paused, schedule.next_run_at, schedule.last_run_at,
    schedule.last_job_id, schedule.skip_code, schedule.skip_message, schedule.created_by
from schedules schedule
join workspaces workspace on workspace.id = schedule.workspace_id
where workspace.deleted_at is null;

comment on view schedule_overview is 'Every schedule, with its next run and how its last one went.';
