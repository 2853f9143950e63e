-- However a job ends, it passes through end_jobs. The caller has locked the families.

create function end_jobs(workspace uuid, endings ending[]) returns change[]
language plpgsql strict as $$
begin
    if cardinality(endings) = 0 then
        return null;
    end if;
    return follow_endings(workspace, write_endings(workspace, endings));
end $$;

-- Writes each ending into its job's row, unless the job has ended already, and moves it to ended_jobs. It answers the
-- jobs in groups, so that what follows costs little more for a thousand jobs than for one.
create function write_endings(workspace uuid, endings ending[]) returns ended_group[]
language plpgsql as $$
declare
    now timestamptz := clock_to_the_millisecond();
    groups ended_group[];
begin
    with ended as (
        update jobs job set
            status = ending.status,
            version = job.version + 1,
            updated_at = now,
            -- The clock may have been set back.
            ended_at = greatest(now, job.started_at),
            started_at = coalesce(job.started_at, case when ending.status = 'completed' then now end),
            progress = case when ending.status = 'completed' then 100 else job.progress end,
            lease_closed_by = ending.action,
            log_entries = job.log_entries + 1,
            end_entry = job.log_entries + 1,
            result = ending.result,
            metrics = coalesce(ending.metrics, job.metrics),
            degraded = coalesce(ending.degraded, job.degraded),
            error = ending.error,
            error_details = ending.error_details,
            failed_ids = coalesce(ending.failed_ids, job.failed_ids),
            credits = case when ending.status = 'completed' and job.kind = 'work'
                then coalesce(job.credits, 0) + coalesce(
                    ending.credits,
                    -- The test is made once, and the lookup for each job.
                    case when exists (select from job_types where credits <> 0)
                        then (select credits from job_types where name = job.type) end,
                    0)
                else job.credits end,
            release_status = case when job.release_status = 'pending' and ending.status <> 'completed'
                then 'withdrawn' else job.release_status end
        from unnest(endings) ending
        where job.id === ending.job_id and belongs_to(job.workspace_id, workspace) and job.ended_at is null
            and (ending.lease is null or (job.lease = ending.lease and job.status = 'processing'))
        returning job.workspace_id, job.id, job.type, job.kind, job.status, job.release_status, job.parent_id,
            ending.action is not null as had_worker, job.requires_approval, job.is_followed, job.concurrency_key,
            job.credits, job.size, job.created_at, job.ended_at, job.ended_at - job.started_at as took,
            case when job.attempt_started_at is not null
                then greatest(job.started_at - due_time(job), '0') end as waited,
            case when job.attempt_started_at is not null then run_time(job, now) end as ran
    ), stopped as (
        delete from running_jobs running using ended
        where running.workspace_id === ended.workspace_id and running.job_id = ended.id
    ), filed as (
        -- A family expires as one, so only its root is given a time.
        insert into ended_jobs (workspace_id, job_id, type, status, retain_from)
        select workspace, id, type, status, case when parent_id is null and kind <> 'release' then now end from ended
    )
    select array(
        select (
            type, kind, status, release_status, parent_id, had_worker, requires_approval, is_followed,
            array_agg(id), array_agg(concurrency_key) filter (where concurrency_key is not null),
            sum(credits::numeric) filter (where credits > 0), sum(size), sum(waited), sum(ran), sum(took),
            min(created_at), max(ended_at))::ended_group
        from ended
        group by type, kind, status, release_status, parent_id, had_worker, requires_approval, is_followed,
            concurrency_key is null, ran is null)
    into groups;
    return groups;
end $$;

-- Gives each feature its turn, but only for the jobs that use it.
create function follow_endings(workspace uuid, ended ended_group[]) returns change[]
language plpgsql as $$
declare
    alike ended_group;
    uses record;
    event_ids uuid[];
    gated ended_group[];
    items ended_group[];
    hooked ended_group[];
    changes change[];
begin
    foreach alike in array ended loop
        select type.max_running, type.rate_by, type.end_hook, running_caps.cap into uses
        from (select) one_row
        left join job_types type on type.name = alike.type
        left join running_caps on running_caps.workspace_id = workspace;

        changes := changes || changed_jobs(workspace, alike.job_ids);
        if not alike.had_worker then
            changes := changes || unqueue(workspace, alike, has_rate_waitlist => uses.rate_by <> 'type');
        elsif uses.cap is not null or uses.max_running is not null then
            changes := changes || announce_freed_slots(workspace, alike.type);
        end if;
        if alike.kind = 'work' then
            perform count_endings(workspace, alike);
        end if;
        if alike.concurrency_keys is not null then
            changes := changes || free_keys(workspace, alike);
        end if;
        if alike.is_followed or alike.kind = 'release' then
            changes := changes || defer_for_related_jobs(workspace, alike);
        end if;
        if is_awaited_by_webhook(workspace, event_of_ending(
            alike.kind, alike.status, alike.release_status, alike.batch_id, alike.requires_approval))
        then
            event_ids := event_ids || alike.job_ids;
        end if;
        gated := gated || case when alike.release_status is not null then array[alike] end;
        items := items || case when alike.batch_id is not null then array[alike] end;
        hooked := hooked || case when uses.end_hook is not null then array[alike] end;
    end loop;

    -- These are strict, and so cost nothing when there are no such jobs.
    return changes || queue_job_events(workspace, event_ids) || update_releases(workspace, gated)
        || update_batches(workspace, items) || run_end_hooks(workspace, hooked);
end $$;

-- Removes jobs that ended before a worker had them from pending_jobs.
create function unqueue(workspace uuid, ended ended_group, has_rate_waitlist boolean) returns change[]
language plpgsql as $$
declare
    changes change[] := case when has_rate_waitlist then leave_waitlists(workspace, ended.job_ids) end;
    correction bigint;
begin
    with job as materialized (
        select workspace as workspace_id, ended.type, unnest(ended.job_ids) as id
    ), unqueued as (
        delete from pending_jobs pending using job
        where pending.workspace_id === job.workspace_id and (pending.type, pending.job_id) = (job.type, job.id)
        returning pending.awaits, pending.is_counted
    )
    -- A job is not counted as open until its input has been checked, and a release job only if it is marked so.
    select count(*) filter (where awaits = 'check') - count(*) filter (where is_counted) into correction from unqueued;
    if correction <> 0 then
        perform add_open_jobs(workspace, correction);
    end if;
    return changes;
end $$;

-- The queue's one hook. A built-in type can name a function `(workspace uuid, job_ids uuid[]) returns change[]` as its
-- end_hook, which then runs in the transaction that ends its jobs, however they end.
create function run_end_hooks(workspace uuid, ended ended_group[]) returns change[]
language plpgsql strict as $$
declare
    hook record;
    hook_changes change[];
    changes change[];
begin
    for hook in
        select type.end_hook as name, concatenated(alike.job_ids) as job_ids
        from unnest(ended) alike
        join job_types type on type.name = alike.type
        group by type.end_hook
        order by type.end_hook
    loop
        execute format('select jobdock.%I($1, $2)', hook.name) into hook_changes using workspace, hook.job_ids;
        changes := changes || hook_changes;
    end loop;
    return changes;
end $$;
