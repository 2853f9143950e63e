-- Making jobs.

-- Stores either the items of a `batch`, or jobs with the `root_ids` given, where a null leaves one out.
-- Input that is not `checked` waits until the service has held it against its type's schema.
create or replace function insert_jobs(new_jobs new_job[], root_ids uuid[], batch uuid, now timestamptz, checked boolean)
returns change[]
language plpgsql as $$
declare
    batch_stem text := id_stem(batch);
    made record;
    changes change[];
begin
    for made in
        with stored as (
            insert into jobs (
                id, workspace_id, type, created_by, created_at, updated_at, ref, metadata, input, input_file_ids, size,
                priority, max_attempts, run_at, start_by, parent_id, item_index, spec_id, spec_revision, retry_of,
                release_id, release_status)
            select coalesce(root_ids[ordinality], member_id(batch_stem, member)), workspace_id, job.type, created_by, now, now,
                ref, metadata::json, input::json, input_file_ids, size, priority, max_attempts, run_at, start_by, batch,
                item_index, spec_id, spec_revision, retry_of,
                case when held then member_id(id_stem(root), member + 1) end, case when held then 'pending' end
            from unnest(new_jobs) with ordinality job join job_types type on type.name = job.type,
            lateral (select
                coalesce(batch, root_ids[ordinality]) as root,
                case when batch is null then 0 else item_member(ordinality - 1) end as member,
                case when batch is not null then ordinality - 1 end as item_index,
                job.requires_release or type.requires_release or type.manual as held) place
            where root is not null
            returning workspace_id, id, type, priority, run_at, start_by,
                case when not checked then 'check' when run_at > now then 'time' else 'worker' end as awaits,
                input_file_ids is not null as has_files, release_id is not null as held
        ), queued as (
            insert into pending_jobs (workspace_id, job_id, type, priority, awaits, run_at, start_by)
            select workspace_id, id, type, priority, awaits, run_at, start_by from stored
        )
        select workspace_id, type, awaits, has_files, held, array_agg(id) as ids from stored group by 1, 2, 3, 4, 5
    loop
        changes := changes || array[jobs_changed(made.workspace_id, made.ids), wake_for(made.workspace_id, made.type, made.awaits)];
        -- An unchecked job is counted later: one long transaction in SQL would pile up versions of the row.
        if checked then
            insert into open_counts as open values (made.workspace_id, pg_backend_pid(), cardinality(made.ids))
            on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs;
        end if;
        if made.has_files then
            perform keep_input_files(made.ids);
        end if;
        if made.held then
            changes := changes || insert_release_jobs(made.ids);
            if checked and (select manual from job_types where name = made.type) then
                changes := changes || end_jobs(array(select success(id) from unnest(made.ids) id));
            end if;
        end if;
    end loop;
    return changes;
end $$;

-- Who should hear that a job now awaits this.
create or replace function wake_for(workspace_id uuid, type text, awaits text) returns change
language sql immutable
return signal(workspace_id, case awaits when 'worker' then 'work:' || type when 'check' then 'checks' else 'schedule' end);

create or replace function keep_input_files(job_ids uuid[]) returns void
language plpgsql as $$
begin
    insert into file_uses (job_id, file_id, workspace_id)
    select id, unnest(input_file_ids), workspace_id from jobs where id = any (job_ids)
    on conflict do nothing;
end $$;

create or replace function insert_release_jobs(source_ids uuid[]) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with stored as (
        insert into jobs (id, workspace_id, kind, type, created_by, created_at, updated_at, ref, metadata, spec_id, source_id, release_status)
        select release_id, workspace_id, 'release', type || '_release', created_by, created_at, created_at, ref, metadata, spec_id, id, 'pending'
        from jobs where id = any (source_ids)
        returning workspace_id, id, type
    ), queued as (
        insert into pending_jobs (workspace_id, job_id, type, awaits) select workspace_id, id, type, 'source' from stored
    )
    select array_agg(job_changed(workspace_id, id)) into changes from stored;
    return changes;
end $$;

-- How many more jobs a workspace may have pending. Null once it is deleted.
create or replace function pending_room(workspace uuid, wanted bigint) returns bigint
language plpgsql as $$
declare
    room bigint;
begin
    -- The lock keeps the workspace's row until what is inserted now has been removed with it.
    select coalesce(max_pending_jobs, (select max_pending_jobs from settings))
        - (select coalesce(sum(jobs), 0) from open_counts where workspace_id = workspace)
    into room from workspaces where id = workspace and deleted_at is null for key share;
    if room < wanted then
        room := room + (select count(*) from running_jobs where workspace_id = workspace and type <> 'batch');
    end if;
    return room;
end $$;

-- Decides each request: created, replayed, mismatch, full or gone. Each stands for `weight` jobs.
create or replace function admit(at timestamptz, requests new_job[], weight int, out job_ids uuid[], out outcomes text[])
language plpgsql as $$
declare
    prefix text := id_time(at);
    family bigint := random_family();
    request new_job;
    workspaces uuid[];
    rooms bigint[];
    place int;
    keyed boolean;
begin
    foreach request in array requests loop
        place := array_position(workspaces, request.workspace_id);
        if place is null then
            workspaces := workspaces || request.workspace_id;
            place := cardinality(workspaces);
            rooms[place] := pending_room(request.workspace_id, weight * cardinality(requests));
        end if;
        rooms[place] := rooms[place] - weight;
        outcomes := outcomes || case when rooms[place] >= 0 then 'created' when rooms[place] < 0 then 'full' else 'gone' end;
        job_ids := job_ids || root_id(prefix, family + cardinality(outcomes));
        keyed := keyed or request.idempotency_key is not null;
    end loop;
    if keyed is not true then
        return;
    end if;

    -- In key order, so that two calls with the same keys cannot wait for each other.
    insert into idempotency_keys (workspace_id, key, job_id, fingerprint)
    select workspace_id, idempotency_key, job_ids[ordinality], fingerprint
    from unnest(requests) with ordinality
    where idempotency_key is not null and outcomes[ordinality] = 'created'
    order by workspace_id, idempotency_key, ordinality
    on conflict do nothing;

    select array_agg(coalesce(used.job_id, job_ids[ordinality]) order by ordinality),
        array_agg(case
            when used.job_id is null or used.job_id = job_ids[ordinality] then outcomes[ordinality]
            when used.fingerprint = asked.fingerprint then 'replayed'
            else 'mismatch'
        end order by ordinality)
    into job_ids, outcomes
    from unnest(requests) with ordinality asked
    left join idempotency_keys used on (used.workspace_id, used.key) = (asked.workspace_id, asked.idempotency_key);
end $$;

-- Unrelated requests share this statement, so a refusal is an outcome, never an error.
-- Answers a row for each request, in order. The first row carries the changes. For a new job that is pending, the
-- columns from `created_at` on say what was decided here, which spares reading it all back.
create or replace function submit_jobs(requests new_job[], checked boolean default true)
returns table (
    outcome text, changes change[], id uuid, is_pending boolean, created_at timestamptz, run_at timestamptz, start_by timestamptz,
    max_attempts int, release_id uuid, webhook_expected boolean)
language plpgsql as $$
#variable_conflict use_column
declare
    at timestamptz := clock_timestamp();
    admitted record := admit(at, requests, 1);
    all_created boolean := 'created' = all (admitted.outcomes);
    new_ids uuid[] := admitted.job_ids;
    made change[];
begin
    if not all_created then
        new_ids := array(select case when verdict = 'created' then id end from unnest(admitted.outcomes, new_ids) request(verdict, id));
    end if;
    made := insert_jobs(requests, new_ids, null, date_trunc('milliseconds', at), checked);
    if all_created then
        -- The usual case needs no join, as the new jobs lie side by side.
        return query
        select 'created', case when id = new_ids[1] then made end, id, status = 'pending',
            created_at, run_at, start_by, max_attempts, release_id, webhook_expected
        from job_rows
        where id between new_ids[1] and new_ids[cardinality(new_ids)] and kind = 'work' order by id;
    else
        return query
        select admitted.outcomes[n], case when n = 1 then made end, job_id, admitted.outcomes[n] = 'created' and status = 'pending',
            created_at, run_at, start_by, max_attempts, release_id, webhook_expected
        from unnest(admitted.job_ids) with ordinality request(job_id, n) left join job_rows job on job.id === request.job_id
        order by n;
    end if;
end $$;

create or replace view submissions as
select null::text as outcome, null::change[] as changes, * from job_rows where false;
comment on view submissions is 'Internal: only the type of the row that a batch or a retry answers.';

create or replace function submit_batch(batch new_job, items new_job[], checked boolean default true)
returns setof submissions
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    now timestamptz := date_trunc('milliseconds', at);
    admitted record := admit(at, array[batch], cardinality(items));
    batch_id uuid := admitted.job_ids[1];
    made change[];
begin
    if admitted.outcomes[1] = 'created' then
        insert into jobs (
            id, workspace_id, kind, type, created_by, created_at, updated_at, ref, metadata, input, size, priority,
            run_at, retry_of, on_error, total_items, processed_items, success_items, failed_items)
        values (
            batch_id, batch.workspace_id, 'batch', 'batch', batch.created_by, now, now, batch.ref, batch.metadata::json,
            batch.input::json, batch.size, batch.priority, batch.run_at, batch.retry_of, batch.input::json ->> 'onError',
            cardinality(items), 0, 0, 0);
        insert into pending_jobs (workspace_id, job_id, type, awaits) values (batch.workspace_id, batch_id, 'batch', 'items');
        made := job_changed(batch.workspace_id, batch_id) || insert_jobs(items, null, batch_id, now, checked);
    end if;
    return query select admitted.outcomes[1], made, job.* from (select) answer left join job_rows job on job.id = batch_id;
end $$;
