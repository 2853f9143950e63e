-- Removing what has expired. Each function takes one small step and answers how much it did, so that the caller knows
-- whether to call again.

create view retention_cutoffs as
select
    id as workspace_id,
    case
        when deleted_at is null then statement_timestamp() - make_interval(secs => retention_days * 86400)
        else 'infinity'
    end as cutoff
from workspaces;

comment on view retention_cutoffs is 'Internal: what ended before its workspace''s cutoff has expired.';

-- Those that have been deleted, or may have something to remove. It costs nothing for the others.
create function workspaces_to_clean_up() returns setof uuid
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select id from workspaces where deleted_at is not null
    union
    select id from workspaces
    where oldest_kept_at + retention_days * interval '1 day' < statement_timestamp() at time zone 'UTC'
    union
    select workspace_id from files where job_id is null and idle_since = '-infinity'
    union
    select workspace_id from files
    where state in ('awaited', 'receiving') and created_at < statement_timestamp() - interval '1 day';
end $$;

-- Replicas take turns at this.
create function clean_up_workspace(workspace uuid, most int, out done int, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    cutoff timestamptz := (select cutoff from retention_cutoffs where workspace_id = workspace);
begin
    done := 0;
    if cutoff is null or not pg_try_advisory_xact_lock(hashtext('jobdock.retention'), pin_of(workspace)) then
        return;
    elsif cutoff = 'infinity' then
        select * into done, changes from purge_workspace(workspace, most);
    else
        done := expire_jobs(workspace, cutoff, most);
    end if;
    done := done + expire_deliveries(workspace, cutoff, most) + expire_files(workspace, cutoff, greatest(most / 20, 1))
        + expire_audit_log(workspace, cutoff, most);
    if done = 0 then
        perform note_oldest_kept(workspace);
    end if;
end $$;

-- Whatever comes later is newer, so the workspace need not be visited until this has expired.
create function note_oldest_kept(workspace uuid) returns void
language plpgsql as $$
begin
    -- First, so that whoever sets the time back is either seen below, or comes afterwards.
    perform from workspaces where id = workspace and deleted_at is null for no key update skip locked;
    if not found then
        return;
    end if;
    update workspaces set oldest_kept_at = least(
        statement_timestamp(),
        (select min(retain_from) from ended_jobs where workspace_id = workspace and retain_from is not null),
        (select min(idle_since) from files where workspace_id = workspace and job_id is null),
        (select time_of_id(id) from deliveries where workspace_id = workspace order by id limit 1),
        -- The audit log is kept for longer, and is looked at each day.
        (select cutoff + interval '1 day' from retention_cutoffs where workspace_id = workspace)
    ) at time zone 'UTC'
    where id = workspace;
end $$;

-- What belongs to no one workspace's retention.
create function clean_up_the_rest(most int) returns int
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    if not pg_try_advisory_xact_lock(hashtext('jobdock.retention'), -1) then
        return 0;
    end if;
    delete from workers where last_seen_at < statement_timestamp() - interval '1 day';
    perform fold_tallies();
    perform fold_open_counts();
    return expire_rate_starts(most) + expire_audit_log(nil_id(), statement_timestamp(), most);
end $$;

-- A family expires as one, counted from its last member to end, and not while another job still needs it.
create function expire_jobs(workspace uuid, cutoff timestamptz, most int) returns int
language plpgsql as $$
declare
    root ended_jobs;
    family uuid[];
    last_end timestamptz;
    expired uuid[] := '{}';
    looked_at int := 0;
begin
    for root in
        select * from ended_jobs where workspace_id = workspace and retain_from < cutoff order by retain_from limit most
    loop
        perform from jobs where workspace_id = workspace and id = root.job_id for update skip locked;
        continue when not found;
        select array_agg(id), max(coalesce(ended_at, statement_timestamp())) into family, last_end
        from jobs
        where workspace_id = workspace and is_in_family(id, root.job_id);
        if is_still_needed(workspace, root.job_id) then
            last_end := statement_timestamp();
        end if;
        if last_end < cutoff then
            expired := expired || family;
        else
            update ended_jobs set retain_from = last_end
            where (workspace_id, type, status, job_id) = (workspace, root.type, root.status, root.job_id);
        end if;
        looked_at := looked_at + cardinality(family);
        exit when looked_at >= most;
    end loop;
    if cardinality(expired) > 0 then
        perform delete_jobs(workspace, expired);
    end if;
    return looked_at;
end $$;

-- A child is kept as long as its parent, and a dependency until its dependents have settled.
create function is_still_needed(workspace uuid, root uuid) returns boolean
language plpgsql as $$
begin
    return exists (
        select from job_links link
        where workspace_id = workspace and is_in_family(linked_id, root)
            and (role <> 'dependency' or (
                select not is_settled(waiter) from jobs waiter where workspace_id = workspace and id = link.job_id)));
end $$;

-- The jobs that these had kept are looked at again, by their own age.
create function delete_contexts(workspace uuid, job_ids uuid[]) returns void
language plpgsql as $$
declare
    owner record;
    no_longer_kept uuid[];
begin
    for owner in
        select workspace_id, id from jobs where workspace_id = workspace and id = any (job_ids) and has_context
    loop
        delete from job_contexts where (workspace_id, job_id) = (owner.workspace_id, owner.id);
        delete from job_steps where (workspace_id, job_id) = (owner.workspace_id, owner.id);
        with unlinked as (
            delete from job_links where (workspace_id, job_id) = (owner.workspace_id, owner.id) returning linked_id
        )
        select array(select root from roots_of(array(select linked_id from unlinked))) into no_longer_kept;

        update ended_jobs ended set retain_from = job.ended_at
        from jobs job
        where job.workspace_id = workspace and job.id = any (no_longer_kept) and ended.workspace_id === job.workspace_id
            and (ended.type, ended.status, ended.job_id) = (job.type, job.status, job.id)
            and ended.retain_from > job.ended_at;
    end loop;
end $$;

create function delete_jobs(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    perform let_children_go(workspace, job_ids);
    perform delete_contexts(workspace, job_ids);
    perform forget_dedupe_keys(workspace, job_ids);
    perform drop_output_files(workspace, job_ids);
    with deleted as (
        delete from jobs where workspace_id = workspace and id = any (job_ids) returning workspace_id, id, type, status
    ), unfiled as (
        delete from ended_jobs ended using deleted
        where ended.workspace_id === deleted.workspace_id
            and (ended.type, ended.status, ended.job_id) = (deleted.type, deleted.status, deleted.id)
    ), unqueued as (
        delete from pending_jobs pending using deleted
        where deleted.status = 'pending' and pending.workspace_id === deleted.workspace_id
            and (pending.type, pending.job_id) = (deleted.type, deleted.id)
    ), uncarried as (
        delete from carried_items carried using deleted
        where deleted.type = 'batch' and carried.workspace_id === deleted.workspace_id and carried.batch_id = deleted.id
    ), stopped as (
        delete from running_jobs running using deleted
        where deleted.status = 'processing' and running.workspace_id === deleted.workspace_id
            and running.job_id = deleted.id
    )
    select array_agg(changed_job(workspace_id, id)) filter (where is_open(status)) into changes from deleted;

    delete from job_logs where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
    delete from job_attempts where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
    delete from idempotency_keys where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
    delete from file_uses where job_id = any (job_ids) and belongs_to(workspace_id, workspace);
    return changes;
end $$;

create function expire_files(workspace uuid, cutoff timestamptz, most int) returns int
language plpgsql as $$
declare
    idle uuid[] := array(
        select id from files
        where workspace_id = workspace and job_id is null and idle_since < cutoff
            and (state in ('stored', 'dropped') or cutoff = 'infinity')
        order by idle_since
        limit most
        for update skip locked);
    never_finished uuid[] := array(
        select id from files
        where belongs_to(workspace_id, workspace)
            and state in ('awaited', 'receiving') and created_at < statement_timestamp() - interval '1 day'
        limit most
        for update skip locked);
begin
    perform remove_unless_used(workspace, idle || never_finished);
    return cardinality(idle || never_finished);
end $$;

create function expire_deliveries(workspace uuid, cutoff timestamptz, most int) returns int
language plpgsql as $$
declare
    expired int;
begin
    delete from deliveries where belongs_to(workspace_id, workspace) and id = any (array(
        select id from deliveries
        where workspace_id = workspace and id < first_id_at(least(cutoff, '9999-01-01'))
            and (next_attempt_at is null or cutoff = 'infinity')
        limit most
        for update skip locked));
    get diagnostics expired = row_count;
    return expired;
end $$;
