-- A job's log: the worker's lines, and what Jobdock and people did to it.

-- Three entries are read from the job's row, so that a job that just runs writes no log rows.
create or replace view log_entries as
select workspace_id, job_id, entry, at, attempt, kind, actor, message from job_logs
union all
select workspace_id, id, 0, created_at, 0, 'submitted', created_by, 'Submitted.' from jobs
union all
select workspace_id, id, attempt_entry, attempt_started_at, attempt, 'attempt', worker,
    format('Attempt %s started.', attempt)
from jobs where attempt_entry is not null
union all
select workspace_id, id, end_entry, ended_at, attempt, 'ended', case when lease_closed_by is not null then worker end,
    initcap(status) || coalesce(': ' || error, '.')
from jobs where end_entry is not null;
comment on view log_entries is 'Internal: every job''s log, held data included.';

-- Workers' lines stop at the size limit, with one entry that says so. Other entries always fit.
create or replace function append_log(lines log_line[]) returns void
language plpgsql as $$
declare
    -- Charged for each line, so that empty lines count too.
    overhead constant int := 16;
    most bigint := (select max_log_bytes from settings);
begin
    with measured as (
        select line.*, job.workspace_id, job.attempt, job.log_entries, size.bytes,
            job.log_bytes + sum(size.bytes) over (partition by line.job_id order by line.ordinality) as total
        from unnest(lines) with ordinality line
        join jobs job on job.id === line.job_id,
        lateral (select case when line.kind = 'log' then octet_length(line.message) + overhead else 0 end) size(bytes)
    ), kept as (
        select *, kind = 'log' and total > most as overflows,
            log_entries + row_number() over (partition by job_id order by ordinality) as entry
        from measured
        where kind <> 'log' or total - bytes <= most
    ), stored as (
        insert into job_logs (workspace_id, job_id, at, entry, attempt, kind, actor, message)
        select workspace_id, job_id, clock_timestamp(), entry, attempt,
            case when overflows then 'truncated' else kind end, actor,
            case when overflows
                then format('The log has reached its limit of %s bytes (JOBDOCK_MAX_LOG_BYTES). Later lines are dropped.', most)
                else message end
        from kept
    )
    update jobs set log_entries = grown.entry, log_bytes = grown.total
    from (select job_id, max(entry) as entry, max(total) as total from kept group by job_id) grown
    where id === grown.job_id;
end $$;
