-- Filling the webhook outbox. An event is stored in the transaction that causes it, and sent afterwards.

create function is_awaited_by_webhook(workspace uuid, event text) returns boolean
language plpgsql stable strict as $$
begin
    return exists (
        select from webhooks
        where serves(owner_id, workspace) and takes_events(enabled, disabled_reason) and wants(events, event));
end $$;

create function queue_job_events(workspace uuid, job_ids uuid[]) returns change[]
language plpgsql strict as $$
begin
    -- A batch counts as its items' type, so only each job's own row tells whether an endpoint wants its type.
    update jobs job set webhook_status = 'pending'
    where workspace_id = workspace and id = any (job_ids) and exists (
        select from webhooks webhook
        where serves(webhook.owner_id, job.workspace_id)
            and takes_events(webhook.enabled, webhook.disabled_reason)
            and may_use(webhook.types, counted_type(job.kind, job.type, job.input))
            and wants(webhook.events, event_of_ending(
                job.kind, job.status, job.release_status, job.parent_id, job.requires_approval)));
    return write_deliveries(workspace, job_ids, given_event => null);
end $$;

-- With no event given, each job sends that of its ending. Events are written in full only if that adds little to the
-- caller's work. Otherwise each is stored once, and fan_out_events copies it for its endpoints.
create function write_deliveries(workspace uuid, job_ids uuid[], given_event text) returns change[]
language plpgsql as $$
declare
    most_copies constant int := 1000;
    changes change[];
begin
    with happened as materialized (
        select job.workspace_id, event, job.id as job_id, snapshot_of(job) as subject, webhook_ids, at
        from job_details job
        cross join lateral (
            select coalesce(job.ended_at, clock_to_the_millisecond()), coalesce(
                given_event,
                event_of_ending(job.kind, job.status, job.release_status, job.parent_id, job.requires_approval))
        ) happening(at, event)
        cross join lateral (
            select array_agg(id) from webhooks
            where serves(owner_id, job.workspace_id) and takes_events(enabled, disabled_reason)
                and wants(events, event) and may_use(types, job.counted_type)
        ) wanting(webhook_ids)
        where job.workspace_id = workspace and job.id = any (job_ids) and webhook_ids is not null
    ), bulk(is_bulk) as (
        select sum(cardinality(webhook_ids) - 1) > most_copies from happened
    ), written as (
        insert into deliveries (id, workspace_id, webhook_id, event, job_id, subject, next_attempt_at, created_at)
        select new_id(), workspace_id, webhook_id, event, job_id, subject, at, at
        from happened, unnest(webhook_ids) webhook_id
        where not (select is_bulk from bulk)
    ), put_off as (
        insert into bulk_events (workspace_id, id, event, job_id, subject, webhook_ids, created_at)
        select workspace_id, new_id(), event, job_id, subject, webhook_ids, at
        from happened
        where (select is_bulk from bulk)
    )
    select array_agg(distinct signal(workspace_id, case when is_bulk then 'bulk_events' else 'deliveries' end))
    into changes
    from happened, bulk;
    return changes;
end $$;

create function workspaces_with_bulk_events() returns setof uuid
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    workspace uuid := (select workspace_id from bulk_events order by workspace_id limit 1);
begin
    while workspace is not null loop
        return next workspace;
        workspace := (
            select workspace_id from bulk_events where workspace_id > workspace order by workspace_id limit 1);
    end loop;
end $$;

-- Turns up to `most` bulk events into deliveries. Answers null if there were none.
create function fan_out_events(workspace uuid, most int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    with taken as (
        delete from bulk_events
        where workspace_id = workspace and id = any (array(
            select id from bulk_events
            where workspace_id = workspace
            order by id
            limit most
            for update skip locked))
        returning *
    )
    insert into deliveries (id, workspace_id, webhook_id, event, job_id, subject, next_attempt_at, created_at)
    select new_id(), workspace, webhook_id, event, job_id, subject, created_at, created_at
    from taken, unnest(webhook_ids) webhook_id;
    return case when found then array[signal(workspace, 'deliveries')] end;
end $$;

-- The job as it is now, less what no webhook carries: its input, what an edit replaced, and a result that is larger
-- than `LARGEST_RESULT` in outbox.rs.
create function snapshot_of(job job_details) returns json
language plpgsql stable as $$
begin
    job.input := null;
    job.original := null;
    if octet_length(job.result::text) > 16384 then
        job.result := null;
        job.is_result_omitted := true;
    end if;
    return to_json(job);
end $$;

-- A snapshot that was stored before its table had a column reads as a row of that time does: with the column's default.
create function column_defaults(of_table regclass) returns json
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
