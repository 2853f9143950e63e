-- Whether a request makes a new job: its workspace must have room, and its idempotency key must be unused.
-- dedupe.sql has the third condition.

-- Gives each request a job id and an outcome: created, replayed, deduplicated, mismatch, full, gone, two_gates,
-- unknown_dependency or held_dependency. Each request stands for `weight` jobs. `create_jobs` explains `patience`.
create function decide_admission(
    workspace uuid, at timestamptz, requests requested_job[], weight int, checked boolean, patience text,
    out job_ids uuid[], out outcomes text[], out changes change[])
language plpgsql as $$
declare
    id_prefix text := id_time(at);
    first_family bigint := random_family();
    request requested_job;
    unchecked bigint := case when checked then 0 else count_unchecked(workspace) end;
    room bigint := pending_room(workspace, unchecked + weight * cardinality(requests)) - unchecked;
    objection text;
    any_has_key boolean := false;
    any_has_dedupe boolean := false;
begin
    foreach request in array requests loop
        objection := null;
        if request.requires_release or request.options is not null then
            objection := objection_to(workspace, request);
            any_has_dedupe := any_has_dedupe or request.options -> 'dedupe' is not null;
        end if;
        if objection is null then
            room := room - weight;
        end if;
        outcomes := outcomes || case
            when room is null then 'gone'
            when objection is not null then objection
            when room < 0 then 'full'
            else 'created'
        end;
        job_ids := job_ids || root_id(id_prefix, first_family + cardinality(outcomes));
        any_has_key := any_has_key or request.idempotency_key is not null;
    end loop;

    if (any_has_key or any_has_dedupe) and patience is not null then
        perform set_config('lock_timeout', patience, true);
    end if;
    if any_has_key then
        select keyed.job_ids, keyed.outcomes into job_ids, outcomes
        from use_idempotency_keys(workspace, requests, job_ids, outcomes) keyed;
    end if;
    if any_has_dedupe then
        select keyed.job_ids, keyed.outcomes, keyed.changes into job_ids, outcomes, changes
        from use_dedupe_keys(workspace, requests, at, job_ids, outcomes) keyed;
    end if;
end $$;

create function objection_to(workspace uuid, request requested_job) returns text
language plpgsql as $$
declare
    dependency_ids uuid[] := dependencies_in(request.options);
begin
    if (request.requires_release or needs_approval(request)) and has_two_gates(request) then
        return 'two_gates';
    elsif dependency_ids is null then
        return null;
    elsif missing_dependency(workspace, dependency_ids) is not null then
        return 'unknown_dependency';
    end if;
    -- Its worker would be given what is held. Only a retry of a sibling is under that hold itself.
    perform from jobs
    where workspace_id = workspace and id = any (dependency_ids)
        and not request.options ? 'holdParent' and is_held_from_above(workspace, hold_parent_id);
    return case when found then 'held_dependency' end;
end $$;

create function pending_limit(workspace uuid) returns bigint
language plpgsql stable as $$
begin
    return coalesce(
        (select max_pending_jobs from workspaces where id = workspace), (select max_pending_jobs from settings));
end $$;

-- How many more jobs a workspace may have pending. Null once it is deleted.
create function pending_room(workspace uuid, wanted bigint) returns bigint
language plpgsql as $$
declare
    room bigint;
begin
    perform pin_workspace(workspace);
    select coalesce(max_pending_jobs, (select max_pending_jobs from settings))
        - (select coalesce(sum(jobs), 0) from open_counts where workspace_id = workspace)
    into room
    from workspaces
    where id = workspace and deleted_at is null;

    -- Open jobs include the running ones, which are slow to count. So they are counted only when it matters.
    if room < wanted then
        room := room + count_running(workspace);
    end if;
    return room;
end $$;

-- A request's `fingerprint` is one or two hashes of 32 bytes: see `Fingerprint` in the Rust source.
create function rounded_part(fingerprint bytea) returns bytea
language sql immutable
return substr(fingerprint, 1, 32);

create function exact_part(fingerprint bytea) returns bytea
language sql immutable
return nullif(substr(fingerprint, 33), '');

-- A key from SQL, a retry or version 0.1.0 has no exact part, and then the rounded one decides.
create function is_same_request(used idempotency_keys, fingerprint bytea) returns boolean
language sql immutable
return (used).fingerprint = rounded_part(fingerprint)
    and ((used).exact_fingerprint = exact_part(fingerprint)) is not false;

-- Stores the keys that are new. A request whose key was used before gets that job's id, and another outcome.
create function use_idempotency_keys(
    workspace uuid, requests requested_job[], inout job_ids uuid[], inout outcomes text[])
language plpgsql as $$
begin
    -- In key order, so that two calls with the same keys cannot wait for each other.
    insert into idempotency_keys (workspace_id, key, job_id, fingerprint, exact_fingerprint)
    select workspace, idempotency_key, job_ids[ordinality], rounded_part(fingerprint), exact_part(fingerprint)
    from unnest(requests) with ordinality
    where idempotency_key is not null and outcomes[ordinality] = 'created'
    order by idempotency_key, ordinality
    on conflict do nothing;

    select
        array_agg(coalesce(used.job_id, job_ids[ordinality]) order by ordinality),
        array_agg(case
            when used.job_id is null or used.job_id = job_ids[ordinality] then outcomes[ordinality]
            when used.is_same then 'replayed'
            else 'mismatch'
        end order by ordinality)
    into job_ids, outcomes
    from unnest(requests) with ordinality request
    left join lateral (
        select job_id, is_same_request(known, request.fingerprint) as is_same from idempotency_keys known
        where (workspace_id, key) = (workspace, request.idempotency_key)
        limit 1
    ) used on true;
end $$;
