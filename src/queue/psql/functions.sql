-- The functions that operators call in psql. Each runs the service's own transition, with the rights of the
-- schema's owner, and announces it from inside the caller's transaction. An upgrade replaces them in place, so that
-- their grants stay.

-- Nobody opens an internal function on purpose, so one that is open says that they all are.
create function privileges_are_missing() returns boolean
language sql stable
return has_function_privilege('public', 'jobdock.refuse(text, text)', 'execute');

-- After a restore without privileges, and until a server starts, these functions check for a grant themselves.
create function require_grant(function_name name) returns void
language plpgsql stable as $$
declare
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
begin
    if not privileges_are_missing() or pg_has_role(caller, current_user, 'usage') then
        return;
    end if;
    perform from pg_proc, aclexplode(proacl) granted
    where pronamespace = 'jobdock'::regnamespace and proname = function_name
        and granted.grantee <> 0 and pg_has_role(caller, granted.grantee, 'usage');
    if not found then
        raise insufficient_privilege using
            message = format('permission denied for function %s', function_name),
            hint = 'The schema was restored without its privileges. Run `jobdock migrate`, and grant them again.';
    end if;
end $$;

-- Each of them begins with this.
create function begin_operation(function_name name) returns void
language plpgsql as $$
begin
    perform require_grant(function_name);
    perform set_config('jobdock.is_operator', 'on', true);
    -- An upgrade locks this table first. So a call waits here, and then goes on with the new version's functions.
    perform from workspaces limit 0;
end $$;

create or replace function submit(workspace text, type text, input jsonb default '{}', options jsonb default '{}')
returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('submit');
    return submit_from_sql(workspace, type, input, options);
end $$;
comment on function submit is
    'Submits a job with the calling transaction, and returns its id. Its input is checked before a worker gets it.';

create or replace function cancel(job_id uuid) returns text
language plpgsql security definer set search_path = jobdock, pg_temp as $$
declare
    done record;
begin
    perform begin_operation('cancel');
    done := cancel_job(workspace_of(job_id), job => job_id, actor => session_user);
    perform announce(done.changes);
    return done.answer;
end $$;
comment on function cancel is 'Cancels a job, and returns accepted, pending, too_late or not_active.';

create or replace function retry(job_id uuid) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('retry');
    return retry_from_sql(job_id, is_forced => false);
end $$;
comment on function retry is 'Makes an ended job again, or a batch''s unsuccessful items, and returns the new id.';

create or replace function force_retry(job_id uuid) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('force_retry');
    return retry_from_sql(job_id, is_forced => true);
end $$;
comment on function force_retry is 'The same as retry, but also for work that had committed.';

create function retry_from_sql(job_id uuid, is_forced boolean) returns uuid
language plpgsql as $$
declare
    made record := create_retry(
        workspace_of(job_id), job_id => job_id, actor => session_user, key => null, resumes => true,
        is_forced => is_forced);
begin
    perform require_admitted(made.outcome);
    perform announce(made.changes);
    return (made.job).id;
end $$;

create or replace function release(job_id uuid, reason text default null) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('release');
    perform announce(grant_release(workspace_of(job_id), job => job_id, actor => session_user, note => reason));
    return release_job_of(workspace_of(job_id), job_id);
end $$;
comment on function release is
    'Releases a held job, given its id or its release job''s. Returns the release job''s id.';

create or replace function reject(job_id uuid, reason text default null) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('reject');
    perform announce(reject_release(workspace_of(job_id), job => job_id, actor => session_user, note => reason));
    return release_job_of(workspace_of(job_id), job_id);
end $$;
comment on function reject is 'Rejects a held job, given its id or its release job''s. Returns the release job''s id.';

create or replace function request_changes(job_id uuid, note text) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
declare
    done record;
begin
    perform begin_operation('request_changes');
    done := ask_for_changes(workspace_of(job_id), job => job_id, actor => session_user, note => note);
    perform announce(done.changes);
    return done.answer_id;
end $$;
comment on function request_changes is
    'Rejects a held result and has the job done again with this note. Returns the new job''s id.';

create function release_job_of(workspace uuid, job_id uuid) returns uuid
language plpgsql stable as $$
begin
    return (select coalesce(release_id, id) from jobs where workspace_id = workspace and id = job_id);
end $$;

-- Sends the notices that a server would send after its commit.
create function announce(changes change[]) returns void
language plpgsql as $$
declare
    -- Keeps a payload under NOTIFY's 8,000 bytes.
    per_message constant int := 90;
begin
    -- A full queue would fail the caller's commit. Without notices, servers only learn of the change a little later.
    if pg_notification_queue_usage() > 0.9 then
        return;
    end if;
    perform pg_notify('jobdock', json_build_object(
        'workspaceId', workspace_id,
        'jobIds', coalesce(array_agg(job_id) filter (where job_id is not null), '{}'),
        'specIds', coalesce(array_agg(spec_id) filter (where spec_id is not null), '{}'),
        'signals', coalesce(array_agg(signal) filter (where signal is not null), '{}'))::text)
    from (
        select *, (row_number() over (partition by workspace_id) - 1) / per_message as message
        from (
            select distinct workspace_id, job_id, spec_id, signal
            from unnest(changes) change
            left join unnest(change.job_ids) job_id on true
        ) distinct_changes
    ) numbered
    group by workspace_id, message;
end $$;
