-- Sending what is in the webhook outbox, and recording what came of it.
--
-- A new delivery `is_ready`. From when it is taken until its `next_attempt_at`, it is not. The search for something to
-- send sees only those that are, so the others cost it nothing.

-- Retries and the overlap of secrets go by this clock. Tests replace it, to let days pass.
create function outbox_clock() returns timestamptz
language sql stable
return statement_timestamp();

-- The oldest ready deliveries of each endpoint that is not `excepted`. `place` counts within an endpoint, from 1.
create function find_ready_deliveries(excepted uuid[], most_each int)
returns table (workspace_id uuid, id uuid, webhook_id uuid, place bigint)
language plpgsql stable set search_path = jobdock, pg_temp as $$
#variable_conflict use_column
begin
    return query
    -- Hops along the index from one endpoint to the next, however many deliveries wait for each.
    with recursive endpoint(id) as (
        (select webhook_id from deliveries where is_ready and next_attempt_at is not null order by webhook_id limit 1)
        union all
        select (
            select webhook_id from deliveries
            where is_ready and next_attempt_at is not null and webhook_id > endpoint.id
            order by webhook_id
            limit 1)
        from endpoint
        where endpoint.id is not null
    )
    select oldest.workspace_id, oldest.id, endpoint.id,
        row_number() over (partition by endpoint.id order by oldest.next_attempt_at)
    from endpoint
    cross join lateral (
        select workspace_id, id, next_attempt_at from deliveries
        where is_ready and webhook_id = endpoint.id and next_attempt_at <= outbox_clock()
        order by next_attempt_at
        limit most_each
    ) oldest
    where endpoint.id not in (select unnest(excepted));
end $$;

-- Puts off those that are still ready for the length of an attempt. If the sender dies they simply come due again.
-- Each comes with its endpoint as it is now. `DueDelivery` in store/outbox.rs explains the columns.
create function take_deliveries(workspace uuid, delivery_ids uuid[], patience interval)
returns table (
    id uuid, workspace_id uuid, webhook_id uuid, event text, job_id uuid, spec_id uuid, created_at timestamptz,
    failures int, claims int, traceparent text,
    url text, sealed_secrets bytea[], sealed_headers bytea, is_shared boolean, is_kept boolean)
language plpgsql set search_path = jobdock, pg_temp as $$
#variable_conflict use_column
declare
    delivery uuid;
begin
    foreach delivery in array delivery_ids loop
        continue when not exists (select from try_lock_delivery(workspace, delivery) where is_ready);
        return query
        with taken as (
            update deliveries set is_ready = false, claims = claims + 1, next_attempt_at = outbox_clock() + patience
            where workspace_id = workspace and id = delivery
            returning id, workspace_id, webhook_id, event, job_id, spec_id, created_at, failures, claims
        )
        select taken.*,
            (select traceparent from jobs where workspace_id = workspace and id = taken.job_id),
            case when enabled then url end,
            array_remove(sealed_secret || array(select sealed from overlapping_secrets(webhook)), null),
            sealed_headers,
            webhook.workspace_id is null,
            disabled_reason is not null
        from taken
        left join webhooks webhook on serves(owner_id, workspace) and webhook.id === taken.webhook_id;
    end loop;
end $$;

-- No row if it is locked or gone. Given several ids at once, the planner may walk all the workspace's deliveries.
create function try_lock_delivery(workspace uuid, delivery uuid)
returns table (is_ready boolean, next_attempt_at timestamptz)
language plpgsql as $$
begin
    return query
    select locked.is_ready, locked.next_attempt_at from deliveries locked
    where workspace_id = workspace and id = delivery
    for no key update skip locked;
end $$;

-- Up to `most` deliveries whose next attempt has come due, by workspace.
create function find_due_deliveries(most int) returns table (workspace uuid, delivery_ids uuid[])
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select workspace_id, array_agg(id)
    from (
        select workspace_id, id from deliveries
        where not is_ready and next_attempt_at <= outbox_clock()
        order by next_attempt_at
        limit most
    ) due
    group by workspace_id;
end $$;

-- Makes ready those that are still due. Answers null if there were none.
create function wake_deliveries(workspace uuid, delivery_ids uuid[]) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    delivery uuid;
    changes change[];
begin
    foreach delivery in array delivery_ids loop
        if exists (select from try_lock_delivery(workspace, delivery) where next_attempt_at <= outbox_clock()) then
            update deliveries set is_ready = true where workspace_id = workspace and id = delivery;
            changes := array[signal(workspace, 'deliveries')];
        end if;
    end loop;
    return changes;
end $$;

-- `retry_in` is null when no attempt follows. It records nothing while the delivery's job is locked, so that one locked
-- batch cannot tie up many connections.
create function try_record_attempt(
    workspace uuid, delivery uuid, claim int, delivered boolean, retry_in interval, attempt jsonb,
    out is_recorded boolean, out changes change[])
language plpgsql set search_path = jobdock, pg_temp set lock_timeout = '10s' as $$
declare
    attempts_kept constant int := 50;
    of_job uuid := (select job_id from deliveries where workspace_id = workspace and id = delivery);
begin
    perform from jobs where workspace_id = workspace and id = of_job for no key update skip locked;
    is_recorded := found or not exists (select from jobs where workspace_id = workspace and id = of_job);
    if not is_recorded then
        return;
    end if;
    update deliveries set
        status = case when delivered then 'delivered' when retry_in is null then 'failed' else 'retrying' end,
        is_ready = false,
        next_attempt_at = case when not delivered then outbox_clock() + retry_in end,
        failures = failures + (not delivered)::int,
        attempts = case when jsonb_array_length(attempts) < attempts_kept then attempts else attempts - 0 end || attempt
    where workspace_id = workspace and id = delivery and claims = claim;
    changes := sum_up_deliveries(workspace, of_job);
end $$;

-- For a delivery whose endpoint Jobdock has disabled. It is looked at again when the endpoint changes, and each day.
-- False if it has waited for its workspace's retention, and is to be given up.
create function park_delivery(workspace uuid, delivery uuid, claim int) returns boolean
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    parked deliveries := (select deliveries from deliveries where workspace_id = workspace and id = delivery);
begin
    if parked.created_at < (select cutoff from retention_cutoffs where workspace_id = workspace) then
        return false;
    end if;
    -- Whoever enables the endpoint waits for this lock, and so finds the delivery parked.
    perform from webhooks
    where serves(owner_id, workspace) and id = parked.webhook_id and disabled_reason is not null
    for share;
    update deliveries set
        is_ready = false,
        next_attempt_at = outbox_clock() + case when found then interval '1 day' else '0' end
    where workspace_id = workspace and id = delivery and claims = claim;
    return true;
end $$;

-- Makes the endpoint's deliveries ready, apart from the attempts that may be under way. It names no workspace, since an
-- endpoint may serve them all.
create function hurry_deliveries(webhook uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update deliveries set is_ready = true, next_attempt_at = outbox_clock()
    where not is_ready and webhook_id = webhook and next_attempt_at > outbox_clock()
        and (status = 'retrying' or next_attempt_at > outbox_clock() + interval '1 minute');
end $$;

create function replay_delivery(workspace uuid, delivery uuid) returns change[]
language plpgsql set search_path = jobdock, pg_temp set lock_timeout = '10s' as $$
declare
    of_job uuid := (select job_id from deliveries where workspace_id = workspace and id = delivery);
begin
    perform from jobs where workspace_id = workspace and id = of_job for no key update;
    update deliveries
    set status = 'pending', is_ready = true, failures = 0, claims = claims + 1, next_attempt_at = clock_timestamp()
    where workspace_id = workspace and id = delivery;
    return sum_up_deliveries(workspace, of_job) || signal(workspace, 'deliveries');
end $$;

-- Gives a job the status of the delivery that is doing worst. The caller has locked the job.
create function sum_up_deliveries(workspace uuid, of_job uuid) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    update jobs set webhook_status = worst.status, version = version + 1, updated_at = clock_timestamp()
    from (
        select status from deliveries
        where workspace_id = workspace and job_id = of_job and event <> 'approval.requested'
        order by array_position(array['failed', 'retrying', 'pending', 'delivered'], status)
        limit 1
    ) worst
    where workspace_id = workspace and id = of_job and webhook_status <> worst.status
    returning array[changed_job(workspace, id)] into changes;
    return changes;
end $$;

-- The old secrets that still sign, newest first.
create function overlapping_secrets(webhook webhooks) returns table (sealed bytea, expires_at timestamptz)
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select * from unnest(webhook.old_sealed_secrets, webhook.old_secrets_expire_at) old(sealed, ends_at)
    where ends_at > outbox_clock();
end $$;

-- Each old secret keeps the overlap that it was promised, unless this one is shorter. So 0 ends them all.
create function rotate_secret(owner uuid, webhook_id uuid, secret bytea, overlap interval)
returns setof webhooks
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    most_kept constant int := 8;
    ends_at timestamptz := outbox_clock() + overlap;
begin
    return query
    update webhooks webhook set
        sealed_secret = secret,
        old_sealed_secrets = sealed_secret || array(select sealed from overlapping_secrets(webhook) limit most_kept),
        old_secrets_expire_at = ends_at || array(
            select least(expires_at, ends_at) from overlapping_secrets(webhook) limit most_kept)
    where (owner_id, id) = (owner, webhook_id)
    returning *;
end $$;
