-- With one version at a time, the table `installation` says all there is to say about what is installed.
drop table jobdock.routines, jobdock.installed_views, jobdock.claim_cursors;

-- From here on these are installed with the functions, and so are the triggers that call the first two.
drop function jobdock.audit_change, jobdock.keep_file_of_spec cascade;
drop type jobdock.new_job, jobdock.requested_job, jobdock.report, jobdock.ending, jobdock.ended_group, jobdock.log_line,
    jobdock.schedule_run;
