-- The entries of a job's timeline, without their values and errors. A job can have tens of thousands.

create type timeline_entry as (
    kind text,
    name text,
    state text,
    began_at timestamptz,
    ended_at timestamptz,
    -- Orders the entries of one kind that began in the same millisecond. For a run, it is `job_attempts.entry`.
    place int,
    attempt int,
    run_number int,
    other_id uuid,
    has_failed boolean,
    is_awaited boolean
);

-- The latest is read from the job's row, unless it has been closed and the job goes on.
create function runs_of(job jobs) returns setof timeline_entry
language plpgsql stable as $$
begin
    return query
    select text 'run', null::text, state collate "default", started_at, ended_at, entry, attempt,
        (row_number() over (order by entry, attempt))::int, null::uuid,
        state in ('failed', 'timed_out', 'interrupted'), false
    from (
        select started_at, ended_at, entry, attempt, closed_by, text 'failed' collate "C" as status
        from job_attempts
        where job_id = job.id and workspace_id = job.workspace_id
        union all
        select job.attempt_started_at, job.ended_at, job.attempt_entry, job.attempt, job.lease_closed_by, job.status
        where job.attempt_entry is not null
    ) run
    cross join lateral (
        select case
            when status = 'processing' then 'running'
            when status in ('completed', 'cancelled') then status
            when closed_by = 'suspend' then 'suspended'
            when closed_by = 'requeue' then 'handed_back'
            when closed_by = 'timeout' then 'timed_out'
            when closed_by = 'lapse' then 'interrupted'
            else status
        end
    ) outcome(state);
end $$;

-- Saved steps, sleeps and callbacks. A child's row in job_steps has only its deadline and whether it was handled.
create function steps_of(job jobs, awaited_now int) returns setof timeline_entry
language plpgsql stable as $$
begin
    return query
    select kind, name collate "default", state, began_at, case when state <> 'abandoned' then saved_at end,
        place, null::int, null::int, null::uuid,
        state in ('failed', 'timed_out'), state = 'waiting' and (awaited_in = awaited_now) is true
    from job_steps step
    cross join lateral (
        select case
            when is_callback then 'callback'
            when value is not null or failure is not null then 'step'
            when timed_out or deadline is not null then 'sleep'
        end
    ) sort(kind)
    cross join lateral (
        select case
            when timed_out and saved_at > job.ended_at then 'abandoned'
            when value is not null or (timed_out and kind = 'sleep') then 'completed'
            when failure is not null then 'failed'
            when timed_out then 'timed_out'
            when is_open(job.status) then 'waiting'
            else 'abandoned'
        end
    ) outcome(state)
    where (workspace_id, job_id) = (job.workspace_id, job.id) and kind is not null
        and (kind <> 'sleep' or (child_link(job.workspace_id, job.id, name)).linked_id is null);
end $$;

-- Children and dependencies.
create function linked_jobs_of(job jobs, awaited_now int, allowed_types text[]) returns setof timeline_entry
language plpgsql stable as $$
begin
    return query
    select role, link.step collate "default", state collate "default", began_at,
        case when other.settled_at is not null then greatest(other.settled_at, began_at) end,
        link.place, null::int, null::int, link.linked_id,
        state not in ('running', 'waiting') and (state <> 'completed' or other.failed_items > 0),
        other.settled_at is null and not timed_out
            and case role when 'child' then link.awaited_in = awaited_now else is_open(job.status) end is true
    from job_links link
    cross join lateral (
        select created_at, status, has_succeeded(other) as has_succeeded,
            case when is_settled(other) then settling_time(other) end as settled_at,
            case when kind = 'batch' then failed_items else 0 end as failed_items
        from jobs other
        where id = link.linked_id and workspace_id = job.workspace_id
            and may_use(allowed_types, counted_type(kind, type, input))
        limit 1
    ) other
    cross join lateral (
        select case role when 'child' then other.created_at else job.created_at end,
            (select step.timed_out from job_steps step
                where (workspace_id, job_id, name) = (job.workspace_id, job.id, link.step)) is true
        offset 0
    ) wait(began_at, timed_out)
    cross join lateral (
        select case
            when timed_out then 'timed_out'
            when other.status = 'processing' then 'running'
            when other.settled_at is null then 'waiting'
            when other.status = 'completed' and not other.has_succeeded then 'rejected'
            else other.status
        end
    ) outcome(state)
    where (link.workspace_id, link.job_id) = (job.workspace_id, job.id) and role in ('child', 'dependency');
end $$;

-- A person's decision on the job itself. One on a result begins when there is a result.
create function review_of(job jobs) returns setof timeline_entry
language plpgsql stable as $$
begin
    return query
    select text 'review', null::text,
        case job.release_status
            when 'pending' then 'waiting'
            when 'released' then 'completed'
            when 'rejected' then 'rejected'
            else 'abandoned'
        end,
        case when job.requires_approval then job.created_at else job.ended_at end, release.ended_at,
        0, null::int, null::int, release.id, job.release_status = 'rejected',
        job.release_status = 'pending' and job.waits_for is distinct from 'dependencies'
    from jobs release
    where id = job.release_id and workspace_id = job.workspace_id
        and (job.requires_approval or job.status = 'completed');
end $$;

-- In the order in which they began.
create function timeline_of(job jobs, allowed_types text[], is_held boolean) returns timeline_entry[]
language plpgsql stable as $$
declare
    awaited_now int := case when job.status = 'pending' and job.lease_closed_by = 'suspend'
        then (context_of(job.workspace_id, job.id)).suspensions end;
begin
    return array(
        select entry
        from (
            select entry from runs_of(job) entry
            union all
            select entry from steps_of(job, awaited_now) entry where not is_held
            union all
            select entry from linked_jobs_of(job, awaited_now, allowed_types) entry
            union all
            select entry from review_of(job) entry
        ) every_kind
        order by coalesce((entry).began_at, (entry).ended_at, job.created_at),
            case (entry).kind
                when 'dependency' then 0
                when 'review' then case when job.requires_approval then 1 else 5 end
                when 'run' then 2
                when 'child' then 4
                else 3
            end,
            (entry).place);
end $$;
