-- submit with a key
select keep('single', id)
from submit(array[request('{"idempotency_key": "key", "ref": "mine", "priority": 1}')]);

-- submit a held batch
select keep('batch', batch(2, '{"held": true, "priority": 2}'));

-- claim in any workspace
select keep('first', job_id), keep('first_lease', lease) from claim('{echo}', null, 1, 30, 'worker');

-- claim in a named workspace
select keep('second', job_id), keep('second_lease', lease) from claim('{echo}', array[main()], 1, 30, 'worker');

-- claim a type that has no jobs
select from claim('{data_analysis}', array[main()], 1, 30, 'worker');

-- heartbeat
select jobdock.apply_reports(main(), array[report(kept('first'), kept('first_lease'), 'heartbeat')]);

-- find the shortest lease
select jobdock.shortest_lease(array[main()], array[kept('first')]);

-- complete
select jobdock.apply_reports(main(), array[report(kept('first'), kept('first_lease'), 'complete')]);

-- fail
select jobdock.apply_reports(main(), array[report(kept('second'), kept('second_lease'), 'fail')]);

-- release
select jobdock.grant_release(main(), kept('first'), 'tester', null);

-- cancel a batch
select jobdock.cancel_job(main(), kept('batch'), 'tester');

-- cancel a job
select jobdock.cancel_job(main(), kept('single'), 'tester');

-- retry a batch
select jobdock.create_retry(main(), kept('batch'), 'tester', null, true);

-- retry a job
select keep('retry', (job).id) from jobdock.create_retry(main(), kept('single'), 'tester', null, true);

-- find unchecked jobs
select jobdock.unchecked_jobs(1);

-- pass a check
select jobdock.finish_checks(main(), array[kept('retry')], array[request()], '{}', '{}');

-- read jobs
select from jobdock.read_job_details(array[kept('retry'), kept('single')]);

-- read the progress of jobs
select from jobdock.read_job_progress(array[kept('retry'), kept('single')]);

-- read items
select from jobdock.read_batch_items(main(), kept('batch'), '{completed, cancelled}', -1, 2);

-- list by ref
select jobdock.search_jobs(array[main()], '{"status": ["pending", "cancelled"], "ref": "mine"}', null, 2);

-- list by batch
select jobdock.search_jobs(
    array[main()], jsonb_build_object('status', array['completed'], 'parentJobId', kept('batch')), null, 2);

-- submit a job that is due in a moment
select from submit(array[request(jsonb_build_object('run_at', clock_timestamp() + '20 ms'))]),
    pg_sleep(0.02);

-- wake due jobs
select jobdock.wake_due_jobs(1000);

-- submit a job that is late
select from submit(array[request('{"start_by": "2000-01-01"}')]);

-- fail late jobs
select jobdock.fail_late_jobs(1000);

-- find a delivery
select keep('delivery', id) from jobdock.find_ready_deliveries('{}', 1);

-- take it for no time
select from jobdock.take_deliveries(main(), array[kept('delivery')], '0');

-- wake the deliveries that are due
select jobdock.wake_deliveries(workspace, delivery_ids) from jobdock.find_due_deliveries(1000);

-- park a delivery
select jobdock.park_delivery(main(), kept('delivery'), 1);

-- record an attempt
select jobdock.try_record_attempt(main(), kept('delivery'), 1, true, null, '{}');

-- replay a delivery
select jobdock.replay_delivery(main(), kept('delivery'));

-- hurry an endpoint's deliveries
select jobdock.hurry_deliveries(main());

-- fan out events
select jobdock.workspaces_with_bulk_events(), jobdock.fan_out_events(main(), 20);

-- begin an upload
insert into jobdock.files (id, workspace_id, name, state, created_by)
values (keep('file', jobdock.new_id())::uuid, main(), 'upload', 'receiving', 'tester')
returning jobdock.stored_bytes(main());

-- finish an upload
select jobdock.finish_file(main(), kept('file'), 1, '', 1000000, null, null, null);

-- read the totals for the metrics
select from jobdock.read_type_totals();

-- remove dropped files
select jobdock.remove_dropped_files(main());

-- remove unwanted objects
select jobdock.begin_object(main()), (select count(*) from jobdock.take_unwanted_objects(16));

-- submit a parent that needs approval
select keep('parent', id)
from submit(
    array[request('{"type": "flow", "priority": 9, "options": {"requiresApproval": true}}')]);

-- submit a dependent
select keep('dependent', id)
from submit(array[request(jsonb_build_object(
    'options', jsonb_build_object('after', array[kept('parent'), kept('first')], 'onDependencyFailure', 'cancel')))]);

-- approve with an edit
select jobdock.grant_release(main(), kept('parent'), 'tester', null, edited_input => '1');

-- claim the parent
select keep('parent_lease', lease) from claim('{flow}', null, 1, 30, 'worker');

-- save steps, start children and suspend
select keep('child', (suspend(kept('parent'), kept('parent_lease'), '{a, b}'))[1]);

-- find the steps that have started
select jobdock.started_steps(main(), kept('parent'), '{a, c}');

-- answer a callback
select jobdock.answer_callback(main(), kept('parent'), 3, '1');

-- cancel a child
select jobdock.cancel_job(main(), kept('child'), 'tester');

-- tell its parent
select jobdock.update_related_jobs(null, 1000);

-- wake the parent
select jobdock.cancel_job(main(), (pending_children(kept('parent'), 1))[1], 'tester'),
    jobdock.update_related_jobs(null, 1000);

-- claim a job that has a context
select keep('parent_lease', lease) from claim('{flow}', null, 1, 30, 'worker');

-- save a step among others
select from jobdock.apply_reports(main(), array[report(
    kept('parent'), kept('parent_lease'), 'heartbeat', '{"step_names": ["new"], "step_values": ["1"]}')]);

-- save a step's failure and a sleep that is over at once
select from jobdock.apply_reports(main(), array[report(kept('parent'), kept('parent_lease'), 'heartbeat', '{
    "callbacks": [], "children": [], "step_details": [
        {"name": "failed", "failure": "{}", "is_handled": true, "annotations": "{}"},
        {"name": "nap", "timeout_seconds": 0}]}')]);

-- end the waits that are overdue
select jobdock.end_overdue_waits(1000);

-- cancel a child
select jobdock.cancel_child(main(), kept('parent'), 'a');

-- suspend again
select suspend(kept('parent'), kept('parent_lease'), '{a, c}');

-- read a job's context
select from jobdock.read_memories(array[kept('parent')], null),
    jobdock.read_outcomes(array[kept('parent'), kept('dependent')], '{dependency, child}');

-- read steps
select from jobdock.read_steps(main(), kept('parent'), 0, 2);

-- ask whether a job is linked
select jobdock.is_linked(main(), kept('parent'), kept('child'));

-- list by parent
select pending_children(kept('parent'), 2);

-- cancel the parent
select jobdock.cancel_job(main(), kept('parent'), 'tester');

-- stop its children and cancel its dependent
select jobdock.update_related_jobs(null, 1000);

-- resume it
select jobdock.create_retry(main(), kept('parent'), 'tester', null, true);

-- submit jobs with keys
select from submit(array[keyed('paced', 'a', 1), keyed('paced', 'a', 1), keyed('scarce', 'a')]);

-- join long waitlists
select from submit(array[keyed('paced', '1', -2), keyed('paced', '2', -2)]);

-- displace a job from the front of its waitlist
select keep('keyed', id) from submit(array[keyed('paced', 'a', 2)]);

-- claim with a key and a rate
select keep('keyed_lease', lease) from claim('{paced}', null, 1, 30, 'worker');

-- claim from two types, and hold a job back
select from claim('{paced, scarce}', null, 1, 30, 'worker');

-- ask what a job on a waitlist waits for
select from jobdock.read_key_and_rate_waits(array[kept('keyed')]);

-- complete in a shared statement, and pass the key on
select complete(array[kept('keyed')], array[kept('keyed_lease')]);

-- complete it again
select complete(array[kept('keyed')], array[kept('keyed_lease')]);

-- advance the waitlists that are due
select jobdock.advance_due_waitlists(1000);

-- take a dedupe key
select from submit(array[bouncing('a')]);

-- debounce
select from submit(array[bouncing('a')]);

-- list by status, once every type is in use
select jobdock.search_jobs(array[main()], '{"status": ["pending", "completed"]}', null, 2);

-- list the running jobs
select jobdock.search_jobs(array[main()], '{"status": ["processing"]}', null, 2);

-- find the oldest that have ended
select jobdock.next_in_bulk(array[main()], '{"status": ["completed", "failed"]}', null, null, 2);

-- save a schedule
select keep('schedule', id) from schedule('a', '2000-01-01');

-- find due schedules
select from jobdock.read_due_schedules(10), jobdock.read_schedules(main(), '', 2, 1000);

-- run a schedule
select from jobdock.run_schedules(jsonb_build_array(jsonb_build_object(
    'workspace_id', main(), 'name', 'a', 'id', kept('schedule'), 'revision', 1,
    'was_due_at', '2000-01-01', 'scheduledFor', '2000-01-01', 'request_place', 1)), array[request()], null);

-- delete a schedule
select jobdock.delete_schedules(main(), '{a}');

-- list in all workspaces
select jobdock.search_jobs(null, '{"status": ["pending", "completed"], "ref": "mine"}', null, 2);

-- list the inbox
select jobdock.undecided_jobs(array[main()], null, '{decision, start_decision}', jobdock.nil_id(), 2);

-- count by ref
select jobdock.count_jobs(array[main()], '{"status": ["completed"], "ref": "mine"}', '{errorCode}');

-- go on with a bulk action, whose first call has passed the dead entries at the start of the queue
select jobdock.next_in_bulk(
    array[main()], '{"status": ["pending", "cancelled"], "type": "echo"}', kept('first'), null, 1);

-- retry plain jobs in bulk
select jobdock.retry_in_bulk(main(), array[kept('keyed')], 'ada', false, '{"status": ["completed"]}');

-- retry in bulk
select jobdock.act_in_bulk(main(), array[kept('single')], 'ada', false, '{"status": ["failed"]}', 'retry', null);

-- cancel in bulk
select jobdock.cancel_in_bulk(main(), array[kept('parent')], 'ada', true, '{"status": ["pending", "processing"]}');

-- read attempts
select jobdock.read_attempts(main(), kept('first'), 0, 2);

-- read a timeline
select jobdock.read_timeline(main(), kept('parent'), null, false, false, null, null, null, 50);

-- read the waits of a held job
select jobdock.read_timeline(main(), kept('dependent'), '{echo}', true, false, 'waits', 'a', 0, 2);

-- count what is done in bulk
select jobdock.count_done_in_bulk(array[main()], null, array[kept('first')], 'cancel', 'tester');

-- read how a job stands in its queue
select jobdock.queue_state_of(main(), 'scarce', kept('first'));

-- read a workflow
select jobdock.read_workflow(main(), kept('dependent'), null, 10);

-- read the audit log
select jobdock.read_audit_log(array[main()], true, null, null, null, null, 2);

-- reap
select jobdock.reap_attempts('1 day', null, null, null, null, 1000);

-- make a job old
with old as (
    update jobdock.jobs set ended_at = '2000-01-01' where id = kept('single') returning workspace_id, type, status, id
)
update jobdock.ended_jobs set retain_from = '2000-01-01'
where (workspace_id, type, status, job_id) = (select * from old);

-- make the dependent old
with old as (
    update jobdock.jobs set ended_at = '2000-01-01' where id = kept('dependent')
    returning workspace_id, type, status, id
)
update jobdock.ended_jobs set retain_from = '2000-01-01'
where (workspace_id, type, status, job_id) = (select * from old);

-- remove what has expired
select jobdock.clean_up_workspace(id, 1000), jobdock.clean_up_the_rest(1000) from jobdock.workspaces_to_clean_up() id;
