-- Makes every table of the queue large, mostly in the workspace in which the operations run.

select count(*)
from generate_series(0, 9999, 1000) page,
    submit(array(
        select request(jsonb_build_object('idempotency_key', n, 'ref', n)) from generate_series(page, page + 999) n));
select count(jobdock.apply_reports(main(), reports))
from generate_series(1, 10) page,
    lateral (
        select array_agg(report(job_id, lease, 'complete'))
        from claim('{echo}', null, 1000, 600, 'worker ' || page)
    ) claimed(reports);

-- These leave dead entries in the indexes, as a queue does between two vacuums.
select batch(10000, '{"start_by": "2000-01-01"}');
select cardinality(jobdock.fail_late_jobs(10000));

select batch(10000);
select count(*) from claim('{echo}', null, 10000, 600, 'worker');

select batch(10000, '{"held": true, "start_by": "2999-01-01"}');
select batch(10000, '{"run_at": "2999-01-01"}');
select batch(10000, checked => false);

-- A parent with many steps and children, and many dependents of one job.
select keep('gate', id) from submit(array[request('{"type": "flow"}')]);
select cardinality(suspend(job_id, lease, array(select n::text from generate_series(1, 5000) n)))
from claim('{flow}', null, 1, 600, 'worker');
select count(*) from submit(array_fill(
    request(jsonb_build_object('options', jsonb_build_object('after', array[kept('gate')]))), array[10000]));
select jobdock.update_related_jobs(null, 1000);

-- Many keys that are held, and long waitlists for one key and for one rate.
select count(*) from submit(array(select keyed('paced', n::text) from generate_series(1, 5000) n));
select count(*) from claim('{paced}', null, 5000, 600, 'worker');
select count(*) from submit(array_fill(keyed('paced', '1'), array[10000]));
select batch(10000, '{"type": "paced", "priority": -1, "options": {"rateKey": "2"}}');
update jobdock.deferred_work set due_at = '2999-01-01' where job_id is null;
select count(*) from submit(array(select bouncing(n::text) from generate_series(1, 3000) n));
select count(*) from generate_series(1, 10000) n, schedule(n::text, '2999-01-01');

insert into jobdock.webhooks (workspace_id, id, url, sealed_secret)
select id, jobdock.new_id(), repeat('x', 200), ''
from jobdock.workspaces, generate_series(1, 10000) where name = 'other';

-- Each of those endpoints is in backoff.
insert into jobdock.deliveries (id, workspace_id, webhook_id, event, status, is_ready, next_attempt_at, created_at)
select jobdock.new_id(), workspace_id, id, 'webhook.test', 'retrying', false, '2999-01-01', now()
from jobdock.webhooks where workspace_id <> main();

insert into jobdock.files (id, workspace_id, name, state, job_id, created_by)
select jobdock.new_id(), main(), 'output', 'stored', job_id, 'worker' from jobdock.ended_jobs;

insert into jobdock.tallies (
    workspace_id, at, type, writer, completed, failed, cancelled, interrupted, credits, input_bytes, wait_ms, run_ms)
select main(), now() - minute * interval '1 minute', type, 0, 1, 0, 0, 0, 0, 0, 0, 0
from generate_series(10, 1009) minute, generate_series(1, 30) type;
