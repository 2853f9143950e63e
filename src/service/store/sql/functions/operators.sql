-- The functions that operators call in psql. Each runs the service's own transition, with the rights of the
-- schema's owner, and announces it from inside the caller's transaction.

-- Each of them begins with this.
create or replace function begin_operation(function_name name) returns void
language plpgsql as $$
begin
    perform require_grant(function_name);
    perform set_config('jobdock.is_operator', 'on', true);
end $$;

-- The first release's had no options. It steps aside here, and `retire_first_submit` hands its grants on.
do $$ begin
    if to_regprocedure('submit(text, text, jsonb)') is not null then
        alter function submit(text, text, jsonb) rename to first_submit;
    end if;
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
    done := cancel_job(workspace => null, job => job_id, actor => session_user);
    perform announce(done.changes);
    return done.answer;
end $$;
comment on function cancel is 'Cancels a job, and returns accepted, pending, too_late or not_active.';

create or replace function retry(job_id uuid) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
declare
    made record;
begin
    perform begin_operation('retry');
    made := create_retry(workspace => null, job_id => job_id, actor => session_user, key => null, resumes => true);
    perform require_admitted(made.outcome);
    perform announce(made.changes);
    return (made.job).id;
end $$;
comment on function retry is 'Makes an ended job again, or a batch''s unsuccessful items, and returns the new id.';

create or replace function release(job_id uuid, reason text default null) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('release');
    perform announce(grant_release(workspace => null, job => job_id, actor => session_user, note => reason));
    return release_job_of(job_id);
end $$;
comment on function release is
    'Releases a held job, given its id or its release job''s. Returns the release job''s id.';

create or replace function reject(job_id uuid, reason text default null) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
begin
    perform begin_operation('reject');
    perform announce(reject_release(workspace => null, job => job_id, actor => session_user, note => reason));
    return release_job_of(job_id);
end $$;
comment on function reject is 'Rejects a held job, given its id or its release job''s. Returns the release job''s id.';

create or replace function request_changes(job_id uuid, note text) returns uuid
language plpgsql security definer set search_path = jobdock, pg_temp as $$
declare
    done record;
begin
    perform begin_operation('request_changes');
    done := ask_for_changes(workspace => null, job => job_id, actor => session_user, note => note);
    perform announce(done.changes);
    return done.answer_id;
end $$;
comment on function request_changes is
    'Rejects a held result and has the job done again with this note. Returns the new job''s id.';

create or replace function release_job_of(job_id uuid) returns uuid
language plpgsql stable as $$
begin
    return (select coalesce(release_id, id) from jobs where id = job_id);
end $$;

-- Sends the notices that a server would send after its commit.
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
            from unnest(changes) change
            left join unnest(change.job_ids) job_id on true
        ) distinct_changes
    ) numbered
    group by workspace_id, message;
end $$;
