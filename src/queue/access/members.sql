-- A member's tokens carry that member's rights, and so end with them.

create function put_member(workspace uuid, member text, of_issuer text, granted text[], may_replace boolean)
returns setof members
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    earlier_issuer text := (select issuer from members where (workspace_id, subject) = (workspace, member));
    saved members;
begin
    insert into members (workspace_id, subject, issuer, scopes) values (workspace, member, of_issuer, granted)
    on conflict (workspace_id, subject) do update
    set scopes = excluded.scopes, issuer = coalesce(excluded.issuer, members.issuer)
    where may_replace
    returning * into saved;
    if not found then
        return;
    end if;
    -- Under another issuer, the same subject is another person.
    perform revoke_tokens_of_member(
        workspace, member, kept_scopes => case when earlier_issuer <> of_issuer then '{}' else granted end);
    return next saved;
end $$;

create function remove_member(workspace uuid, member text) returns boolean
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    delete from members where (workspace_id, subject) = (workspace, member);
    if not found then
        return false;
    end if;
    perform revoke_tokens_of_member(workspace, member, kept_scopes => '{}');
    return true;
end $$;

-- Those that grant more in the workspace than `kept_scopes`, and all that descend from them. Issuing locks the
-- member's row, so this is a statement of its own, after that row has been changed.
create function revoke_tokens_of_member(workspace uuid, member text, kept_scopes text[]) returns void
language plpgsql as $$
declare
    revoked uuid;
begin
    if kept_scopes && '{write, release, admin}' then
        kept_scopes := array_append(kept_scopes, 'read');
    end if;
    for revoked in
        update tokens set revoked_at = coalesce(revoked_at, now())
        where issued_by_member = member and workspace = any (workspace_ids) and not scopes <@ kept_scopes
        returning id
    loop
        perform revoke_issued_tokens(revoked);
    end loop;
end $$;

-- Whether the member may still issue a token with these scopes, and stays so until the caller commits.
create function lock_issuing_member(workspace_ids uuid[], member text, granted text[]) returns boolean
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return cardinality(workspace_ids) = (
        select count(*) from (
            select from members
            where workspace_id = any (workspace_ids) and subject = member
                and array_append(granted, 'admin') <@ array_append(scopes, 'read')
            for share
        ) membership);
end $$;
