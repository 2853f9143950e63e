-- Release jobs that wait for a person, at either gate. It takes the place of undecided_jobs.

create index awaited_decisions on jobdock.pending_jobs (workspace_id, job_id)
    where awaits in ('decision', 'start_decision');
