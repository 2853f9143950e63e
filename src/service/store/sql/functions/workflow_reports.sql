-- A report that saves steps, starts children, asks for callbacks or suspends. Unlike a plain one it has a statement to
-- itself, so that a refusal undoes all of it and nothing of any other.

-- `delay` is that of a suspend, or replaces the backoff of a failure. It answers the ids of the children that the
-- report names, and the places of its callbacks.
create or replace function apply_workflow_report(
    report report, allowed uuid[], step_names text[], step_values text[], callback_names text[],
    children requested_job[], items requested_job[], wait_for text[], wakes_at_first boolean,
    delay interval, wake_at timestamptz,
    out verdict text, out child_ids uuid[], out callback_places int[], out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    job jobs;
begin
    perform lock_families(array[report.job_id], allowed);
    select * into job from jobs where id = report.job_id and lease = report.lease and may_reach(allowed, workspace_id);
    verdict := verdict_on(job, report.action);

    if verdict in ('ok', 'cancel_requested') then
        if report.action = 'suspend' or cardinality(step_names || callback_names) + cardinality(children) > 0 then
            perform open_context(job);
        end if;
        if cardinality(step_names) > 0 then
            perform save_steps(job, step_names, step_values);
        end if;
        if cardinality(callback_names) > 0 then
            perform declare_callbacks(job, callback_names);
        end if;
        if cardinality(children) > 0 and job.cancel_requested_at is null then
            changes := start_children(job, children, items);
        end if;
        changes := changes || (apply_locked_reports(array[report], allowed)).changes;
        changes := changes || set_next_run(job, report.action, wait_for, wakes_at_first,
            wake_at => least(wake_at, clock_to_the_millisecond() + delay));
    elsif verdict <> 'repeated' then
        return;
    end if;

    child_ids := array(
        select (child_link(job.workspace_id, job.id, options ->> 'step')).linked_id from unnest(children));
    callback_places := array(
        select (
            select place from job_steps
            where (workspace_id, job_id, name) = (job.workspace_id, job.id, wanted.name) and is_callback)
        from unnest(callback_names) wanted(name));
end $$;

create or replace function open_context(job jobs) returns void
language plpgsql as $$
begin
    insert into job_contexts (workspace_id, job_id) values (job.workspace_id, job.id) on conflict do nothing;
    update jobs set has_context = true where id = job.id and not has_context;
end $$;

create or replace function set_next_run(
    job jobs, action text, wait_for text[], wakes_at_first boolean, wake_at timestamptz)
returns change[]
language plpgsql as $$
begin
    if action = 'suspend' and job.cancel_requested_at is not null then
        return end_jobs(array[ending(job_id => job.id, status => 'cancelled', action => action)]);
    elsif action = 'suspend' then
        return suspend_job(job, wait_for, wakes_at_first, wake_at);
    elsif action = 'fail' and wake_at is not null then
        update jobs set run_at = wake_at where id = job.id and status = 'pending';
        return move_on(array[job.id]);
    end if;
    return null;
end $$;
