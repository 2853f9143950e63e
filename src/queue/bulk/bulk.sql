-- Acting on all the jobs that match a filter, oldest first and a part at a time.

-- The next part. It ends early once its batches have many items, or once it has read many jobs that do not match.
-- `resume_after` is null if no part follows.
create function next_in_bulk(
    reach uuid[], filter jsonb, after uuid, inout before uuid, most int,
    out job_ids uuid[], out workspace_ids uuid[], out resume_after uuid)
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    most_items constant int := 10000;
    most_read int := case when needs_job_rows(filter) then 20 * most else most + 1 end;
    candidate_ids uuid[];
    job record;
    items bigint := 0;
begin
    before := coalesce(before, new_id());
    candidate_ids := array(
        select candidate.id
        from workspaces_within(reach) workspace,
            oldest_candidates(workspace, filter, after, before, most_read) candidate
        order by candidate.id
        limit most_read);
    select '{}', '{}', candidate_ids[most_read] into job_ids, workspace_ids, resume_after;

    for job in
        select id, workspace_id, case when kind = 'batch' then total_items else 0 end as items
        from jobs candidate
        where id = any (candidate_ids) and matches_filter(candidate, filter)
        order by id
    loop
        if cardinality(job_ids) = most or items >= most_items then
            resume_after := job_ids[cardinality(job_ids)];
            return;
        end if;
        job_ids := array_append(job_ids, job.id);
        workspace_ids := array_append(workspace_ids, job.workspace_id);
        items := items + job.items;
    end loop;
end $$;

-- How many of the jobs stand as the action leaves them. A decision counts only for the one who made it.
create function count_done_in_bulk(reach uuid[], allowed_types text[], job_ids uuid[], action text, actor text)
returns bigint
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return (
        select count(*) from jobs
        where id = any (job_ids) and may_reach(reach, workspace_id)
            and may_use(allowed_types, counted_type(kind, type, input))
            and case action
                when 'cancel' then status = 'cancelled' or (is_open(status) and cancel_requested_at is not null)
                when 'retry' then is_retried(retried_as, retried_items, failed_items)
                when 'release' then release_status = 'released' and decided_by = actor
                when 'reject' then release_status = 'rejected' and decided_by = actor
            end);
end $$;

-- Cancelling a release job withdraws its result for good. That takes `may_release`, and a filter that asks for
-- such jobs.
create function cancel_in_bulk(
    workspace uuid, job_ids uuid[], actor text, may_release boolean, filter jsonb,
    out changed int, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    withdraws boolean := may_release and filter ?| '{jobIds, type}';
    stopped uuid[];
    release_ids uuid[];
begin
    perform lock_families(workspace, job_ids);
    select count(*), concatenated(item_ids || id) filter (where kind <> 'release'),
        array_agg(id) filter (where kind = 'release')
    into changed, stopped, release_ids
    from jobs job
    cross join lateral (select case when kind = 'batch' then stoppable_items(workspace, id) end) items(item_ids)
    where id = any (job_ids) and workspace_id = workspace and matches_filter(job, cancel_in_bulk.filter)
        and is_open(status) and not committed and cancel_requested_at is null
        and item_ids is distinct from '{}' and (kind <> 'release' or withdraws);

    -- Sources go first, as that ends their release jobs too.
    changes := request_cancel(workspace, stopped, actor);
    changes := changes || request_cancel(workspace, release_ids, actor);
end $$;

-- For the actions retry, release and reject. A job that a single call would refuse is left as it is. Each takes a
-- subtransaction, and PostgreSQL slows down beyond 64 of those, so the caller passes fewer jobs than that.
create function act_in_bulk(
    workspace uuid, job_ids uuid[], actor text, may_release boolean, filter jsonb, action text, note text,
    out changed int, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    job_id uuid;
    made change[];
    refusal text;
begin
    changed := 0;
    perform lock_families(workspace, job_ids);
    foreach job_id in array job_ids loop
        begin
            made := case action
                when 'retry' then retry_unless_covered(locked_job(workspace, job_id), actor, may_release, filter)
                when 'release' then grant_release(workspace, job_id, actor, note)
                when 'reject' then reject_release(workspace, job_id, actor, note)
            end;
            changed := changed + (made is not null)::int;
            changes := changes || made;
        exception when sqlstate 'JD000' then
            get stacked diagnostics refusal = pg_exception_detail;
            -- That one is about the workspace, and the caller can try again when it has room.
            if refusal = 'too_many_pending' then
                raise;
            end if;
        end;
    end loop;
end $$;

-- Retries in one go those that are small, are no workflow and have not committed, as far as the workspace has room. The
-- `rest` are for `act_in_bulk`.
create function retry_in_bulk(
    workspace uuid, job_ids uuid[], actor text, may_release boolean, filter jsonb,
    out changed int, out rest uuid[], out refusal text, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    -- All their inputs are in memory at once.
    largest_input constant int := 16384;
    requests requested_job[];
    made record;
    new_ids uuid[];
begin
    perform lock_families(workspace, job_ids);
    select array_agg(same_request(job, actor) order by id) filter (where is_plain),
        coalesce(array_agg(id order by id) filter (where not is_plain), '{}')
    into requests, rest
    from jobs job
    cross join lateral (
        select kind = 'work' and not (has_context or committed)
            and case when input_file_ids is null then size else octet_length(input::text) end <= largest_input
            and (select made_by from job_types where name = type) is null
    ) plain(is_plain)
    where workspace_id = workspace and id = any (job_ids) and not is_open(status)
        and not is_left_out_of_retry(job, may_release, retry_in_bulk.filter);
    changed := 0;
    if requests is null then
        return;
    end if;

    made := create_jobs(workspace, requests, checked => false);
    new_ids := array(select id from unnest(made.job_ids, made.outcomes) job(id, outcome) where outcome = 'created');
    changed := cardinality(new_ids);
    changes := made.changes || note_retries(workspace, new_ids);
    select message into refusal from refusal_of('full') where 'full' = any (made.outcomes);
end $$;

-- Whether its work must not be done twice, or its parent's retry or next attempt will redo it.
create function is_left_out_of_retry(job jobs, may_release boolean, filter jsonb) returns boolean
language plpgsql stable as $$
begin
    return coalesce(job.retried_as, job.revised_as) is not null
        or (job.status = 'completed' and filter ? 'anyStatus' and not filter ? 'jobIds')
        or (not may_release and (job.kind = 'batch' or job.input_file_ids is not null)
            and uses_held_file(job.workspace_id, job.id))
        or (coalesce(job.parent_id, job.spawned_by) is not null and is_redone_by_ancestor(job, filter));
end $$;

-- Answers null if it is left out.
create function retry_unless_covered(job jobs, actor text, may_release boolean, filter jsonb)
returns change[]
language plpgsql as $$
declare
    made record;
begin
    if is_left_out_of_retry(job, may_release, filter) then
        return null;
    end if;
    made := create_retry(job.workspace_id, job.id, actor, key => null, resumes => true);
    perform require_admitted(made.outcome);
    return made.changes;
end $$;

create function is_redone_by_ancestor(job jobs, filter jsonb) returns boolean
language plpgsql stable as $$
declare
    ancestor jobs := job;
    next_id uuid;
begin
    loop
        next_id := coalesce(ancestor.parent_id, ancestor.spawned_by);
        select * into ancestor from jobs where workspace_id = job.workspace_id and id = next_id;
        exit when not found;
        if is_open(ancestor.status) or ancestor.retried_as is not null or matches_filter(ancestor, filter) then
            return true;
        end if;
    end loop;
    return false;
end $$;
