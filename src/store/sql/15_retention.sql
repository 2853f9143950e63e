-- Removing what has expired or lost its workspace. Each function takes one small step and answers
-- how much it did, so that the caller knows whether to call again.

create or replace view retention_cutoffs as
select id as workspace_id, case when deleted_at is null
    then statement_timestamp() - make_interval(secs => retention_days * 86400) else 'infinity' end as cutoff
from workspaces;
comment on view retention_cutoffs is 'Internal: what ended before its workspace''s cutoff has expired.';

create or replace function family_of(root uuid) returns uuid[]
language plpgsql stable as $$
begin
    return array(select id from jobs where is_in_family(id, root));
end $$;

create or replace function delete_jobs(job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with deleted as (
        delete from jobs where id = any (job_ids) returning workspace_id, id, type, status
    ), unfiled as (
        delete from ended_jobs ended using deleted
        where ended.workspace_id === deleted.workspace_id and (ended.type, ended.status, ended.job_id) = (deleted.type, deleted.status, deleted.id)
    ), unqueued as (
        delete from pending_jobs pending using deleted
        where deleted.status = 'pending' and pending.workspace_id === deleted.workspace_id and (pending.type, pending.job_id) = (deleted.type, deleted.id)
    ), stopped as (
        delete from running_jobs running using deleted
        where deleted.status = 'processing' and running.workspace_id === deleted.workspace_id and running.job_id = deleted.id
    )
    select array_agg(job_changed(workspace_id, id)) filter (where is_open(status)) into changes from deleted;
    delete from job_logs where job_id = any (job_ids);
    delete from idempotency_keys where job_id = any (job_ids);
    delete from file_uses where job_id = any (job_ids);
    perform drop_output_files(job_ids);
    return changes;
end $$;

-- A family expires as one, counted from its last member to end.
create or replace function expire_jobs(most int) returns int
language plpgsql as $$
declare
    root record;
    family uuid[];
    last_end timestamptz;
    expired uuid[] := '{}';
    looked_at int := 0;
begin
    for root in
        select old.*, cutoff from retention_cutoffs workspace, lateral (
            select * from ended_jobs where workspace_id = workspace.workspace_id and retain_from < cutoff limit most) old
        where cutoff < 'infinity'
        limit most
    loop
        perform from jobs where id = root.job_id for no key update skip locked;
        continue when not found;
        family := family_of(root.job_id);
        last_end := (select max(coalesce(ended_at, statement_timestamp())) from jobs where id = any (family));
        if last_end < root.cutoff then
            expired := expired || family;
        else
            update ended_jobs set retain_from = last_end
            where (workspace_id, type, status, job_id) = (root.workspace_id, root.type, root.status, root.job_id);
        end if;
        looked_at := looked_at + cardinality(family);
        exit when looked_at >= most;
    end loop;
    perform delete_jobs(expired);
    return looked_at;
end $$;

create or replace function expire_files(most int) returns int
language plpgsql as $$
declare
    idle uuid[] := array(
        select old.id from retention_cutoffs workspace, lateral (
            select id from files
            where workspace_id = workspace.workspace_id and job_id is null and idle_since < cutoff
                and (state in ('stored', 'dropped') or cutoff = 'infinity')
            order by idle_since limit most for update skip locked) old
        limit most
    ) || array(
        select id from files where state in ('awaited', 'receiving') and created_at < statement_timestamp() - interval '1 day'
        limit most for update skip locked);
begin
    -- A new statement, to see uses that were committed before the locks were taken.
    delete from files file where id = any (idle)
        and not exists (select from file_uses where file_id = file.id)
        and not exists (select from specs where file_id = file.id);
    update files set idle_since = statement_timestamp() where id = any (idle);
    return cardinality(idle);
end $$;

create or replace function expire_deliveries(most int) returns int
language plpgsql as $$
declare
    expired int;
begin
    delete from deliveries where id = any (array(
        select old.id from retention_cutoffs workspace, lateral (
            select id from deliveries
            where workspace_id = workspace.workspace_id and id < first_id_at(least(cutoff, '9999-01-01'))
                and (next_attempt_at is null or cutoff = 'infinity')
            limit most for update skip locked) old
        limit most));
    get diagnostics expired = row_count;
    return expired;
end $$;

-- Removes a step's worth of a deleted workspace, and at last the workspace itself.
create or replace function purge_workspace(most int, out done int, out changes change[])
language plpgsql as $$
declare
    workspace uuid;
    sample uuid[];
    root uuid;
    doomed uuid[] := '{}';
begin
    done := 0;
    -- Skips a workspace that a submit begun before the delete still holds.
    select id into workspace from workspaces where deleted_at is not null order by random() limit 1 for update skip locked;
    if not found then
        return;
    end if;

    sample := array(
        (select job_id from running_jobs where workspace_id = workspace limit most)
        union all (select job_id from pending_jobs where workspace_id = workspace limit most)
        union all (select job_id from ended_jobs where workspace_id = workspace limit most)
        limit most);
    if cardinality(sample) > 0 then
        perform lock_families(sample);
        for root in select * from roots_of(sample) loop
            doomed := doomed || family_of(root);
            exit when cardinality(doomed) >= most;
        end loop;
        changes := delete_jobs(doomed);
        done := cardinality(doomed);
    elsif exists (select from specs where workspace_id = workspace) then
        changes := delete_specs(array(select id from specs where workspace_id = workspace limit most));
        done := 1;
    elsif not exists (select from files where workspace_id = workspace)
        and not exists (select from deliveries where workspace_id = workspace)
    then
        delete from tallies where workspace_id = workspace;
        delete from open_counts where workspace_id = workspace;
        delete from claim_cursors where key in (select key from claim_cursors where workspace_id = workspace for update skip locked);
        delete from workers where workspace = any (workspace_ids);
        delete from tokens where workspace_ids = array[workspace];
        update tokens set workspace_ids = array_remove(workspace_ids, workspace) where workspace = any (workspace_ids);
        delete from workspaces where id = workspace;
        done := 1;
    end if;
end $$;

-- Folds the per-backend counters together: tallies by minute, and after two days by day.
create or replace function fold_counters() returns void
language plpgsql as $$
begin
    with old as (
        delete from tallies where ctid = any (array(
            select ctid from tallies where writer >= 0 and (writer > 0) = true and at < statement_timestamp() - interval '2 minutes'
            union all
            select ctid from tallies where writer >= 0 and (writer > 0) = false and at < statement_timestamp() - interval '2 days'
            limit 10000))
        returning *
    )
    insert into tallies as tally
    select workspace_id, case when writer > 0 then at else date_trunc('day', at, 'UTC') end, type,
        case when writer > 0 then 0 else -1 end,
        sum(completed), sum(failed), sum(cancelled), sum(interrupted), sum(credits), sum(input_bytes), sum(wait_ms), sum(run_ms)
    from old group by 1, 2, 3, 4
    on conflict (workspace_id, at, type, writer) do update set
        completed = tally.completed + excluded.completed,
        failed = tally.failed + excluded.failed,
        cancelled = tally.cancelled + excluded.cancelled,
        interrupted = tally.interrupted + excluded.interrupted,
        credits = tally.credits + excluded.credits,
        input_bytes = tally.input_bytes + excluded.input_bytes,
        wait_ms = tally.wait_ms + excluded.wait_ms,
        run_ms = tally.run_ms + excluded.run_ms;

    -- Only the counts of backends that have gone, which nobody can be waiting for.
    with old as (
        delete from open_counts where writer > 0 and writer <> all (array(select pid from pg_stat_activity)) returning *
    )
    insert into open_counts as open
    select workspace_id, 0, sum(jobs) from old group by workspace_id
    on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs;

    delete from workers where last_seen_at < statement_timestamp() - interval '1 day';
end $$;

-- One step of all the above. Replicas take turns.
create or replace function retention_step(most int, out done int, out changes change[])
language plpgsql as $$
begin
    done := 0;
    if not pg_try_advisory_xact_lock(hashtext('jobdock.retention'), 0) then
        return;
    end if;
    -- The purge goes first, as it alone waits for families.
    select * into done, changes from purge_workspace(most);
    done := done + expire_jobs(most) + expire_deliveries(most) + expire_files(greatest(most / 20, 1));
    perform fold_counters();
end $$;
