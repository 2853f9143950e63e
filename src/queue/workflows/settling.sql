-- When a job's outcome is final, so that others can go on from it.

create function has_undecided_items(workspace uuid, batch uuid) returns boolean
language plpgsql stable as $$
declare
    release_type text := (select type || '_release' from jobs where id = member_id(id_stem(batch), item_member(0)));
begin
    return exists (
        select from pending_jobs
        where workspace_id = workspace and type = release_type and is_in_family(job_id, batch));
end $$;

create function has_refused_items(batch uuid) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from jobs
        where is_in_family(id, batch) and parent_id = batch
            and status = 'completed' and release_status in ('rejected', 'withdrawn'));
end $$;

-- It has ended, and no release of it or of its items is undecided. This never turns false again.
create function is_settled(job jobs) returns boolean
language sql stable
return case
    when is_open((job).status) or (job).release_status = 'pending' then false
    when (job).kind = 'batch' then not has_undecided_items((job).workspace_id, (job).id)
    else true
end;

-- Of a job that has settled.
create function has_succeeded(job jobs) returns boolean
language sql stable
return case
    when (job).status <> 'completed' or (job).release_status <> 'released' then false
    when (job).kind = 'batch' then not has_refused_items((job).id)
    else true
end;

-- A batch's result is the first page of its items.
create function first_page_size(workspace uuid, batch uuid) returns bigint
language plpgsql stable as $$
declare
    page_length constant int := 50;
    bytes_of_a_bare_item constant int := 150;
begin
    return (
        select sum(bytes_of_a_bare_item + coalesce(octet_length(result::text), 0) + coalesce(octet_length(error), 0))
        from read_batch_items(workspace, batch, '{completed, failed, cancelled, interrupted}', -1, page_length));
end $$;

-- The parts of its outcome that can be large.
create function outcome_size(job jobs) returns bigint
language sql stable
return case when (job).kind = 'batch' then first_page_size((job).workspace_id, (job).id) else 0 end
    + coalesce(octet_length((job).result::text), 0)
    + coalesce(octet_length((job).error), 0)
    + coalesce(octet_length((job).error_details::text), 0)
    + coalesce(octet_length((job).output_files::text), 0)
    + coalesce(octet_length((job).decision_note), 0);
