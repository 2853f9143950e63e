-- A held job has a release job, whose source it is. The release job waits for its source, then for a person.

create or replace function insert_release_jobs(source_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with stored as (
        insert into jobs (
            id, workspace_id, kind, type, created_by, created_at, updated_at,
            ref, metadata, spec_id, source_id, release_status)
        select release_id, workspace_id, 'release', type || '_release', created_by, created_at, created_at,
            ref, metadata, spec_id, id, 'pending'
        from jobs
        where id = any (source_ids)
        returning workspace_id, id, type
    ), queued as (
        insert into pending_jobs (workspace_id, job_id, type, awaits)
        select workspace_id, id, type, 'source' from stored
    )
    select array_agg(changed_job(workspace_id, id)) into changes from stored;
    return changes;
end $$;

-- Tells the other half of each pair that this half has ended. When a source completes, its release job is ready for a
-- decision. When it ends in any other way, so does the release job.
create or replace function update_releases(ended ended_group[]) returns change[]
language plpgsql as $$
declare
    ended_ids uuid[] := (select concatenated(job_ids) from unnest(ended) where release_status is not null);
    changes change[];
    withdrawn ending[];
begin
    if ended_ids is null then
        return null;
    end if;
    with pair as materialized (
        select job.kind, job.status, job.release_status, other.id as other_id, other.workspace_id, other.type
        from jobs job
        join jobs other on other.id === coalesce(job.release_id, job.source_id)
        where job.id = any (ended_ids) and other.release_status = 'pending'
    ), ready as (
        update pending_jobs pending set awaits = 'decision'
        from pair
        where pair.kind = 'work' and pair.status = 'completed'
            and pending.workspace_id === pair.workspace_id
            and (pending.type, pending.job_id) = (pair.type, pair.other_id)
    ), told as (
        update jobs set release_status = pair.release_status, version = version + 1, updated_at = clock_timestamp()
        from pair
        where id === pair.other_id
    )
    select
        array_agg(changed_job(workspace_id, other_id)),
        -- The source's own error text is held, so it is not copied.
        array_agg(case status
            when 'cancelled' then cancellation(other_id)
            else failure(other_id, status, 'source_' || status, 'The job to be released did not complete.')
        end) filter (where kind = 'work' and status <> 'completed')
    into changes, withdrawn
    from pair;
    return changes || end_jobs(withdrawn);
end $$;

-- `decision` is `released` or `rejected`. `job` is the release job or its source. Deciding the same again does nothing.
create or replace function decide_release(
    workspace uuid, job uuid, decision text, actor text, note text, supplied_result json default null)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    named jobs := locked_job(workspace, job);
    release jobs;
    source jobs;
    changes change[];
begin
    select * into release from jobs where id = coalesce(named.release_id, named.id);
    if release.kind = 'release' and release.release_status = decision then
        return null;
    end if;
    select * into source from jobs where id = release.source_id;
    perform require_decidable(release, source, supplied_result);

    update jobs set decided_by = actor, decided_at = clock_timestamp(), decision_note = note
    where id in (source.id, release.id);
    update jobs set release_status = decision where id = release.id;
    perform append_log(array(
        select log_line(
            job_id => id, kind => decision, actor => actor, message => initcap(decision) || coalesce(': ' || note, '.'))
        from unnest(array[source.id, release.id]) id));

    if decision = 'rejected' then
        return end_jobs(array[failure(release.id, 'failed', 'rejected', coalesce(note, 'The release was rejected.'))]);
    end if;
    update jobs set output_files = source.output_files, status_message = source.status_message where id = release.id;
    -- The source's batch shows its result from now on.
    update jobs set version = version + 1, updated_at = clock_timestamp() where id = source.parent_id
    returning array[changed_job(workspace_id, id)] into changes;
    return changes || end_jobs(array[ending(
        job_id => release.id, status => 'completed', result => coalesce(supplied_result, source.result),
        metrics => source.metrics, degraded => source.degraded, failed_ids => source.failed_ids)]);
end $$;

create or replace function require_decidable(release jobs, source jobs, supplied_result json) returns void
language plpgsql as $$
begin
    if release.kind <> 'release' then
        perform refuse('not_releasable',
            'This job has no release job. For a batch, decide on each item''s releaseJobId.');
    elsif release.release_status = 'withdrawn' then
        perform refuse('withdrawn', 'This release was withdrawn, so there is nothing to decide.');
    elsif release.release_status <> 'pending' then
        perform refuse('already_decided',
            format('This job was already %s by %s.', release.release_status, release.decided_by));
    elsif source.status <> 'completed' then
        perform refuse('not_ready', 'The job has not completed yet, so there is nothing to decide.');
    elsif supplied_result is not null and source.attempt > 0 then
        perform refuse('invalid_request', 'Only the release of a manual job takes a result.');
    end if;
end $$;
