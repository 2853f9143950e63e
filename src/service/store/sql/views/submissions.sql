create or replace view submissions as
select null::text as outcome, null::change[] as changes, * from job_rows where false;

comment on view submissions is 'Internal: only the type of the row that older servers get for a batch or a retry.';
