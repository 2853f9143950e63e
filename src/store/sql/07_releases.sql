-- A release job follows its source until a person decides.

-- Tells the other half of each pair that this half has ended.
create or replace function settle_releases(ended_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
    withdrawn ending[];
begin
    with pairs as materialized (
        select ended.kind, ended.status, ended.release_status, other.id as other_id, other.workspace_id, other.type
        from jobs ended join jobs other on other.id === coalesce(ended.release_id, ended.source_id)
        where ended.id = any (ended_ids) and other.release_status = 'pending'
    ), due as (
        update pending_jobs pending set awaits = 'decision' from pairs
        where pairs.kind = 'work' and pairs.status = 'completed'
            and pending.workspace_id === pairs.workspace_id and (pending.type, pending.job_id) = (pairs.type, pairs.other_id)
    ), told as (
        update jobs set release_status = pairs.release_status, version = version + 1, updated_at = clock_timestamp()
        from pairs where id === pairs.other_id
    )
    select array_agg(job_changed(workspace_id, other_id)),
        -- The source's own error text is held, so it is not copied.
        array_agg(case status
            when 'cancelled' then cancellation(other_id)
            else failure(other_id, status, 'source_' || status, 'The job to be released did not complete.')
        end) filter (where kind = 'work' and status <> 'completed')
    into changes, withdrawn
    from pairs;
    return changes || end_jobs(withdrawn);
end $$;

-- `decision` is `released` or `rejected`. `job` is the release job or its source.
create or replace function decide_release(workspace uuid, job uuid, decision text, actor text, note text, supplied_result json default null)
returns change[]
language plpgsql as $$
declare
    named jobs := locked_job(workspace, job);
    release jobs;
    source jobs;
    changes change[];
begin
    select * into release from jobs where id = coalesce(named.release_id, named.id);
    if release.kind <> 'release' then
        perform refuse('not_releasable', 'This job has no release job. For a batch, decide on each item''s releaseJobId.');
    elsif release.release_status = decision then
        return null;
    elsif release.release_status = 'withdrawn' then
        perform refuse('withdrawn', 'This release was withdrawn, so there is nothing to decide.');
    elsif release.release_status <> 'pending' then
        perform refuse('already_decided', format('This job was already %s by %s.', release.release_status, release.decided_by));
    end if;

    select * into source from jobs where id = release.source_id;
    if source.status <> 'completed' then
        perform refuse('not_ready', 'The job has not completed yet, so there is nothing to decide.');
    elsif supplied_result is not null and source.attempt > 0 then
        perform refuse('invalid_request', 'Only the release of a manual job takes a result.');
    end if;

    update jobs set decided_by = actor, decided_at = clock_timestamp(), decision_note = note
    where id in (source.id, release.id);
    update jobs set release_status = decision where id = release.id;
    perform append_log(array(
        select row(id, decision, actor, initcap(decision) || coalesce(': ' || note, '.'))::log_line
        from unnest(array[source.id, release.id]) id));

    if decision = 'rejected' then
        return end_jobs(array[failure(release.id, 'failed', 'rejected', coalesce(note, 'The release was rejected.'))]);
    end if;
    update jobs set output_files = source.output_files, status_message = source.status_message where id = release.id;
    -- Its batch shows the item's result from now on.
    update jobs set version = version + 1, updated_at = clock_timestamp() where id = source.parent_id
    returning array[job_changed(workspace_id, id)] into changes;
    return changes || end_jobs(array[row(
        release.id, 'completed', null, coalesce(supplied_result, source.result), source.metrics, source.degraded,
        null, null, null, source.failed_ids)::ending]);
end $$;
