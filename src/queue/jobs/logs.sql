-- A job's log has the worker's lines, and what Jobdock and people did to the job. The view job_log_entries reads it.

-- Three entries are read from the job's row, so that a job that just runs writes no log rows.
create view job_log_entries as
select workspace_id, job_id, entry, at, attempt, kind, actor, message
from job_logs
union all
select workspace_id, id, 0, created_at, 0, 'submitted', created_by, 'Submitted.'
from jobs
union all
select workspace_id, id, attempt_entry, attempt_started_at, attempt, 'attempt', worker,
    format('Attempt %s started.', attempt)
from jobs where attempt_entry is not null
union all
select workspace_id, id, end_entry, ended_at, attempt, 'ended', case when lease_closed_by is not null then worker end,
    initcap(status) || coalesce(': ' || error, '.')
from jobs where end_entry is not null;

comment on view job_log_entries is 'Internal: every job''s log, held data included.';

-- Workers' lines stop at the size limit, with one entry that says so. So do the lines of the kind `free_attempt`, which
-- are stored as `attempt`, since a job can be handed back without end. Other entries always fit.
create function append_log(workspace uuid, lines log_line[]) returns void
language plpgsql as $$
declare
    -- Charged for each line, so that empty lines count too.
    overhead constant int := 16;
    most bigint := (select max_log_bytes from settings);
    notice text := format(
        'The log has reached its limit of %s bytes (JOBDOCK_MAX_LOG_BYTES). Later lines are dropped.', most);
begin
    with sized as (
        select *, case when kind in ('log', 'free_attempt') then octet_length(message) + overhead else 0 end as bytes
        from unnest(lines) with ordinality
    ), measured as (
        select line.*, job.workspace_id, job.attempt, job.log_entries,
            job.log_bytes + sum(line.bytes) over (partition by line.job_id order by line.ordinality) as total
        from sized line
        join jobs job on job.id === line.job_id and belongs_to(job.workspace_id, workspace)
    ), kept as (
        select *, bytes > 0 and total > most as overflows,
            log_entries + row_number() over (partition by job_id order by ordinality) as entry
        from measured
        where bytes = 0 or total - bytes <= most
    ), stored as (
        insert into job_logs (workspace_id, job_id, at, entry, attempt, kind, actor, message)
        select workspace_id, job_id, clock_timestamp(), entry, attempt,
            case when overflows then 'truncated' when kind = 'free_attempt' then 'attempt' else kind end,
            actor, case when overflows then notice else message end
        from kept
    )
    update jobs set log_entries = grown.entry, log_bytes = grown.total
    from (select job_id, max(entry) as entry, max(total) as total from kept group by job_id) grown
    where id === grown.job_id and belongs_to(jobs.workspace_id, workspace);
end $$;
