-- The part of a report that saves steps, starts children, asks for callbacks or suspends. `verdicts` always goes with
-- `reports`, whose families are locked.

-- The reports that have such a part, and that count.
create function accepted_workflow_reports(reports report[], verdicts text[])
returns table (job_id uuid, action text, workflow workflow_report)
language sql immutable as $$
    select job_id, action, workflow
    from unnest(reports) with ordinality
    where workflow is distinct from null and verdicts[ordinality] in ('ok', 'cancel_requested')
$$;

-- This comes before the report's action, which may end the job.
create function store_workflow_parts(workspace uuid, reports report[], verdicts text[]) returns change[]
language plpgsql as $$
declare
    steps record;
    report record;
    details step_details[];
    job jobs;
    changes change[];
begin
    select array_agg(job_id) as job_ids, array_agg(step.name) as names, array_agg(step.value) as step_values,
        array_agg(step.duration_ms) as durations
    into steps
    from accepted_workflow_reports(reports, verdicts),
        unnest((workflow).step_names, (workflow).step_values, (workflow).step_durations)
            step(name, value, duration_ms);
    perform save_steps(workspace, steps.job_ids, steps.names, steps.step_values, steps.durations);

    for report in
        select * from accepted_workflow_reports(reports, verdicts)
        where cardinality((workflow).callbacks) + cardinality((workflow).children)
            + cardinality((workflow).step_details) > 0
    loop
        select * into job from jobs where workspace_id = workspace and id = report.job_id;
        perform open_context(job);
        details := (report.workflow).step_details;
        if report.action = 'fail' then
            details := without_failures_past_the_limits(job, details);
        end if;
        if cardinality(details) > 0 then
            changes := changes || save_step_details(job, details);
        end if;
        if cardinality((report.workflow).callbacks) > 0 then
            perform declare_callbacks(job, (report.workflow).callbacks);
        end if;
        if cardinality((report.workflow).children) > 0 and job.cancel_requested_at is null then
            changes := changes || start_children(job, (report.workflow).children, (report.workflow).items);
        end if;
    end loop;
    return changes;
end $$;

-- Suspends jobs, and gives failed ones the pause that their worker asked for.
create function set_next_runs(workspace uuid, reports report[], verdicts text[]) returns change[]
language plpgsql as $$
declare
    report record;
    job jobs;
    wake_at timestamptz;
    changes change[];
begin
    for report in select * from accepted_workflow_reports(reports, verdicts) where action in ('suspend', 'fail') loop
        select * into job from jobs where workspace_id = workspace and id = report.job_id;
        wake_at := least(
            (report.workflow).wake_at,
            clock_to_the_millisecond() + make_interval(secs => (report.workflow).delay_seconds));

        if report.action = 'suspend' and job.cancel_requested_at is not null then
            changes := changes
                || end_jobs(workspace, array[ending(job_id => job.id, status => 'cancelled', action => 'suspend')]);
        elsif report.action = 'suspend' then
            perform open_context(job);
            changes := changes
                || suspend_job(job, (report.workflow).wait_for, (report.workflow).wakes_at_first, wake_at);
        elsif wake_at is not null and job.status = 'pending' then
            update jobs set run_at = wake_at where workspace_id = workspace and id = job.id;
            changes := changes || move_on(workspace, array[job.id]);
        end if;
    end loop;
    return changes;
end $$;

-- In the order in which the reports name them. A report that is sent again gets the same answer.
create function children_and_callbacks_of(
    workspace uuid, reports report[], verdicts text[], out child_ids uuid[], out callback_places int[])
language plpgsql as $$
declare
    named record;
begin
    for named in
        select job.workspace_id, job.id, (workflow).children, (workflow).callbacks
        from unnest(reports) with ordinality report
        join jobs job on job.id === report.job_id and belongs_to(job.workspace_id, workspace)
        where cardinality((workflow).callbacks) + cardinality((workflow).children) > 0
            and verdicts[report.ordinality] in ('ok', 'cancel_requested', 'repeated')
        order by report.ordinality
    loop
        child_ids := child_ids || array(
            select (child_link(named.workspace_id, named.id, options ->> 'step')).linked_id
            from unnest(named.children));
        callback_places := callback_places || array(
            select (
                select place from job_steps
                where (workspace_id, job_id, name) = (named.workspace_id, named.id, wanted.name) and is_callback)
            from unnest(named.callbacks) wanted(name));
    end loop;
end $$;
