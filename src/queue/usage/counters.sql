-- Usage totals, and each workspace's count of open jobs. Each backend writes rows of its own, so that no transaction
-- waits for another's counter. Retention folds those rows together.

create function add_open_jobs(workspace uuid, added bigint) returns void
language plpgsql as $$
begin
    insert into open_counts as open (workspace_id, writer, jobs) values (workspace, pg_backend_pid(), added)
    on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs;
end $$;

-- Batches and release jobs are not tallied. Their items and held jobs are.
create function tally_usage(ended ended_group[], now timestamptz) returns void
language plpgsql as $$
begin
    insert into tallies as tally (
        workspace_id, at, type, writer,
        completed, failed, cancelled, interrupted, credits, input_bytes, wait_ms, run_ms, never_started)
    select workspace_id, date_trunc('minute', now), type, pg_backend_pid(),
        coalesce(sum(cardinality(job_ids)) filter (where status = 'completed'), 0) as completed,
        coalesce(sum(cardinality(job_ids)) filter (where status = 'failed'), 0) as failed,
        coalesce(sum(cardinality(job_ids)) filter (where status = 'cancelled'), 0) as cancelled,
        coalesce(sum(cardinality(job_ids)) filter (where status = 'interrupted'), 0) as interrupted,
        coalesce(sum(credits), 0) as credits,
        sum(input_bytes) as input_bytes,
        extract(epoch from sum(waited)) * 1000 as wait_ms,
        coalesce(extract(epoch from sum(ran)), 0) * 1000 as run_ms,
        coalesce(sum(cardinality(job_ids)) filter (where ran is null), 0) as never_started
    from unnest(ended)
    where kind = 'work'
    group by workspace_id, type
    on conflict (workspace_id, at, type, writer) do update set
        completed = tally.completed + excluded.completed,
        failed = tally.failed + excluded.failed,
        cancelled = tally.cancelled + excluded.cancelled,
        interrupted = tally.interrupted + excluded.interrupted,
        credits = tally.credits + excluded.credits,
        input_bytes = tally.input_bytes + excluded.input_bytes,
        wait_ms = tally.wait_ms + excluded.wait_ms,
        run_ms = tally.run_ms + excluded.run_ms,
        never_started = tally.never_started + excluded.never_started;
end $$;

-- Folds the backends' tallies into one for each minute (writer 0), and after two days into one for each day (-1).
create function fold_tallies() returns void
language plpgsql as $$
begin
    perform fold_tally_rows(forgets_workspace => false, tally_rows => array(
        -- The conditions are spelled as the index unfolded_tallies is.
        select ctid from tallies
        where writer >= 0 and (writer > 0) is true and at < statement_timestamp() - interval '2 minutes'
        union all
        select ctid from tallies
        where writer >= 0 and (writer > 0) is false and at < statement_timestamp() - interval '2 days'
        limit 10000));
end $$;

-- The metrics must never fall, so a deleted workspace's tallies go into `type_totals` too, though nowhere else.
create function fold_tally_rows(tally_rows tid[], forgets_workspace boolean) returns void
language plpgsql as $$
begin
    with old as (
        delete from tallies where ctid = any (tally_rows)
        returning *,
            case when writer > 0 then at else date_trunc('day', at, 'UTC') end as folded_at,
            case when writer > 0 then 0 else -1 end as folded_writer
    ), totalled as (
        insert into type_totals as total (type, completed, failed, cancelled, interrupted, wait_ms, run_ms)
        select type, sum(completed), sum(failed), sum(cancelled), sum(interrupted), sum(wait_ms), sum(run_ms)
        from old
        where writer > 0
        group by type
        order by type
        on conflict (type) do update set
            completed = total.completed + excluded.completed,
            failed = total.failed + excluded.failed,
            cancelled = total.cancelled + excluded.cancelled,
            interrupted = total.interrupted + excluded.interrupted,
            wait_ms = total.wait_ms + excluded.wait_ms,
            run_ms = total.run_ms + excluded.run_ms
    )
    insert into tallies as tally (
        workspace_id, at, type, writer,
        completed, failed, cancelled, interrupted, credits, input_bytes, wait_ms, run_ms, never_started)
    select workspace_id, folded_at, type, folded_writer,
        sum(completed), sum(failed), sum(cancelled), sum(interrupted),
        sum(credits), sum(input_bytes), sum(wait_ms), sum(run_ms), sum(never_started)
    from old
    where not forgets_workspace
    group by workspace_id, folded_at, type, folded_writer
    on conflict (workspace_id, at, type, writer) do update set
        completed = tally.completed + excluded.completed,
        failed = tally.failed + excluded.failed,
        cancelled = tally.cancelled + excluded.cancelled,
        interrupted = tally.interrupted + excluded.interrupted,
        credits = tally.credits + excluded.credits,
        input_bytes = tally.input_bytes + excluded.input_bytes,
        wait_ms = tally.wait_ms + excluded.wait_ms,
        run_ms = tally.run_ms + excluded.run_ms,
        never_started = tally.never_started + excluded.never_started;
end $$;

-- Folds only the counts of backends that have gone, which nobody can be waiting for.
create function fold_open_counts() returns void
language plpgsql as $$
begin
    with old as (
        delete from open_counts
        where writer > 0 and writer <> all (array(select pid from pg_stat_activity))
        returning workspace_id, jobs
    )
    insert into open_counts as open (workspace_id, writer, jobs)
    select workspace_id, 0, sum(jobs) from old group by workspace_id
    on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs;
end $$;
