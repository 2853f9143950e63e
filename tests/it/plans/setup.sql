-- An empty queue whose statistics stay as they are, and shorthand for the other two files.

do $$
declare
    name regclass;
begin
    for name in select oid from pg_class where relnamespace = 'jobdock'::regnamespace and relkind = 'r' loop
        execute format('alter table %s set (autovacuum_enabled = off)', name);
    end loop;
end $$;

create function public.main() returns uuid immutable return '01000000-0000-7000-8000-000000000000'::uuid;

insert into jobdock.workspaces (id, name) values (public.main(), 'main'), (jobdock.new_id(), 'other');
insert into jobdock.job_types (name, child_types) values ('echo', '{echo}'), ('flow', '{echo, flow}');
insert into jobdock.job_types (name, rate_limit, rate_seconds, rate_by)
values ('paced', 2, 3600, 'key'), ('scarce', 1000000, 3600, 'type');
insert into jobdock.webhooks (workspace_id, id, url, sealed_secret) values (public.main(), jobdock.new_id(), '', '');

create function public.request(options jsonb default '{}') returns jobdock.requested_job
return jsonb_populate_record(null::jobdock.requested_job, options || jsonb_build_object(
    'workspace_id', public.main(), 'type', coalesce(options -> 'type', '"echo"'),
    'created_by', 'tester', 'input', '{}', 'size', 2, 'fingerprint', 'x',
    'priority', coalesce(options -> 'priority', '0'), 'requires_release', coalesce(options -> 'held', 'false')));

create function public.batch(items int, options jsonb default '{}', checked boolean default true) returns uuid
return ((jobdock.create_batch(
    public.main(), public.request(), array_fill(public.request(options), array[items]), checked)).job).id;

create function public.submit(requests jobdock.requested_job[], workspace uuid default public.main())
returns table (id uuid)
begin atomic
    select receipt.id
    from jobdock.write_together(
            array[(workspace, requests, '{}', '{}', '{}')::jobdock.workspace_work], '{}', true, '1s') written,
        unnest(written.receipts) receipt;
end;

create function public.complete(job_ids uuid[], leases uuid[]) returns text[]
return (jobdock.write_together(
    array[(public.main(), '{}', array(select root from jobdock.roots_of(job_ids)), array(
        select jsonb_populate_record(null::jobdock.ending, jsonb_build_object(
            'job_id', id, 'lease', lease, 'status', 'completed', 'action', 'complete'))
        from unnest(job_ids, leases) job(id, lease)), '{}')::jobdock.workspace_work],
    '{}', true, '1s')).verdicts;

create function public.report(job uuid, lease uuid, action text, workflow jsonb default null) returns jobdock.report
return jsonb_populate_record(null::jobdock.report, jsonb_build_object(
    'job_id', job, 'lease', lease, 'action', action, 'logs', array['A line.'], 'error', 'No.', 'degraded', false,
    'retry', true, 'workflow', workflow));

create function public.child(parent uuid, step text) returns jobdock.requested_job
return public.request(jsonb_build_object(
    'type', 'flow', 'options', jsonb_build_object('spawnedBy', parent, 'step', step)));

-- Saves a step, declares a callback and starts a child under each name, and suspends until the children have settled.
create function public.suspend(job uuid, lease uuid, names text[]) returns uuid[]
return (jobdock.apply_reports(public.main(), array[public.report(job, lease, 'suspend', jsonb_build_object(
    'step_names', names, 'step_values', array_fill('1'::text, array[cardinality(names)]),
    'step_details', array(
        select jsonb_build_object('name', name, 'timeout_seconds', 3600) from unnest(names) name),
    'callbacks', array(select name || '!' from unnest(names) name),
    'children', array(select public.child(job, name) from unnest(names) name), 'items', '{}'::text[],
    'wait_for', names, 'wakes_at_first', false))])).child_ids;

-- A job of this type with this key of each kind.
create function public.keyed(type text, key text, priority int default 0) returns jobdock.requested_job
return public.request(jsonb_build_object('type', type, 'priority', priority, 'options', jsonb_build_object(
    'concurrencyKey', key, 'rateKey', key)));

create function public.bouncing(key text) returns jobdock.requested_job
return public.request(jsonb_build_object('options', jsonb_build_object(
    'dedupe', jsonb_build_object('key', key, 'debounceSeconds', 3600))));

create function public.schedule(name text, next_run_at timestamptz) returns setof jobdock.schedules
begin atomic
    select jobdock.save_schedule(public.main(), jsonb_populate_record(null::jobdock.schedules, jsonb_build_object(
        'name', name, 'cron', '', 'time_zone', '', 'job', '{}', 'overlap', 'skip', 'catch_up', 'none', 'paused', false,
        'created_by', 'tester', 'next_run_at', next_run_at)), null, '{}');
end;

create function public.pending_children(parent uuid, most int) returns uuid[]
return (jobdock.search_jobs(
    array[public.main()], jsonb_build_object('status', array['pending'], 'spawnedByJobId', parent), null, most)).job_ids;

-- One operation passes an id to the next under a name.
create function public.keep(name text, id uuid) returns text return set_config('kept.' || name, id::text, true);
create function public.kept(name text) returns uuid stable return current_setting('kept.' || name)::uuid;

create function public.claim(types text[], allowed uuid[], most int, seconds int, worker text)
returns table (job_id uuid, lease uuid, type text)
begin atomic
    select job.job_id, job.lease, job.type
    from jobdock.write_together('{}', array[
            (types, allowed, '{}', most, 16777216, seconds, array_fill(gen_random_uuid(), array[most]),
                array[worker], false)::jobdock.claim], true, '1s') written,
        unnest(written.jobs) job;
end;
