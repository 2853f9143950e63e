-- Which version has installed its functions, and whether another waits to. Servers of every later version read this row.
create table jobdock.installation (
    only_row boolean primary key default true check (only_row),
    version text not null,
    checksum text not null,
    installed_at timestamptz not null,
    -- What the next upgrade is to drop, each with its kind, as in 'view job_details'.
    internal_names text[] not null,
    -- A server that waits to upgrade sets these again and again. The others then leave.
    upgrade_to text,
    upgrade_asked_at timestamptz
);

drop table jobdock.routines, jobdock.installed_views, jobdock.claim_cursors;

-- From here on these are installed with the functions, and so are the triggers that call the first two.
drop function jobdock.audit_change, jobdock.keep_file_of_spec cascade;
drop type jobdock.new_job, jobdock.requested_job, jobdock.report, jobdock.ending, jobdock.ended_group, jobdock.log_line,
    jobdock.schedule_run;
