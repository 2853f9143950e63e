-- Older servers read this. They do not know that the log behind an edited result is held, so they get none of it.
create or replace view log_entries as
select workspace_id, job_id, entry, at, attempt, kind, actor, message
from job_log_entries entry
where kind <> 'log' or (select original is null or requires_approval from jobs where id = entry.job_id);

comment on view log_entries is 'Internal: every job''s log as older servers read it, held data included.';
