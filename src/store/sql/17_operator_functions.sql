-- Functions for operators: the service's own transitions, announced from inside the transaction.

create or replace function announce(changes change[]) returns void
language plpgsql as $$
declare
    -- Keeps a payload under NOTIFY's 8,000 bytes.
    per_message constant int := 90;
begin
    perform pg_notify('jobdock', json_build_object(
        'workspaceId', workspace_id,
        'jobIds', coalesce(array_agg(job_id) filter (where job_id is not null), '{}'),
        'specIds', coalesce(array_agg(spec_id) filter (where spec_id is not null), '{}'),
        'signals', coalesce(array_agg(signal) filter (where signal is not null), '{}'))::text)
    from (
        select *, (row_number() over (partition by workspace_id) - 1) / per_message as message
        from (
            select distinct workspace_id, job_id, spec_id, signal
            from unnest(changes) change left join unnest(change.job_ids) job_id on true) change) numbered
    group by workspace_id, message;
end $$;

create or replace function submit(workspace text, type text, input jsonb default '{}') returns uuid
language plpgsql security definer as $$
declare
    target uuid := (
        select id from workspaces where deleted_at is null and lower(submit.workspace) in (lower(name), id::text));
    known text[] := array(select name from job_types where name <> 'data_analysis' order by name);
    body text := coalesce(input, '{}')::text;
    made record;
begin
    if target is null then
        perform refuse('not_found', format('There is no workspace %L.', workspace));
    elsif type is null or type <> all (known) then
        perform refuse('unknown_type', format('There is no job type %L. The known types are: %s.', type, array_to_string(known, ', ')));
    end if;
    select * into made from submit_jobs(array[row(
        target, type, session_user, null, null, body, null, octet_length(body),
        0, null, null, false, null, null, null, null, null)::new_job], checked => false);
    perform require_admitted(made.outcome);
    perform announce(made.changes);
    return made.id;
end $$;
comment on function submit is 'Submits a job with the calling transaction, and returns its id. Its input is checked before a worker gets it.';

create or replace function cancel(job_id uuid) returns text
language plpgsql security definer as $$
declare
    done record := cancel_job(null, job_id, session_user);
begin
    perform announce(done.changes);
    return done.answer;
end $$;
comment on function cancel is 'Cancels a job, and returns accepted, pending, too_late or not_active.';

create or replace function retry(job_id uuid) returns uuid
language plpgsql security definer as $$
declare
    made record;
begin
    select * into made from retry_job(null, job_id, session_user);
    perform require_admitted(made.outcome);
    perform announce(made.changes);
    return made.id;
end $$;
comment on function retry is 'Makes an ended job again, or a batch''s unsuccessful items, and returns the new id.';

create or replace function release(job_id uuid, reason text default null) returns uuid
language plpgsql security definer as $$
begin
    perform announce(decide_release(null, job_id, 'released', session_user, reason));
    return (select coalesce(release_id, id) from jobs where id = job_id);
end $$;
comment on function release is 'Releases a held job, given its id or its release job''s. Returns the release job''s id.';

create or replace function reject(job_id uuid, reason text default null) returns uuid
language plpgsql security definer as $$
begin
    perform announce(decide_release(null, job_id, 'rejected', session_user, reason));
    return (select coalesce(release_id, id) from jobs where id = job_id);
end $$;
comment on function reject is 'Rejects a held job, given its id or its release job''s. Returns the release job''s id.';
