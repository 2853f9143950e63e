-- A running job's lease, and what happens when its worker goes silent.

create or replace function renew_leases(job_ids uuid[]) returns void
language plpgsql as $$
begin
    if job_ids is null then
        return;
    end if;
    update running_jobs running
    set lease_expires_at = clock_timestamp() + make_interval(secs => lease_seconds)
    from jobs job
    where job.id = any (job_ids) and running.workspace_id === job.workspace_id and running.job_id = job.id;
end $$;

-- In seconds. Null if none of the jobs is running.
create or replace function shortest_lease(job_ids uuid[], allowed uuid[]) returns int
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return (
        select min(running.lease_seconds)
        from jobs job
        join running_jobs running on running.workspace_id === job.workspace_id and running.job_id = job.id
        where job.id = any (job_ids) and may_reach(allowed, job.workspace_id));
end $$;

-- Closes the attempts that have timed out or lost their worker. A lease gets one whole period after an outage, since
-- its worker could not have renewed it meanwhile.
create or replace function reap(in_touch_for interval, most int, out done int, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    now timestamptz := clock_timestamp();
    back_since timestamptz := greatest(now - in_touch_for, pg_postmaster_start_time());
    overdue uuid[] := array(
        select job_id from running_jobs
        where times_out_at < now
            or (lease_expires_at < now and back_since + make_interval(secs => lease_seconds) < now)
        limit most);
    closings ending[];
    lapsed uuid[];
begin
    done := 0;
    if cardinality(overdue) = 0 then
        return;
    end if;
    overdue := lock_free_families(overdue);

    -- Looked at again, because a report may have come in before the lock was taken.
    select
        array_agg(case
            when running.times_out_at < now then ending(
                job_id => job.id, status => 'failed', action => 'timeout',
                error => 'The job ran past the timeout of its type.', error_details => '{"code": "timeout"}')
            else ending(
                job_id => job.id, status => 'interrupted', action => 'lapse',
                error => 'The worker stopped renewing its lease.', error_details => '{"code": "lease_expired"}')
        end),
        coalesce(array_agg(job.id) filter (where running.times_out_at >= now), '{}')
    into closings, lapsed
    from jobs job
    join running_jobs running on running.workspace_id === job.workspace_id and running.job_id = job.id
    where job.id = any (overdue) and least(running.times_out_at, running.lease_expires_at) < now;

    done := coalesce(cardinality(closings), 0);
    changes := close_attempts(closings, retryable => lapsed);
end $$;
