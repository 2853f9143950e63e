-- A running job's lease, and what happens when its worker goes silent.

create function renew_leases(workspace uuid, job_ids uuid[]) returns void
language plpgsql strict as $$
begin
    with job as materialized (select workspace as workspace_id, unnest(job_ids) as id)
    update running_jobs running
    set lease_expires_at = clock_timestamp() + make_interval(secs => lease_seconds)
    from job
    where running.workspace_id === job.workspace_id and running.job_id = job.id;
end $$;

-- In seconds. The two arrays go together. Null if none of the jobs is running.
create function shortest_lease(workspaces uuid[], job_ids uuid[]) returns int
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return (
        select min((select lease_seconds from running_jobs where (workspace_id, job_id) = (job.workspace, job.id)))
        from unnest(workspaces, job_ids) job(workspace, id));
end $$;

-- Closes the attempts that have timed out or lost their worker, and that fell due within the last `lookback`. Looking
-- no further spares it the dead rows that an old snapshot keeps. It says whether it `has_left` any that are due.
--
-- A lease gets one whole period after an outage, since its worker could not have renewed it meanwhile. So does an
-- attempt whose timeout fell in the outage, since its worker may have finished in time. A step of the database's clock
-- counts as an outage, and is not charged to the attempts that began before it. The server watches for steps: nothing
-- is closed if the clock has run ahead of `latest_now`.
create function reap_attempts(
    in_touch_for interval, lookback interval, latest_now timestamptz, stepped_at timestamptz, stepped_by interval,
    most int, out now timestamptz, out done int, out has_left boolean, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    since timestamptz;
    back_since timestamptz;
    overdue uuid[];
begin
    now := clock_timestamp();
    since := coalesce(now - lookback, '-infinity');
    back_since := greatest(now - in_touch_for, pg_postmaster_start_time());
    done := 0;
    has_left := exists (select from overdue_attempts_between(since, now));
    if not has_left or now > latest_now then
        return;
    end if;

    overdue := array(
        select job_id
        from (
            select workspace_id, job_id from overdue_attempts_between(since, now) running
            where why_overdue(running, now, back_since, stepped_at, stepped_by) is not null
            offset 0
        ) due, try_lock_family(workspace_id, job_id)
        limit most);
    done := cardinality(overdue);
    select concatenated(close_overdue_attempts(workspace, job_ids, now, back_since, stepped_at, stepped_by))
    into changes
    from by_workspace(overdue);
    has_left := exists (select from overdue_attempts_between(since, now));
end $$;

-- They are looked at again, because a report may have come in before their families were locked.
create function close_overdue_attempts(
    workspace uuid, job_ids uuid[],
    now timestamptz, back_since timestamptz, stepped_at timestamptz, stepped_by interval)
returns change[]
language plpgsql as $$
declare
    closings ending[];
    retryable uuid[];
begin
    select
        array_agg(case why
            when 'timeout' then ending(
                job_id => job.id, status => 'failed', action => 'timeout', error_details => '{"code": "timeout"}',
                error => case when job.timeout_seconds is null then 'The job ran past the timeout of its type.'
                    else 'The job ran past its timeoutSeconds.' end)
            else ending(
                job_id => job.id, status => 'interrupted', action => 'lapse',
                error => 'The worker stopped renewing its lease.', error_details => '{"code": "lease_expired"}')
        end),
        coalesce(array_agg(job.id) filter (
            where why = 'lapse' or (select retry_on_timeout from job_types where name = job.type)), '{}')
    into closings, retryable
    from jobs job
    join running_jobs running on running.workspace_id === job.workspace_id and running.job_id = job.id
    cross join why_overdue(running, now, back_since, stepped_at, stepped_by) why
    where job.workspace_id = workspace and job.id = any (job_ids) and why is not null;
    return close_attempts(workspace, closings, retryable);
end $$;

create function overdue_attempts_between(since timestamptz, until timestamptz) returns setof running_jobs
language sql stable as $$
    select * from running_jobs
    where least(lease_expires_at, times_out_at) >= since and least(lease_expires_at, times_out_at) < until
$$;

-- Answers timeout, lapse, or null for an attempt that is still allowed to run.
create function why_overdue(
    running running_jobs, now timestamptz, back_since timestamptz, stepped_at timestamptz, stepped_by interval)
returns text
language plpgsql stable as $$
declare
    grace_ends_at timestamptz := back_since + make_interval(secs => running.lease_seconds);
begin
    if stepped_at > (
        select attempt_started_at from jobs where workspace_id = running.workspace_id and id = running.job_id
    ) then
        running.times_out_at := running.times_out_at + stepped_by;
    end if;
    return case
        when running.times_out_at < now and (running.times_out_at >= back_since or grace_ends_at < now) then 'timeout'
        when greatest(running.lease_expires_at, grace_ends_at) < now then 'lapse'
    end;
end $$;
