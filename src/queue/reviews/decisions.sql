-- What a person decides about a held result, or about a job that waits for approval. `job` is always the release job or
-- its source. `via` is whoever made the review link that was used. Deciding the same again does nothing.

-- An edit replaces the source's result, or at a start gate its input.
create function grant_release(
    workspace uuid, job uuid, actor text, note text,
    via text default null, edited_result json default null, edited_input json default null)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    release jobs := locked_release(workspace, job);
    source jobs;
    edit json := coalesce(edited_result, edited_input);
    shown json;
    changes change[];
begin
    perform require_fitting_edit(release, edited_result, edited_input);
    select * into source from jobs where id = release.source_id;
    shown := case when release.requires_approval then source.input else coalesce(release.result, source.result) end;
    if is_same_json(edit, shown) then
        edit := null;
    end if;
    if release.release_status = 'released' and edit is null then
        return null;
    end if;

    perform record_decision(release, 'released', actor, note, via);
    perform audit_decision(release, 'released', actor, note, via, is_edited => edit is not null);
    if edit is not null then
        source := apply_edit(source, edit, replaced => shown);
    end if;
    if release.requires_approval then
        return end_jobs(array[success(release.id)]);
    end if;

    update jobs set output_files = source.output_files, status_message = source.status_message where id = release.id;
    -- The source's batch shows its result from now on.
    update jobs set version = version + 1, updated_at = clock_timestamp() where id = source.parent_id
    returning array[changed_job(workspace_id, id)] into changes;
    return changes || end_jobs(array[ending(
        job_id => release.id, status => 'completed', result => source.result,
        metrics => source.metrics, degraded => source.degraded, failed_ids => source.failed_ids)]);
end $$;

create function reject_release(workspace uuid, job uuid, actor text, note text, via text default null)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    release jobs := locked_release(workspace, job);
begin
    if release.release_status = 'rejected' then
        return null;
    end if;
    perform record_decision(release, 'rejected', actor, note, via);
    perform audit_decision(release, 'rejected', actor, note, via);
    return end_jobs(array[failure(release.id, 'failed', 'rejected', coalesce(note, 'The release was rejected.'))]);
end $$;

-- Rejects, and has a worker do the job again if one did it and it is no item. `answer_id` is that new job, or else the
-- release job.
create function ask_for_changes(
    workspace uuid, job uuid, actor text, note text, via text default null,
    out answer_id uuid, out is_new boolean, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    release jobs := locked_release(workspace, job);
    source jobs;
begin
    select * into source from jobs where id = release.source_id;
    answer_id := coalesce(source.revised_as, release.id);
    is_new := false;
    if release.error_details ->> 'code' = 'changes_requested' then
        return;
    elsif coalesce(btrim(note), '') = '' then
        perform refuse('invalid_request', 'Asking for changes needs a note that says what to change.');
    end if;

    perform record_decision(release, 'rejected', actor, note, via);
    perform audit_decision(release, 'changes_requested', actor, note, via);
    if source.attempt > 0 and source.parent_id is null then
        select made.id, true, made.changes into answer_id, is_new, changes
        from create_revision(source, actor, note) made;
    end if;
    changes := changes || end_jobs(array[failure(release.id, 'failed', 'changes_requested', note)]);
end $$;

create function locked_release(workspace uuid, job uuid) returns jobs
language plpgsql as $$
declare
    named jobs := locked_job(workspace, job);
    release jobs;
begin
    select * into release from jobs where id = coalesce(named.release_id, named.id);
    if release.kind <> 'release' then
        perform refuse('not_releasable', case release.kind
            when 'batch' then 'A batch has no release job. Decide on each item''s releaseJobId.'
            else 'This job has no release job, as it was made with neither requiresRelease nor requiresApproval.'
        end);
    end if;
    return release;
end $$;

create function record_decision(release jobs, decision text, actor text, note text, via text) returns void
language plpgsql as $$
begin
    perform require_decidable(release);
    update jobs set decided_by = actor, decided_at = clock_timestamp(), decision_note = note, decided_via = via
    where id = any (array[release.source_id, release.id]);
    update jobs set release_status = decision where id = release.id;
    perform append_log(array(
        select log_line(
            job_id => id, kind => decision, actor => actor, message => initcap(decision) || coalesce(': ' || note, '.'))
        from unnest(array[release.source_id, release.id]) id));
end $$;

create function require_decidable(release jobs) returns void
language plpgsql as $$
begin
    if release.release_status = 'withdrawn' then
        perform refuse('withdrawn', 'This release was withdrawn, so there is nothing to decide.');
    elsif release.release_status <> 'pending' then
        perform refuse('already_decided',
            format('This job was already %s by %s.', release.release_status, release.decided_by)
                || coalesce(' The release job of its revision is ' || release.revised_as || '.', ''));
    elsif (select awaits from job_details where id = release.id) <> 'source' then
        return;
    elsif release.requires_approval then
        perform refuse('not_ready',
            'The job still waits for its dependencies or its input check, so it cannot be decided yet.');
    else
        perform refuse('not_ready', 'The job has not completed yet, so there is nothing to decide.');
    end if;
end $$;

create function require_fitting_edit(release jobs, edited_result json, edited_input json) returns void
language plpgsql as $$
begin
    if release.requires_approval and edited_result is not null then
        perform refuse('invalid_request', 'This job has not run yet, so it has no result to edit. Send input instead.');
    elsif not release.requires_approval and edited_input is not null then
        perform refuse('invalid_request',
            'This release is about a result, so the input cannot be edited. Send result instead.');
    end if;
end $$;

-- Answers the source as it is afterwards.
create function apply_edit(source jobs, edit json, replaced json) returns jobs
language plpgsql as $$
begin
    update jobs set original = coalesce(replaced, 'null') where id = any (array[source.id, source.release_id]);
    if source.requires_approval then
        update jobs set input = edit, size = size - octet_length(input::text) + octet_length(edit::text)
        where id = source.id
        returning * into source;
    else
        update jobs set result = edit where id = source.id returning * into source;
    end if;
    return source;
end $$;

-- Whatever the spacing and the order of keys. jsonb cannot hold some JSON, such as \u0000, and then the text decides.
create function is_same_json(one json, other json) returns boolean
language plpgsql immutable strict as $$
begin
    return one::text = other::text or one::jsonb = other::jsonb;
exception when data_exception then
    return false;
end $$;
