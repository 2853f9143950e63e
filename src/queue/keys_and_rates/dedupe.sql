-- A request with a dedupe key makes no job while a twin of it is there: an earlier job with that key, the same gate and
-- the same `after`. With debouncing, the twin also takes over the request's input, and starts later.

-- No two of the requests may have the same key, since the first one's job is not stored yet.
create function use_dedupe_keys(
    workspace uuid, requests requested_job[], at timestamptz,
    inout job_ids uuid[], inout outcomes text[], out changes change[])
language plpgsql as $$
declare
    request requested_job;
    twin record;
begin
    for place in 1 .. cardinality(requests) loop
        request := requests[place];
        continue when request.options -> 'dedupe' is null or outcomes[place] not in ('created', 'full');
        twin := find_twin(request, new_id => case when outcomes[place] = 'created' then job_ids[place] end,
            now => date_trunc('milliseconds', at));
        continue when twin.id is null;

        if request.idempotency_key is not null then
            insert into idempotency_keys (workspace_id, key, job_id, fingerprint, exact_fingerprint)
            values (request.workspace_id, request.idempotency_key, twin.id,
                rounded_part(request.fingerprint), exact_part(request.fingerprint))
            on conflict (workspace_id, key) do update set job_id = excluded.job_id
            where idempotency_keys.job_id = job_ids[place];
        end if;
        job_ids[place] := twin.id;
        outcomes[place] := 'deduplicated';
        changes := changes || twin.changes;
    end loop;
end $$;

-- Answers the twin. If there is none, the key passes to `new_id`, if that is given. Finding a twin takes no lock on the
-- key, so a transaction that stays open afterwards holds nobody up.
create function find_twin(
    request requested_job, new_id uuid, now timestamptz, out id uuid, out changes change[])
language plpgsql as $$
#variable_conflict use_column
declare
    dedupe jsonb := request.options -> 'dedupe';
    own_key dedupe_keys := dedupe_key_of(request, now);
    known dedupe_keys;
    open_ids uuid[];
    twin jobs;
begin
    -- Goes round again if another submit has taken the key meanwhile, or the twin has started.
    loop
        select * into known from dedupe_keys
        where (workspace_id, type, key, variant) = (own_key.workspace_id, own_key.type, own_key.key, own_key.variant);
        select * into twin from jobs
        where workspace_id = request.workspace_id and id = any (known.job_ids) and is_open(status)
            and (started_at is null or dedupe ->> 'until' = 'ended')
        order by id desc
        limit 1;

        if twin.id is not null and dedupe ? 'debounceSeconds' then
            perform lock_families(request.workspace_id, array[twin.id]);
            continue when not (
                select is_open(status) and started_at is null from jobs
                where workspace_id = request.workspace_id and id = twin.id);
            changes := debounce(twin, request, known.latest_start);
        end if;
        exit when twin.id is not null or new_id is null;

        if known.job_ids is null then
            own_key.job_ids := array[new_id];
            insert into dedupe_keys select (own_key).* on conflict do nothing;
        else
            open_ids := array(
                select id from jobs
                where workspace_id = request.workspace_id and id = any (known.job_ids) and is_open(status));
            update dedupe_keys set job_ids = new_id || open_ids, latest_start = own_key.latest_start
            where (workspace_id, type, key, variant) = (known.workspace_id, known.type, known.key, known.variant)
                and job_ids = known.job_ids;
        end if;
        exit when found;
    end loop;
    id := twin.id;
end $$;

-- A batch's input names its items' type, and its `item_gates` say what they ask for.
create function dedupe_key_of(request requested_job, now timestamptz) returns dedupe_keys
language plpgsql stable as $$
declare
    key dedupe_keys;
    gate text := case
        when request.type = 'batch' then (
            select concat_ws(' ', name, requires_release, requires_approval, request.options -> 'itemGates')
            from job_types where name = request.input::json ->> 'type')
        else (
            select concat_ws(' ', request.requires_release or requires_release or manual,
                needs_approval(request) or requires_approval)
            from job_types where name = request.type)
    end;
    dependency_ids uuid[] := array(select distinct unnest(dependencies_in(request.options)) order by 1);
begin
    key.workspace_id := request.workspace_id;
    key.type := request.type;
    key.key := request.options #>> '{dedupe, key}';
    key.variant := sha256(convert_to(concat_ws(' ', gate, dependency_ids), 'UTF8'));
    key.latest_start := now + longest_debounce(request.options);
    return key;
end $$;

create function longest_debounce(options jsonb) returns interval
language sql immutable
return make_interval(secs => (options #>> '{dedupe, maxWaitSeconds}')::float8);

-- Of a new job. Null unless it is debounced.
create function debounced_start(options jsonb, now timestamptz) returns timestamptz
language plpgsql stable strict as $$
begin
    return now + least(
        make_interval(secs => (options #>> '{dedupe, debounceSeconds}')::float8), longest_debounce(options));
end $$;

-- Gives a twin that has not started, and is locked, the request's input, files and metadata.
create function debounce(twin jobs, request requested_job, latest_start timestamptz) returns change[]
language plpgsql as $$
declare
    now timestamptz := clock_to_the_millisecond();
    changes change[];
begin
    -- Its own input may be waiting for its check, which the new input has passed.
    if is_unchecked(twin) then
        changes := pass_checked_jobs(twin.workspace_id, array[twin.id], array[request]);
    end if;
    update jobs set
        version = version + 1,
        updated_at = now,
        input = request.input::json,
        input_file_ids = request.input_file_ids,
        size = request.size,
        metadata = request.metadata::json,
        spec_id = request.spec_id,
        spec_revision = request.spec_revision,
        -- A twin that was not debounced itself may have a deadline, which must not be passed for it.
        run_at = case when start_by is not null then run_at else greatest(run_at, least(
            debounced_start(request.options, now), latest_start, created_at + longest_debounce(request.options))) end
    where workspace_id = twin.workspace_id and id = twin.id;
    if request.created_by <> twin.created_by then
        perform append_log(
            twin.workspace_id,
            array[log_line(twin.id, 'log', request.created_by, 'Replaced the input, by debouncing.')]);
    end if;
    update jobs
    set metadata = request.metadata::json, spec_id = request.spec_id, version = version + 1, updated_at = now
    where workspace_id = twin.workspace_id and id = twin.release_id;

    delete from file_uses where job_id = twin.id and workspace_id = twin.workspace_id;
    perform keep_input_files(twin.workspace_id, array[twin.id]);
    return changes || changed_jobs(twin.workspace_id, array_remove(array[twin.id, twin.release_id], null))
        || move_on(twin.workspace_id, array[twin.id]);
end $$;

-- Call this before the jobs are deleted. A key goes with the last of its jobs.
create function forget_dedupe_keys(workspace uuid, deleted_ids uuid[]) returns void
language plpgsql as $$
declare
    job record;
begin
    for job in
        select distinct workspace_id, type, dedupe_key from jobs
        where workspace_id = workspace and id = any (deleted_ids) and dedupe_key is not null
    loop
        delete from dedupe_keys where belongs_to(workspace_id, workspace) and ctid = any (array(
            select ctid from dedupe_keys known
            where (workspace_id, type, key) = (job.workspace_id, job.type, job.dedupe_key) and not exists (
                select from jobs
                where workspace_id = workspace and id = any (known.job_ids) and id <> all (deleted_ids))
            for update skip locked));
    end loop;
end $$;
