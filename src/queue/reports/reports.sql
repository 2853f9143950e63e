-- What workers say about their jobs.

-- Applies reports on distinct jobs, and gives a verdict on each, in order. A workflow report can be refused, which
-- undoes them all. It also answers the ids of the children that they name, and the places of their callbacks.
create function apply_reports(
    workspace uuid, reports report[],
    out verdicts text[], out child_ids uuid[], out callback_places int[], out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    perform lock_families(workspace, array(select (unnest(reports)).job_id));
    select * into verdicts, changes from apply_locked_reports(workspace, reports);
    select * into child_ids, callback_places from children_and_callbacks_of(workspace, reports, verdicts);
end $$;

-- The same for reports that name no child or callback. Those that only complete their job come apart, and their
-- verdicts come first. Unless it `waits`, the verdict is null if the job's family is locked, or is not there.
create function take_reports(
    workspace uuid, root_ids uuid[], completions ending[], reports report[], waits boolean,
    out verdicts text[], out changes change[])
language plpgsql as $$
declare
    locked uuid[] := case when not waits then lock_free_roots(workspace, root_ids) end;
    is_judged boolean[];
    applied record;
begin
    if waits then
        perform lock_families(workspace, root_ids);
    elsif cardinality(locked) < cardinality(root_ids) then
        is_judged := array(select root_of(job_id) = any (locked) from unnest(completions))
            || array(select root_of(job_id) = any (locked) from unnest(reports));
        completions := array(select given from unnest(completions) given where root_of(given.job_id) = any (locked));
        reports := array(select given from unnest(reports) given where root_of(given.job_id) = any (locked));
    end if;

    if cardinality(completions) > 0 then
        applied := complete_jobs(workspace, completions);
        verdicts := applied.verdicts;
        changes := applied.changes;
    end if;
    if cardinality(reports) > 0 then
        applied := apply_locked_reports(workspace, reports);
        verdicts := verdicts || applied.verdicts;
        changes := changes || applied.changes;
    end if;
    if is_judged is not null then
        verdicts := array(
            select case when has_verdict then verdicts[count(*) filter (where has_verdict) over (order by place)] end
            from unnest(is_judged) with ordinality report(has_verdict, place)
            order by place);
    end if;
end $$;

-- The ending itself checks the lease, so the jobs are looked at only if one of them did not end.
create function complete_jobs(workspace uuid, completions ending[], out verdicts text[], out changes change[])
language plpgsql as $$
declare
    ended ended_group[] := write_endings(workspace, completions);
    alike ended_group;
begin
    foreach alike in array ended loop
        verdicts := verdicts || array_fill('ok'::text, array[cardinality(alike.job_ids)]);
    end loop;
    if cardinality(verdicts) is distinct from cardinality(completions) then
        verdicts := array(
            select verdict_on(job, 'complete')
            from unnest(completions) with ordinality completion
            left join jobs job
                on job.id === completion.job_id and belongs_to(job.workspace_id, workspace)
                and job.lease = completion.lease
            order by completion.ordinality);
    end if;
    changes := follow_endings(workspace, ended);
end $$;

create function apply_locked_reports(workspace uuid, reports report[], out verdicts text[], out changes change[])
language plpgsql as $$
declare
    judged record := judge_reports(workspace, reports);
begin
    verdicts := judged.verdicts;
    if judged.has_workflows then
        changes := store_workflow_parts(workspace, reports, verdicts);
    end if;
    changes := changes || note_progress(workspace, judged.with_progress);
    perform renew_leases(workspace, judged.renewed);
    changes := changes || end_jobs(workspace, judged.completions);
    changes := changes || close_attempts(workspace, judged.closings, judged.retryable);
    if judged.has_next_runs then
        changes := changes || set_next_runs(workspace, reports, verdicts);
    end if;
end $$;

-- `job` is null unless the report has the job's latest lease.
create function verdict_on(job jobs, action text) returns text
language sql immutable
return case
    when (job).id is null then 'lease_lost'
    when (job).status <> 'processing' and (job).lease_closed_by = action then 'repeated'
    when (job).status <> 'processing' then 'lease_lost'
    when action = 'requeue' and (job).committed then 'requeue_after_commit'
    when action = 'suspend' and (job).committed then 'suspend_after_commit'
    when action = 'cancelled' and (job).cancel_requested_at is null then 'cancelled_unasked'
    when action in ('heartbeat', 'commit') and (job).cancel_requested_at is not null then 'cancel_requested'
    else 'ok'
end;

-- Checks each report against its job's lease, and sorts those that count by what must be done about them.
create function judge_reports(
    workspace uuid, reports report[],
    out verdicts text[], out with_progress report[], out renewed uuid[], out completions ending[],
    out closings ending[], out retryable uuid[], out has_workflows boolean, out has_next_runs boolean)
language plpgsql stable as $$
begin
    with judged as materialized (
        select report.*, verdict_on(job, report.action) as verdict,
            report.action = 'commit' or 0 < num_nonnulls(
                report.stage, report.progress, report.status_message, report.logs, report.traceback,
                report.total_items, report.processed_items, report.success_items, report.failed_items,
                credits_spent(report.action, report.credits)
            ) as has_progress
        from unnest(reports) with ordinality report
        left join jobs job
            on job.id = report.job_id and job.lease = report.lease and belongs_to(job.workspace_id, workspace)
    )
    select
        array_agg(verdict order by ordinality),
        array_agg(reports[ordinality]) filter (where verdict in ('ok', 'cancel_requested') and has_progress),
        array_agg(job_id) filter (where verdict in ('ok', 'cancel_requested') and action in ('heartbeat', 'commit')),
        array_agg(ending(
            job_id => job_id, status => 'completed', action => action, result => result::json,
            metrics => metrics::json, degraded => degraded, credits => credits, failed_ids => failed_ids
        )) filter (where verdict = 'ok' and action = 'complete'),
        array_agg(ending(
            job_id => job_id, status => 'failed', action => action, metrics => metrics::json,
            error => error, error_details => error_details::jsonb, failed_ids => failed_ids
        )) filter (where verdict = 'ok' and action in ('fail', 'cancelled', 'requeue')),
        coalesce(array_agg(job_id) filter (where action = 'fail' and retry), '{}'),
        bool_or(workflow is distinct from null),
        bool_or(workflow is distinct from null and action in ('suspend', 'fail'))
    into verdicts, with_progress, renewed, completions, closings, retryable, has_workflows, has_next_runs
    from judged;
end $$;

-- What a run that did not complete its job has cost. A heartbeat charges nothing, because it may be sent twice.
create function credits_spent(action text, credits float8) returns float8
language sql immutable
return case when action in ('fail', 'cancelled', 'requeue', 'suspend') then credits end;

-- Stores what reports say about a job's progress, their log lines, their commits, and what they have spent.
create function note_progress(workspace uuid, reports report[]) returns change[]
language plpgsql strict as $$
declare
    changes change[];
    lines log_line[];
begin
    with noted as (
        update jobs job set
            version = job.version + 1,
            updated_at = clock_timestamp(),
            stage = coalesce(report.stage, job.stage),
            progress = coalesce(report.progress, job.progress),
            status_message = coalesce(report.status_message, job.status_message),
            traceback = report.traceback,
            total_items = coalesce(report.total_items, job.total_items),
            processed_items = coalesce(report.processed_items, job.processed_items),
            success_items = coalesce(report.success_items, job.success_items),
            failed_items = coalesce(report.failed_items, job.failed_items),
            credits = coalesce(
                job.credits + credits_spent(report.action, report.credits),
                credits_spent(report.action, report.credits),
                job.credits),
            committed = job.committed or (report.action = 'commit' and job.cancel_requested_at is null)
        from unnest(reports) report
        where job.id === report.job_id and belongs_to(job.workspace_id, workspace)
        returning job.workspace_id, job.id, job.worker, report.logs
    )
    select
        array_agg(changed_job(workspace_id, id)),
        array(
            select log_line(job_id => id, kind => 'log', actor => worker, message => line)
            from noted, unnest(logs) with ordinality said(line, place)
            order by id, place)
    into changes, lines
    from noted;

    if cardinality(lines) > 0 then
        perform append_log(workspace, lines);
    end if;
    return changes;
end $$;
