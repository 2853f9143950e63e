-- Usage totals, and each workspace's count of open jobs. Each backend writes rows of its own, so that no transaction
-- waits for another's counter. Retention folds those rows together.

create function add_open_jobs(workspace uuid, added bigint) returns void
language plpgsql as $$
begin
    update open_counts set jobs = jobs + added where (workspace_id, writer) = (workspace, pg_backend_pid());
    if not found then
        insert into open_counts (workspace_id, writer, jobs) values (workspace, pg_backend_pid(), added);
    end if;
end $$;

-- Batches and release jobs are not counted. Their items and held jobs are.
create function count_endings(workspace uuid, ended ended_group) returns void
language plpgsql as $$
declare
    jobs int := cardinality(ended.job_ids);
    minute timestamptz := date_trunc('minute', ended.ended_at);
begin
    perform add_open_jobs(workspace, -jobs);
    loop
        update tallies set
            completed = completed + case ended.status when 'completed' then jobs else 0 end,
            failed = failed + case ended.status when 'failed' then jobs else 0 end,
            cancelled = cancelled + case ended.status when 'cancelled' then jobs else 0 end,
            interrupted = interrupted + case ended.status when 'interrupted' then jobs else 0 end,
            credits = credits + coalesce(ended.credits, 0),
            input_bytes = input_bytes + ended.input_bytes,
            wait_ms = wait_ms + coalesce(date_part('epoch', ended.waited), 0) * 1000,
            run_ms = run_ms + coalesce(date_part('epoch', ended.ran), 0) * 1000,
            never_started = never_started + case when ended.ran is null then jobs else 0 end,
            timed_completions = timed_completions + case ended.status when 'completed' then jobs else 0 end,
            completion_ms = completion_ms
                + case ended.status when 'completed' then date_part('epoch', ended.took) * 1000 else 0 end,
            oldest_created_at = least(oldest_created_at, ended.oldest_created_at)
        where (workspace_id, at, type, writer) = (workspace, minute, ended.type, pg_backend_pid());
        exit when found;
        insert into tallies (
            workspace_id, at, type, writer,
            completed, failed, cancelled, interrupted, credits, input_bytes, wait_ms, run_ms, oldest_created_at)
        values (workspace, minute, ended.type, pg_backend_pid(), 0, 0, 0, 0, 0, 0, 0, 0, ended.oldest_created_at);
    end loop;
end $$;

-- No job of the type that has ended since this time has a lower id. So a list of them need not look further back.
create function lowest_id_ended_since(workspace uuid, of_type text, since timestamptz) returns uuid
language plpgsql stable strict as $$
begin
    if kind_of_type(of_type) <> 'work' then
        return nil_id();
    end if;
    return (
        select case when count(*) = 0 then last_id() else first_id_at(date_trunc('second', min(oldest_created_at))) end
        from tallies
        where workspace_id = workspace and at >= date_trunc('day', since, 'UTC') and type = of_type
            and (writer = -1 or at >= date_trunc('minute', since)));
end $$;

-- Folds the backends' tallies into one for each minute (writer 0), and after two days into one for each day (-1).
create function fold_tallies() returns void
language plpgsql as $$
begin
    perform fold_tally_rows(workspace_id, array_agg(tally_row), forgets_workspace => false)
    from (
        -- The conditions are spelled as the index unfolded_tallies is.
        select workspace_id, ctid from tallies
        where writer >= 0 and (writer > 0) is true and at < statement_timestamp() - interval '2 minutes'
        union all
        select workspace_id, ctid from tallies
        where writer >= 0 and (writer > 0) is false and at < statement_timestamp() - interval '2 days'
        limit 10000
    ) unfolded(workspace_id, tally_row)
    group by workspace_id;
end $$;

-- The metrics must never fall, so a deleted workspace's tallies go into `type_totals` too, though nowhere else.
create function fold_tally_rows(workspace uuid, tally_rows tid[], forgets_workspace boolean) returns void
language plpgsql as $$
begin
    with old as (
        delete from tallies where ctid = any (tally_rows) and belongs_to(workspace_id, workspace)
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
        completed, failed, cancelled, interrupted, credits, input_bytes, wait_ms, run_ms, never_started,
        timed_completions, completion_ms, oldest_created_at)
    select workspace_id, folded_at, type, folded_writer,
        sum(completed), sum(failed), sum(cancelled), sum(interrupted),
        sum(credits), sum(input_bytes), sum(wait_ms), sum(run_ms), sum(never_started),
        sum(timed_completions), sum(completion_ms), min(oldest_created_at)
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
        never_started = tally.never_started + excluded.never_started,
        timed_completions = tally.timed_completions + excluded.timed_completions,
        completion_ms = tally.completion_ms + excluded.completion_ms,
        oldest_created_at = least(tally.oldest_created_at, excluded.oldest_created_at);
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
