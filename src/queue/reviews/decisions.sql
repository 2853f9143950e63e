-- What a person decides about a held result, or about a job that waits for approval. `job` is always the release job or
-- its source. `via` is whoever made the review link that was used. A true repeat does nothing.

-- An edit replaces the source's result, or at a start gate its input. `file_ids` are the output files to let out, and
-- null stands for all.
create function grant_release(
    workspace uuid, job uuid, actor text, note text,
    via text default null, edited_result json default null, edited_input json default null,
    file_ids uuid[] default null)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    release jobs := locked_release(workspace, job);
    source jobs;
    shown json;
    wanted json;
    outputs jsonb;
    is_edited boolean;
begin
    perform require_fitting_edit(release, edited_result, edited_input, file_ids);
    select * into source from jobs where workspace_id = workspace and id = release.source_id;
    shown := coalesce(case when release.requires_approval then source.input else source.result end, 'null');
    wanted := coalesce(edited_result, edited_input, source.original, shown);
    outputs := case when release.requires_approval then source.output_files
        else with_withheld_marked(source.output_files, file_ids) end;
    is_edited := not is_same_json(wanted, shown) or outputs is distinct from source.output_files;
    if is_repeat(release, 'released', actor, note, via) and not is_edited then
        return null;
    end if;

    perform record_decision(release, 'released', actor, note, via);
    perform audit_decision(release, 'released', actor, note, via, is_edited);
    if is_edited then
        source := apply_edit(source, wanted, outputs, replaced => shown);
    end if;
    if release.requires_approval then
        return end_jobs(workspace, array[success(release.id)]);
    end if;

    update jobs set output_files = source.output_files, status_message = source.status_message
    where workspace_id = workspace and id = release.id;
    return end_jobs(workspace, array[ending(
        job_id => release.id, status => 'completed', result => source.result,
        metrics => source.metrics, degraded => source.degraded, failed_ids => source.failed_ids)]);
end $$;

create function reject_release(workspace uuid, job uuid, actor text, note text, via text default null)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    release jobs := locked_release(workspace, job);
begin
    if is_repeat(release, 'rejected', actor, note, via) then
        return null;
    end if;
    perform record_decision(release, 'rejected', actor, note, via);
    perform audit_decision(release, 'rejected', actor, note, via);
    return end_jobs(
        workspace, array[failure(release.id, 'failed', 'rejected', coalesce(note, 'The release was rejected.'))]);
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
    select * into source from jobs where workspace_id = workspace and id = release.source_id;
    answer_id := coalesce(source.revised_as, release.id);
    is_new := false;
    if coalesce(btrim(note), '') = '' then
        perform refuse('invalid_request', 'Asking for changes needs a note that says what to change.');
    elsif is_repeat(release, 'changes_requested', actor, note, via) then
        return;
    end if;

    perform record_decision(release, 'rejected', actor, note, via);
    perform audit_decision(release, 'changes_requested', actor, note, via);
    if source.attempt > 0 and source.parent_id is null then
        select made.id, true, made.changes into answer_id, is_new, changes
        from create_revision(source, actor, note) made;
    end if;
    changes := changes || end_jobs(workspace, array[failure(release.id, 'failed', 'changes_requested', note)]);
end $$;

create function locked_release(workspace uuid, job uuid) returns jobs
language plpgsql as $$
declare
    named jobs := locked_job(workspace, job);
    release jobs;
begin
    select * into release from jobs where workspace_id = workspace and id = coalesce(named.release_id, named.id);
    if release.kind <> 'release' then
        perform refuse('not_releasable', case release.kind
            when 'batch' then 'A batch has no release job. Decide on each item''s releaseJobId.'
            else 'This job has no release job, as it was made with neither requiresRelease nor requiresApproval.'
        end);
    end if;
    return release;
end $$;

-- The same person has made the same decision, and has nothing to add. Anything else would be dropped without a word.
create function is_repeat(release jobs, decision text, actor text, note text, via text) returns boolean
language sql immutable
return (
    coalesce((release).error_details ->> 'code', (release).release_status) = decision
    and (release).decided_by = actor and (release).decided_via is not distinct from via
    and (note is null or note = (release).decision_note)
) is true;

create function record_decision(release jobs, decision text, actor text, note text, via text) returns void
language plpgsql as $$
begin
    perform require_decidable(release);
    update jobs set decided_by = actor, decided_at = clock_timestamp(), decision_note = note, decided_via = via
    where workspace_id = release.workspace_id and id = any (array[release.source_id, release.id]);
    update jobs set release_status = decision where workspace_id = release.workspace_id and id = release.id;
    perform append_log(release.workspace_id, array(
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
            format('This job was already %s by %s.',
                case when release.revised_as is null then release.release_status else 'sent back for changes' end,
                release.decided_by)
                || coalesce(' The release job of its revision is ' || release.revised_as || '.', ''));
    elsif (
        select is_past_its_deadline(source) from jobs source
        where workspace_id = release.workspace_id and id = release.source_id
    ) then
        perform refuse('withdrawn', 'The time for this decision has run out.');
    elsif (pending_row_of(release)).awaits <> 'source' then
        return;
    elsif release.requires_approval then
        perform refuse('not_ready',
            'The job still waits for its dependencies or its input check, so it cannot be decided yet.');
    else
        perform refuse('not_ready', 'The job has not completed yet, so there is nothing to decide.');
    end if;
end $$;

create function require_fitting_edit(release jobs, edited_result json, edited_input json, file_ids uuid[])
returns void
language plpgsql as $$
begin
    if release.requires_approval and edited_result is not null then
        perform refuse('invalid_request', 'This job has not run yet, so it has no result to edit. Send input instead.');
    elsif release.requires_approval and file_ids is not null then
        perform refuse('invalid_request', 'This job has not run yet, so it has no files to let out.');
    elsif not release.requires_approval and edited_input is not null then
        perform refuse('invalid_request',
            'This release is about a result, so the input cannot be edited. Send result instead.');
    end if;
end $$;

create function with_withheld_marked(output_files jsonb, let_out uuid[]) returns jsonb
language plpgsql as $$
declare
    stranger uuid := (
        select id from unnest(let_out) id
        where (output_files @> jsonb_build_array(jsonb_build_object('fileId', id))) is not true
        limit 1);
begin
    if stranger is not null then
        perform refuse('invalid_request', format('files names %s, which is not an output file of this job.', stranger));
    end if;
    return coalesce(
        (select jsonb_agg(
                case when (file ->> 'fileId')::uuid <> all (let_out) then file || '{"withheld": true}'
                    else file - 'withheld' end
                order by place)
            from jsonb_array_elements(output_files) with ordinality listed(file, place)),
        output_files);
end $$;

-- Answers the source as it is afterwards.
create function apply_edit(source jobs, edit json, outputs jsonb, replaced json) returns jobs
language plpgsql as $$
begin
    update jobs set original = replaced
    where workspace_id = source.workspace_id and id = any (array[source.id, source.release_id]);
    if source.requires_approval then
        update jobs set input = edit, size = size - octet_length(input::text) + octet_length(edit::text)
        where workspace_id = source.workspace_id and id = source.id
        returning * into source;
    else
        update jobs set result = edit, output_files = outputs
        where workspace_id = source.workspace_id and id = source.id returning * into source;
        update files set stays_held = true
        where job_id = source.id and belongs_to(workspace_id, source.workspace_id)
            and outputs @> jsonb_build_array(jsonb_build_object('fileId', id, 'withheld', true));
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
