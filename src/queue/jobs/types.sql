-- One entry for a job's log.
create type log_line as (job_id uuid, kind text, actor text, message text);

create function log_line(job_id uuid, kind text, actor text, message text) returns log_line
language sql immutable
return (job_id, kind, actor, message)::log_line;
