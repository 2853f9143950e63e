-- The webhook outbox. A delivery is written in the transaction that causes its event, and sent afterwards.

create or replace function queue_job_events(ended ended_group[]) returns change[]
language plpgsql as $$
declare
    job_ids uuid[] := (
        select concatenated(alike.job_ids)
        from unnest(ended) alike
        where exists (
            select from webhooks webhook
            where webhook.workspace_id === alike.workspace_id and webhook.enabled
                and wants(webhook.events, event_of_ending(
                    alike.kind, alike.status, alike.release_status, alike.batch_id, alike.requires_approval))));
begin
    if job_ids is null then
        return null;
    end if;
    update jobs set webhook_status = 'pending' where id = any (job_ids);
    return write_deliveries(job_ids, given_event => null);
end $$;

-- With no event given, each job sends that of its ending.
create or replace function write_deliveries(job_ids uuid[], given_event text) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    with written as (
        insert into deliveries (id, workspace_id, webhook_id, event, job_id, subject, next_attempt_at, created_at)
        select new_id(), job.workspace_id, webhook.id, event, job.id, snapshot_of(job), at, at
        from job_details job
        cross join lateral (
            select coalesce(job.ended_at, clock_to_the_millisecond()), coalesce(
                given_event,
                event_of_ending(job.kind, job.status, job.release_status, job.parent_id, job.requires_approval))
        ) happening(at, event)
        join webhooks webhook on webhook.workspace_id === job.workspace_id and webhook.enabled
        where job.id = any (job_ids) and wants(webhook.events, event)
        returning workspace_id
    )
    select array_agg(distinct signal(workspace_id, 'deliveries')) into changes from written;
    return changes;
end $$;

-- The job as it is now, less what no webhook carries: its input, what an edit replaced, and a result that is larger
-- than `LARGEST_RESULT` of outbox.rs.
create or replace function snapshot_of(job job_details) returns json
language plpgsql stable as $$
begin
    job.input := null;
    job.original := null;
    if octet_length(job.result::text) > 16384 then
        job.result := null;
    end if;
    -- An older server may send it, and needs awaits_decision.
    return (select to_json(snapshot) from (select job.*, false as awaits_decision) snapshot);
end $$;

-- A snapshot that was stored before its table had a column reads as a row of that time does: with the column's default.
create or replace function column_defaults(of_table regclass) returns json
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    columns text := (
        select string_agg(format('%s as %I', pg_get_expr(adbin, adrelid), attname), ', ')
        from pg_attrdef
        join pg_attribute on (attrelid, attnum) = (adrelid, adnum)
        where adrelid = of_table);
    defaults json;
begin
    execute format('select to_json(defaults) from (select %s) defaults', columns) into defaults;
    return defaults;
end $$;

-- Takes the due deliveries of each endpoint, up to its free slots, and puts them off for the length of an attempt. If
-- the sender dies they simply come due again. `busy_webhooks` names an endpoint once for each slot that it is using.
-- A server that does not know schedules says so by `with_schedules`, and gets none of their events.
create or replace function take_deliveries(
    busy_webhooks uuid[], slots int, most int, patience interval, with_schedules boolean)
returns setof deliveries
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return query
    -- Hops along the index from one endpoint to the next, however many deliveries wait for each.
    with recursive endpoint(id) as (
        (select webhook_id from deliveries where next_attempt_at is not null order by webhook_id limit 1)
        union all
        select (
            select webhook_id from deliveries
            where next_attempt_at is not null and webhook_id > endpoint.id
            order by webhook_id
            limit 1)
        from endpoint
        where endpoint.id is not null
    ), due as materialized (
        select next.id
        from endpoint
        cross join coalesce(cardinality(array_positions(busy_webhooks, endpoint.id)), 0) busy_slots
        cross join lateral (
            select id, next_attempt_at from deliveries
            where webhook_id = endpoint.id and next_attempt_at <= statement_timestamp()
                and (with_schedules or event <> 'schedule.skipped')
            order by next_attempt_at
            limit greatest(slots - busy_slots, 0)
            for no key update skip locked
        ) next
        -- When slots are short, they go to the endpoints that have fewest.
        order by busy_slots + row_number() over (partition by endpoint.id order by next.next_attempt_at)
        limit most
    )
    update deliveries set claims = claims + 1, next_attempt_at = statement_timestamp() + patience
    from due
    where deliveries.id === due.id
    returning deliveries.*;
end $$;

-- `retry_in` is null when no attempt follows.
create or replace function record_attempt(delivery uuid, claim int, delivered boolean, retry_in interval, attempt jsonb)
returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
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
        attempts = case when jsonb_array_length(attempts) < attempts_kept then attempts else attempts - 0 end || attempt
    where id = delivery and claims = claim;
    return sum_up_deliveries(of_job);
end $$;

create or replace function replay_delivery(workspace uuid, delivery uuid) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    of_job uuid := (select job_id from deliveries where id = delivery and workspace_id = workspace);
begin
    perform from jobs where id = of_job for no key update;
    update deliveries set status = 'pending', failures = 0, claims = claims + 1, next_attempt_at = clock_timestamp()
    where id = delivery and workspace_id = workspace;
    return sum_up_deliveries(of_job) || signal(workspace, 'deliveries');
end $$;

-- Gives a job the status of the delivery that is doing worst. The caller has locked the job.
create or replace function sum_up_deliveries(of_job uuid) returns change[]
language plpgsql as $$
declare
    changes change[];
begin
    update jobs set webhook_status = worst.status, version = version + 1, updated_at = clock_timestamp()
    from (
        select status from deliveries
        where job_id = of_job and event <> 'approval.requested'
        order by array_position(array['failed', 'retrying', 'pending', 'delivered'], status)
        limit 1
    ) worst
    where id = of_job and webhook_status <> worst.status
    returning array[changed_job(workspace_id, id)] into changes;
    return changes;
end $$;
