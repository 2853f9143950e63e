-- The jobs of one spec take effect in the order of their submits. Each awaits `spec` until those before it have ended,
-- so it holds no worker meanwhile. Jobs that only read the spec's table run side by side.
--
-- A job gets in line once it waits for nothing else but its key or a rate. It keeps its place through further attempts.
-- Its row goes when `advance_spec_waitlists` finds that it has ended, so ending a job costs nothing more.

-- For jobs that have just begun to await their spec. A type without `spec_access` has no use for the table.
create function join_spec_waitlists(workspace uuid, of_type text, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    access text := (select spec_access from job_types where name = of_type);
begin
    if access is null then
        return end_waits_for_spec(workspace, of_type, job_ids);
    end if;
    insert into spec_waitlists (workspace_id, job_id, spec_id, writes)
    select workspace, id, spec_id, access = 'write' from jobs where workspace_id = workspace and id = any (job_ids)
    on conflict (workspace_id, job_id) do update set spec_id = excluded.spec_id, is_let_through = false;
    return array[signal(workspace, 'work:' || of_type)];
end $$;

-- The jobs' rows are locked.
create function end_waits_for_spec(workspace uuid, of_type text, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    alike record;
    changes change[];
begin
    for alike in
        with freed as (
            update pending_jobs set awaits = case when concurrency_key is null then 'worker' else 'key' end
            where (workspace_id, type) = (workspace, of_type) and job_id = any (job_ids)
            returning job_id, priority, awaits
        )
        select awaits, array_agg(job_id) as ids, array_agg(priority) as priorities from freed group by awaits
    loop
        changes := changes || begin_wait(workspace, of_type, alike.awaits, alike.ids, alike.priorities);
    end loop;
    return changes;
end $$;

-- The first job on each waitlist. It hops along the index, however many jobs wait behind each.
create function fronts_of_spec_waitlists() returns setof spec_waitlists
language plpgsql stable as $$
declare
    front spec_waitlists := (nil_id(), null, nil_id(), null, null);
begin
    loop
        select * into front from spec_waitlists
        where not is_let_through and (workspace_id, spec_id) > (front.workspace_id, front.spec_id)
        order by workspace_id, spec_id, job_id
        limit 1;
        exit when not found;
        return next front;
    end loop;
end $$;

create function must_wait_for_spec(waiting spec_waitlists) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from spec_waitlists
        where (workspace_id, spec_id) = (waiting.workspace_id, waiting.spec_id) and is_let_through
            and (writes or waiting.writes)
    ) or exists (
        -- A job from SQL has no spec until its input has been checked, which takes a moment.
        select from pending_jobs
        where awaits = 'check' and workspace_id = waiting.workspace_id and job_id < waiting.job_id
    ) or exists (
        -- Such a job may have got in line since the caller looked. One statement sees it here or there.
        select from spec_waitlists
        where (workspace_id, spec_id) = (waiting.workspace_id, waiting.spec_id) and not is_let_through
            and job_id < waiting.job_id);
end $$;

-- Lets the first job of each spec through, if the spec is free. `has_more` says that calling again may free others.
create function advance_spec_waitlists(out has_more boolean, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    front spec_waitlists;
    job jobs;
begin
    has_more := false;
    if not exists (select from spec_waitlists) then
        return;
    end if;
    perform pg_advisory_xact_lock(hashtext('jobdock.spec_waitlists'), 0);
    delete from spec_waitlists listed
    where is_let_through and (select is_open(status) from jobs where id = listed.job_id) is not true;

    for front in select * from fronts_of_spec_waitlists() loop
        continue when must_wait_for_spec(front);
        select * into job from jobs where id = front.job_id for no key update skip locked;
        if not found and exists (select from jobs where id = front.job_id) then
            has_more := true;
        elsif (pending_row_of(job)).awaits = 'spec' then
            update spec_waitlists set is_let_through = true
            where (workspace_id, job_id) = (front.workspace_id, front.job_id);
            changes := changes || end_waits_for_spec(job.workspace_id, job.type, array[job.id]);
        else
            -- It has begun another wait, or was cancelled, perhaps with thousands behind it.
            delete from spec_waitlists listed
            where (workspace_id, spec_id) = (front.workspace_id, front.spec_id) and not is_let_through
                and (job_id = front.job_id or (select is_open(status) from jobs where id = listed.job_id) is not true);
            has_more := true;
        end if;
    end loop;
end $$;
