-- The webhook outbox.

-- Writes the deliveries for jobs that have just ended, in the same transaction.
create or replace function emit_job_events(job_ids uuid[]) returns change[]
language plpgsql as $$
declare
    -- A webhook carries no result above this size, so the snapshot need not.
    largest_result constant int := 16384;
    changes change[];
begin
    with wanted as materialized (
        select job.id as job_id, subscription.webhook_id, event
        from jobs job
        cross join event_of(job.kind, job.status, job.release_status, job.parent_id) event
        join subscriptions subscription on subscription.workspace_id === job.workspace_id and wants(events, event)
        where job.id = any (job_ids)
    ), marked as (
        update jobs set webhook_status = 'pending' where id = any (array(select job_id from wanted))
    ), written as (
        insert into deliveries (id, workspace_id, webhook_id, event, job_id, subject, next_attempt_at, created_at)
        select new_id(), job.workspace_id, wanted.webhook_id, wanted.event, job.id,
            to_json(json_populate_record(job, case when octet_length(job.result::text) > largest_result
                then '{"webhook_status": "pending", "input": null, "result": null}'
                else '{"webhook_status": "pending", "input": null}' end::json)),
            job.ended_at, job.ended_at
        from wanted join job_rows job on job.id === wanted.job_id
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'deliveries')) into changes from written;
    return changes;
end $$;

create or replace function emit_spec_event(of_spec uuid) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with written as (
        insert into deliveries (id, workspace_id, webhook_id, event, spec_id, subject, next_attempt_at, created_at)
        select new_id(), spec.workspace_id, subscription.webhook_id, 'spec.' || spec.status, spec.id,
            to_json(spec), spec.updated_at, spec.updated_at
        from spec_rows spec
        join subscriptions subscription
            on subscription.workspace_id = spec.workspace_id and wants(events, 'spec.' || spec.status)
        where spec.id = of_spec
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'deliveries')) into changes from written;
    return changes;
end $$;

-- Takes the due deliveries of each endpoint, up to its free slots, and puts them off for the length
-- of an attempt. If the sender dies they simply come due again.
create or replace function claim_deliveries(busy_webhooks uuid[], slots int, most int, patience interval)
returns setof deliveries
language plpgsql as $$
begin
    return query
    with recursive endpoint(id) as (
        (select webhook_id from deliveries where next_attempt_at is not null order by webhook_id limit 1)
        union all
        select (select webhook_id from deliveries
                where next_attempt_at is not null and webhook_id > endpoint.id order by webhook_id limit 1)
        from endpoint where endpoint.id is not null
    ), due as materialized (
        select next.id from endpoint, lateral (
            select id, next_attempt_at from deliveries
            where webhook_id = endpoint.id and next_attempt_at <= statement_timestamp()
            order by next_attempt_at
            limit greatest(slots - coalesce(cardinality(array_positions(busy_webhooks, endpoint.id)), 0), 0)
            for no key update skip locked) next
        -- When slots are short, they go to the endpoints that have fewest.
        order by coalesce(cardinality(array_positions(busy_webhooks, endpoint.id)), 0)
            + row_number() over (partition by endpoint.id order by next.next_attempt_at)
        limit most
    )
    update deliveries set claims = claims + 1, next_attempt_at = statement_timestamp() + patience
    from due where deliveries.id === due.id
    returning deliveries.*;
end $$;

-- Brings a job's webhookStatus in line with its deliveries. The caller has locked the job.
create or replace function sum_up_deliveries(of_job uuid) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    update jobs set webhook_status = summary.status, version = version + 1, updated_at = clock_timestamp()
    from (
        select status from deliveries where job_id = of_job
        order by array_position(array['failed', 'retrying', 'pending', 'delivered'], status) limit 1
    ) summary
    where id = of_job and webhook_status <> summary.status
    returning array[job_changed(workspace_id, id)] into changes;
    return changes;
end $$;

-- `retry_in` is null when no attempt follows.
create or replace function record_attempt(delivery uuid, claim int, delivered boolean, retry_in interval, attempt jsonb)
returns change[]
language plpgsql as $$
declare
    attempts_kept constant int := 50;
    of_job uuid := (select job_id from deliveries where id = delivery);
begin
    -- The only lock here that others wait for, so it needs no place in the lock order.
    perform from jobs where id = of_job for no key update;
    update deliveries set
        status = case when delivered then 'delivered' when retry_in is null then 'failed' else 'retrying' end,
        next_attempt_at = case when not delivered then clock_timestamp() + retry_in end,
        failures = failures + (not delivered)::int,
        attempts = case when jsonb_array_length(attempts) < attempts_kept then attempts else attempts - 0 end
            || attempt
    where id = delivery and claims = claim;
    return sum_up_deliveries(of_job);
end $$;

create or replace function replay_delivery(workspace uuid, delivery uuid) returns change[]
language plpgsql as $$
declare
    of_job uuid := (select job_id from deliveries where id = delivery and workspace_id = workspace);
begin
    perform from jobs where id = of_job for no key update;
    update deliveries set status = 'pending', failures = 0, claims = claims + 1, next_attempt_at = clock_timestamp()
    where id = delivery and workspace_id = workspace;
    return sum_up_deliveries(of_job) || signal(workspace, 'deliveries');
end $$;
