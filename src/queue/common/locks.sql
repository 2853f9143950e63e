-- THE LOCK ORDER. A transaction that may wait takes its locks in this order, so that no two wait for each other:
--
--   1. the roots of the families that it touches, by workspace and then by id (lock_families)
--   2. the other members of those families, in any order
--   3. whatever an end hook locks
--   4. the lock on caps (lock_caps), for the claims at the end of a shared commit
--
-- A job's row in pending_jobs, running_jobs or ended_jobs belongs to whoever has locked its row in jobs. A claim stands
-- outside the order, because it never waits for a row. Counters are kept for each backend, so nobody waits for them.
--
-- The lock on a queue's waitlists is only ever tried (waitlists.sql), and a queue's bookmarks are skipped when locked.
--
-- What concerns another family is left to a background task (deferred_work.sql), which skips a family that is locked. A
-- submit only takes `for key share` on its dependencies, which holds up nothing but their deletion.

-- The timeout frees connections that an operator's open transaction would hold up without end.
create function lock_families(workspace uuid, job_ids uuid[]) returns void
language plpgsql set search_path = jobdock, pg_temp set lock_timeout = '10s' as $$
begin
    perform from jobs
    where workspace_id = workspace and id = any (array(select root from roots_of(job_ids)))
    order by id
    for no key update;
end $$;

-- For work that one busy family must not hold up. Answers the roots that it got.
create function lock_free_roots(workspace uuid, root_ids uuid[]) returns uuid[]
language plpgsql as $$
begin
    return array(
        select id from jobs where workspace_id = workspace and id = any (root_ids) for no key update skip locked);
end $$;

-- The same for any jobs. Answers those whose family it got.
create function lock_free_families(workspace uuid, job_ids uuid[]) returns uuid[]
language plpgsql as $$
declare
    locked_roots uuid[] := lock_free_roots(workspace, array(select root from roots_of(job_ids)));
begin
    return array(select id from unnest(job_ids) id where root_of(id) = any (locked_roots));
end $$;

-- The same within a search: it gives a row if it got the job's family, and otherwise none.
create function try_lock_family(workspace uuid, job_id uuid) returns setof uuid
language plpgsql as $$
begin
    return query
    select id from jobs where workspace_id = workspace and id = root_of(job_id) for no key update skip locked;
end $$;

-- Locks the job's family and gives the job.
create function locked_job(workspace uuid, job_id uuid) returns jobs
language plpgsql as $$
declare
    job jobs;
begin
    perform lock_families(workspace, array[job_id]);
    select * into job from jobs where workspace_id = workspace and id = job_id;
    if not found then
        perform refuse('not_found', format('There is no job %s. It may have expired.', job_id));
    end if;
    return job;
end $$;
