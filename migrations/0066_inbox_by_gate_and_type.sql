-- An inbox reads only the decisions of its gate and of the caller's types.

drop index jobdock.awaited_decisions;

create index awaited_decisions on jobdock.pending_jobs (workspace_id, awaits, type, job_id)
where awaits in ('decision', 'start_decision');
