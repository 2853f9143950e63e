-- A job that requires approval has a release job too, but meets it before it starts. decisions.sql decides both kinds.

create function needs_approval(request requested_job) returns boolean
language sql immutable
return (request).options -> 'requiresApproval' is not null;

create function has_two_gates(request requested_job) returns boolean
language plpgsql stable as $$
begin
    return (
        select (needs_approval(request) or type.requires_approval)
            and (request.requires_release or type.requires_release or type.manual)
        from job_types type
        where name = request.type);
end $$;

create function require_one_gate(request requested_job) returns void
language plpgsql as $$
begin
    if (request.requires_release or needs_approval(request)) and has_two_gates(request) then
        perform require_admitted('two_gates');
    end if;
end $$;

-- For jobs that now wait for nothing but approval. Asking again does nothing.
create function ask_for_approval(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    asked uuid[];
    changes change[];
begin
    with ready as (
        update pending_jobs pending set awaits = 'start_decision'
        from jobs source
        where source.workspace_id = workspace and source.id = any (job_ids)
            and pending.workspace_id === source.workspace_id
            and (pending.type, pending.job_id) = (source.type || '_release', source.release_id)
            and pending.awaits = 'source'
        returning pending.job_id
    ), told as (
        update jobs set version = version + 1, updated_at = clock_timestamp()
        from ready
        where id === ready.job_id and belongs_to(jobs.workspace_id, workspace)
        returning workspace_id, id, source_id
    )
    select array_agg(source_id), array_agg(changed_job(workspace_id, id)) into asked, changes from told;
    return changes || write_deliveries(workspace, asked, 'approval.requested');
end $$;

-- Lets each source start, or cancels it for the reason that its release job ended with.
create function act_on_approvals(workspace uuid, ended ended_group[]) returns change[]
language plpgsql as $$
declare
    release_ids uuid[] := (
        select concatenated(job_ids) from unnest(ended) where kind = 'release' and requires_approval);
    approved uuid[];
    refused ending[];
begin
    if release_ids is null then
        return null;
    end if;
    select
        array_agg(source_id) filter (where status = 'completed'),
        array_agg(ending(job_id => source_id, status => 'cancelled', error => error, error_details => error_details))
            filter (where status <> 'completed')
    into approved, refused
    from jobs
    where workspace_id = workspace and id = any (release_ids);
    update jobs job set first_due_at = due_time_once_freed(job) where workspace_id = workspace and id = any (approved);
    return move_on(workspace, approved) || end_jobs(workspace, refused);
end $$;
