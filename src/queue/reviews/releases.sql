-- A held job has a release job, whose source it is. The release job waits for its source, then for a person.

create function insert_release_jobs(workspace uuid, source_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with stored as (
        insert into jobs (
            id, workspace_id, kind, type, created_by, created_at, updated_at,
            ref, metadata, spec_id, source_id, release_status, requires_approval, traceparent, hold_parent_id)
        select release_id, workspace_id, 'release', type || '_release', created_by, created_at, created_at,
            ref, metadata, spec_id, id, 'pending', requires_approval, traceparent, hold_parent_id
        from jobs
        where workspace_id = workspace and id = any (source_ids)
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
create function update_releases(workspace uuid, ended ended_group[]) returns change[]
language plpgsql strict as $$
declare
    ended_ids uuid[] := (select concatenated(job_ids) from unnest(ended));
    changes change[];
    withdrawn ending[];
    decided_item_ids uuid[];
begin
    with pair as materialized (
        select job.kind, job.status, job.release_status, other.id as other_id, other.workspace_id, other.type,
            other.parent_id is not null and other.status = 'completed' and not other.requires_approval as is_held_item
        from jobs job
        join jobs other on other.id === coalesce(job.release_id, job.source_id)
            and belongs_to(other.workspace_id, workspace)
        where job.workspace_id = workspace and job.id = any (ended_ids) and other.release_status = 'pending'
    ), ready as (
        update pending_jobs pending set awaits = 'decision'
        from pair
        where pair.kind = 'work' and pair.status = 'completed'
            and pending.workspace_id === pair.workspace_id
            and (pending.type, pending.job_id) = (pair.type, pair.other_id)
    ), told as (
        update jobs set release_status = pair.release_status, version = version + 1, updated_at = clock_timestamp()
        from pair
        where id === pair.other_id and belongs_to(jobs.workspace_id, workspace)
    )
    select
        array_agg(changed_job(workspace_id, other_id)),
        -- The source's own error text is held, so it is not copied.
        array_agg(case status
            when 'cancelled' then cancellation(other_id)
            else failure(other_id, status, 'source_' || status, 'The job to be released did not complete.')
        end) filter (where kind = 'work' and status <> 'completed'),
        array_agg(other_id) filter (where is_held_item)
    into changes, withdrawn, decided_item_ids
    from pair;
    return changes || count_decided_items(workspace, decided_item_ids) || end_jobs(workspace, withdrawn)
        || act_on_approvals(workspace, ended);
end $$;

create function count_decided_items(workspace uuid, item_ids uuid[]) returns change[]
language plpgsql strict as $$
declare
    batch record;
    changes change[];
begin
    for batch in
        select parent_id as id, count(*) as decided, count(*) filter (where release_status = 'released') as released
        from jobs
        where workspace_id = workspace and id = any (item_ids)
        group by parent_id
    loop
        changes := changes || count_held_items(
            workspace, batch.id,
            held => -batch.decided, released => batch.released, rejected => batch.decided - batch.released);
    end loop;
    return changes;
end $$;
