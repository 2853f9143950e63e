-- The audit log. Triggers write it in the transaction of the change, so it also has what was done in psql.

create function add_to_audit_log(
    workspace uuid, actor text, action text, target text, before json default null, after json default null)
returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    -- What a deleted workspace loses in its purge is nobody's doing.
    insert into audit_log (workspace_id, id, at, actor, action, target, before, after)
    select workspace, new_id(), clock_to_the_millisecond(), actor, action, target, before, after
    where workspace = nil_id() or exists (select from workspaces where id = workspace and deleted_at is null);
end $$;

-- It has its owner's rights, so that an operator who may change a table need not be able to write the log.
create function audit_change() returns trigger
language plpgsql security definer set search_path = jobdock, pg_temp as $$
declare
    -- The server says for whom it acts. Anyone else is known by their role.
    actor text := coalesce(nullif(current_setting('jobdock.actor', true), ''), session_user);
    verb text := case tg_op when 'INSERT' then 'created' when 'UPDATE' then 'updated' else 'deleted' end;
    changed record := coalesce(new, old);
    before json := audited_values(to_json(old));
    after json := audited_values(to_json(new));
    workspace uuid;
    noun text;
    target text;
begin
    case tg_table_name
    when 'job_types' then
        -- Every server writes those as it starts.
        if changed.built_in then
            return null;
        end if;
        select nil_id(), 'type', changed.name into workspace, noun, target;
    when 'schedules' then
        select changed.workspace_id, 'schedule', changed.name into workspace, noun, target;
    when 'members' then
        select changed.workspace_id, 'member', changed.subject into workspace, noun, target;
    when 'tokens' then
        workspace := case when cardinality(changed.workspace_ids) = 1 then changed.workspace_ids[1] else nil_id() end;
        select 'token', changed.id, replace(verb, 'updated', 'revoked') into noun, target, verb;
    when 'webhooks' then
        select changed.owner_id, 'webhook', changed.id into workspace, noun, target;
        verb := case
            when old.sealed_secret <> new.sealed_secret then 'rotated'
            when old.sealed_headers <> new.sealed_headers then 'headers_changed'
            else verb
        end;
    when 'workspaces' then
        select changed.id, 'workspace', changed.id into workspace, noun, target;
        -- These two entries outlive the workspace, so they leave out its metadata.
        if new.deleted_at is not null then
            select nil_id(), 'deleted', without_metadata(before), null into workspace, verb, before, after;
        elsif old.name = old.id::text then
            select nil_id(), 'created', null, without_metadata(after) into workspace, verb, before, after;
        end if;
    end case;

    if before::text is distinct from after::text or verb in ('rotated', 'headers_changed') then
        perform add_to_audit_log(workspace, actor, noun || '.' || verb, target, before, after);
    end if;
    return null;
end $$;

create trigger audited after update on workspaces for each row execute function audit_change();
create trigger audited after insert or update or delete on webhooks for each row execute function audit_change();
create trigger audited after insert or update of revoked_at on tokens for each row execute function audit_change();
create trigger audited after insert or update or delete on members for each row execute function audit_change();
create trigger audited after insert or update or delete on job_types for each row execute function audit_change();
-- A run changes a schedule's row too, but not its revision.
create trigger audited after insert or update of revision or delete on schedules
for each row execute function audit_change();

-- A row without its secrets and its bookkeeping, with keys in the API's style. Of a long value, only a digest is kept.
create function audited_values(stored json) returns json
language plpgsql immutable strict as $$
declare
    longest constant int := 16384;
    bookkeeping constant text[] := '{
        id, workspace_id, owner_id, created_at, updated_at, deleted_at, revision, built_in, made_by, end_hook,
        spec_access, next_run_at, done_through, last_run_at, last_job_id, skip_code, skip_message,
        old_secrets_expire_at, oldest_kept_at}';
begin
    return (
        select json_object_agg(
            left(key, 1) || substr(replace(initcap(key), '_', ''), 2),
            case when octet_length(value::text) <= longest then value else to_json(format(
                '(%s bytes, SHA-256 %s)',
                octet_length(value::text), encode(sha256(convert_to(value::text, 'UTF8')), 'hex')))
            end)
        from json_each(stored)
        where key <> all (bookkeeping) and key not like '%sealed%');
end $$;

create function without_metadata(entry json) returns json
language sql immutable
return (select json_object_agg(key, value) from json_each(entry) where key <> 'metadata');

-- An admin need not have the release scope, so neither the result nor an edit of it goes in.
create function audit_decision(
    release jobs, decision text, actor text, note text, via text, is_edited boolean default false)
returns void
language plpgsql as $$
begin
    perform add_to_audit_log(release.workspace_id, actor, 'job.' || decision, release.source_id::text,
        before => json_build_object('releaseStatus', release.release_status),
        after => json_build_object(
            'releaseStatus', case decision when 'released' then decision else 'rejected' end,
            'note', note, 'via', via, 'edited', is_edited));
end $$;

-- Newest first. `with_shared` adds the entries that belong to no one workspace.
create function read_audit_log(
    reach uuid[], with_shared boolean, by_actor text, of_action text, of_target text, before_id uuid, most int)
returns setof audit_log
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select entry.*
    from (select workspaces_within(reach) union all select nil_id() where with_shared) owner(id)
    cross join lateral (
        select * from audit_log
        where workspace_id = owner.id and id < coalesce(before_id, last_id())
            and actor = coalesce(by_actor, actor)
            and (of_action is null or rtrim(of_action, '.') in (action, split_part(action, '.', 1)))
            and (of_target is null or target = of_target)
        order by id desc
        limit most
    ) entry
    order by entry.id desc
    limit most;
end $$;

-- An entry is kept for 400 days, or for its workspace's retention if that is longer.
create function expire_audit_log(workspace uuid, cutoff timestamptz, most int) returns int
language plpgsql as $$
declare
    first_kept uuid := case when cutoff = 'infinity' then last_id()
        else first_id_at(least(cutoff, statement_timestamp() - interval '400 days')) end;
    expired int;
begin
    delete from audit_log where belongs_to(workspace_id, workspace) and ctid = any (array(
        select ctid from audit_log where workspace_id = workspace and id < first_kept limit most));
    get diagnostics expired = row_count;
    return expired;
end $$;
