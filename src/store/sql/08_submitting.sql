-- Making jobs. The nth job of a call gets id 2n, and its release job id 2n + 1.

create or replace function insert_jobs(prefix text, now timestamptz, new_jobs new_job[], batch uuid default null, skipped bigint[] default null)
returns change[]
language plpgsql as $$
declare
    changes change[];
    with_releases uuid[];
    with_files uuid[];
    manual ending[];
begin
    with types as materialized (
        select name, max_attempts, requires_release, job_types.manual from job_types
        where name = any (array(select distinct type from unnest(new_jobs)))
    ), new as materialized (
        select nth_id(prefix, 2 * job.ordinality) as id, job.*, type.max_attempts, type.manual,
            case when job.requires_release or type.requires_release or type.manual
                then nth_id(prefix, 2 * job.ordinality + 1) end as release_id,
            case when not job.input_checked then 'check' when job.run_at > now then 'time' else 'worker' end as awaits
        from unnest(new_jobs) with ordinality job join types type on type.name = job.type
        where skipped is null or job.ordinality <> all (skipped)
    ), stored as (
        insert into jobs (
            id, workspace_id, type, created_by, created_at, updated_at, ref, metadata, input, input_file_ids, size,
            priority, max_attempts, run_at, start_by, parent_id, item_index, spec_id, spec_revision, retry_of,
            release_id, release_status)
        select id, workspace_id, type, created_by, now, now, ref, metadata::json, input::json, input_file_ids, size,
            priority, max_attempts, run_at, start_by, batch, case when batch is not null then ordinality - 1 end,
            spec_id, spec_revision, retry_of, release_id, case when release_id is not null then 'pending' end
        from new
    ), queued as (
        insert into pending_jobs (workspace_id, job_id, type, priority, awaits, run_at, start_by)
        select workspace_id, id, type, priority, awaits, run_at, start_by from new
    ), kinds as (
        select workspace_id, type, awaits, count(*) as jobs from new group by workspace_id, type, awaits
    ), counted as (
        -- A job from SQL is counted once it is checked: one long transaction would pile up versions of the row.
        insert into open_counts as open
        select workspace_id, pg_backend_pid(), sum(jobs) from kinds where awaits <> 'check' group by workspace_id
        on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs
    )
    select array_agg(job_changed(workspace_id, id)) || array(select wake_for(workspace_id, type, awaits) from kinds),
        array_agg(id) filter (where release_id is not null),
        array_agg(id) filter (where input_file_ids is not null),
        array_agg(success(id)) filter (where new.manual and awaits <> 'check')
    into changes, with_releases, with_files, manual
    from new;

    if with_files is not null then
        perform keep_input_files(with_files);
    end if;
    if with_releases is not null then
        changes := changes || insert_release_jobs(with_releases);
    end if;
    if manual is not null then
        changes := changes || end_jobs(manual);
    end if;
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
create or replace function admit(prefix text, requests new_job[], weight int, out job_ids uuid[], out outcomes text[])
language plpgsql as $$
declare
    keyed boolean;
begin
    with request as (
        select ordinality, workspace_id, idempotency_key,
            weight * row_number() over (partition by workspace_id order by ordinality) as needs
        from unnest(requests) with ordinality
    ), workspace as materialized (
        select workspace_id, pending_room(workspace_id, max(needs)) as room from request group by workspace_id
    )
    select array_agg(nth_id(prefix, 2 * ordinality) order by ordinality),
        array_agg(case when needs <= room then 'created' when room is null then 'gone' else 'full' end order by ordinality),
        bool_or(idempotency_key is not null)
    into job_ids, outcomes, keyed
    from request join workspace using (workspace_id);
    if not keyed then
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
            when used.fingerprint = request.fingerprint then 'replayed'
            else 'mismatch'
        end order by ordinality)
    into job_ids, outcomes
    from unnest(requests) with ordinality request
    left join idempotency_keys used on (used.workspace_id, used.key) = (request.workspace_id, request.idempotency_key);
end $$;

-- Unrelated requests share this statement, so a refusal is an outcome, never an error.
-- Answers a row for each request, in order. The first row carries the changes.
create or replace function submit_jobs(requests new_job[])
returns table (outcome text, changes change[], job job_rows)
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    prefix text := id_prefix(at);
    admitted record := admit(prefix, requests, 1);
    made change[];
begin
    made := insert_jobs(prefix, date_trunc('milliseconds', at), requests, null,
        array(select n from unnest(admitted.outcomes) with ordinality request(verdict, n) where verdict <> 'created'));
    return query
    select request.verdict, case when request.n = 1 then made end, stored
    from unnest(admitted.outcomes, admitted.job_ids) with ordinality request(verdict, job_id, n)
    left join job_rows stored on stored.id = request.job_id
    order by request.n;
end $$;

create or replace function submit_batch(batch new_job, items new_job[])
returns table (outcome text, changes change[], job job_rows)
language plpgsql as $$
declare
    at timestamptz := clock_timestamp();
    now timestamptz := date_trunc('milliseconds', at);
    admitted record := admit(id_prefix(at), array[batch], cardinality(items));
    batch_id uuid := admitted.job_ids[1];
    -- A microsecond on, so that the items sort after their batch.
    items_at timestamptz := at + interval '1 microsecond';
begin
    outcome := admitted.outcomes[1];
    if outcome = 'created' then
        insert into jobs (
            id, workspace_id, kind, type, created_by, created_at, updated_at, ref, metadata, input, size, priority,
            run_at, retry_of, on_error, total_items, processed_items, success_items, failed_items)
        values (
            batch_id, batch.workspace_id, 'batch', 'batch', batch.created_by, now, now, batch.ref, batch.metadata::json,
            batch.input::json, batch.size, batch.priority, batch.run_at, batch.retry_of, batch.input::json ->> 'onError',
            cardinality(items), 0, 0, 0);
        insert into pending_jobs (workspace_id, job_id, type, awaits) values (batch.workspace_id, batch_id, 'batch', 'items');
        changes := job_changed(batch.workspace_id, batch_id)
            || insert_jobs(id_prefix(items_at), date_trunc('milliseconds', items_at), items, batch_id);
    end if;
    select * into job from job_rows where id = batch_id;
    return next;
end $$;

-- An equal share of each workspace's jobs whose input is still to be checked.
create or replace function unchecked_jobs(most int) returns uuid[]
language plpgsql stable as $$
begin
    return array(
        with recursive waiting(id) as (
            (select workspace_id from pending_jobs where awaits = 'check' order by workspace_id limit 1)
            union all
            select (select workspace_id from pending_jobs where awaits = 'check' and workspace_id > waiting.id order by workspace_id limit 1)
            from waiting where waiting.id is not null
        )
        select share.job_id from waiting, lateral (
            select job_id from pending_jobs where awaits = 'check' and workspace_id = waiting.id
            order by job_id limit most / greatest((select count(id) from waiting), 1) + 1) share
        limit 2 * most);
end $$;

-- Lets through jobs whose input the service has now checked, and fails those it refused.
create or replace function settle_checks(passed_ids uuid[], passed new_job[], refused_ids uuid[], reasons text[])
returns change[]
language plpgsql as $$
declare
    changes change[];
    manual ending[];
begin
    perform lock_families(passed_ids || refused_ids);
    with checked as (
        select passed_ids[ordinality] as id, * from unnest(passed) with ordinality
    ), queued as (
        update pending_jobs pending
        set awaits = case when pending.run_at > clock_timestamp() then 'time' else 'worker' end
        from checked
        where pending.workspace_id === checked.workspace_id and (pending.type, pending.job_id) = (checked.type, checked.id)
            and pending.awaits = 'check'
        returning pending.awaits, checked.*
    ), completed as (
        update jobs set spec_id = queued.spec_id, spec_revision = queued.spec_revision,
            input_file_ids = queued.input_file_ids, size = queued.size
        from queued where jobs.id === queued.id
    ), counted as (
        insert into open_counts as open
        select workspace_id, pg_backend_pid(), count(*) from queued group by workspace_id
        on conflict (workspace_id, writer) do update set jobs = open.jobs + excluded.jobs
    )
    select array_agg(distinct wake_for(workspace_id, type, awaits)),
        array_agg(success(id)) filter (where type = any (array(select name from job_types where job_types.manual)))
    into changes, manual from queued;
    perform keep_input_files(passed_ids);
    return changes || end_jobs(manual || array(
        select failure(job.id, 'failed', 'invalid_input', reason)
        from unnest(refused_ids, reasons) refused(id, reason)
        join job_rows job on job.id === refused.id and job.awaits = 'check'));
end $$;
