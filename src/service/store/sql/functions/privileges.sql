-- Who may call the functions. PostgreSQL lets everyone call a new function, and so also a function that was restored
-- without its privileges, as `pg_restore --no-acl` does.

-- Nobody opens an internal function on purpose, so one that is open says that they all are.
create or replace function privileges_are_missing() returns boolean
language sql stable
return has_function_privilege('public', 'jobdock.refuse(text, text)', 'execute');

-- Until close_functions has run again, the operator's functions check for a grant themselves.
create or replace function require_grant(function_name name) returns void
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

-- Runs at every start. An operator's function may have been granted to everyone on purpose, so it is closed only if
-- its privileges are missing or it is new. During an upgrade, `earlier` lists the functions that are not new.
create or replace function close_functions(earlier oid[]) returns void
language plpgsql as $$
declare
    all_are_open boolean := privileges_are_missing();
    routine regprocedure;
begin
    for routine in
        select oid from pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage')
            and has_function_privilege('public', oid, 'execute')
            and (not prosecdef or all_are_open or oid <> all (earlier))
            and proname not in ('may_reach', 'is_looked_up_by')
    loop
        execute format('revoke execute on routine %s from public', routine);
    end loop;
end $$;

-- A server may run as a role that owns nothing, but has been granted the internal functions and the tables. Such a
-- role gets those that an upgrade adds too.
create or replace function extend_grants_of_servers() returns void
language plpgsql as $$
declare
    statement text;
begin
    for statement in
        with server as (
            select granted.grantee::regrole as role
            from pg_proc, aclexplode(proacl) granted
            where oid = 'refuse'::regproc and granted.grantee not in (0, proowner)
                and has_table_privilege(nullif(granted.grantee, 0), 'jobs', 'update')
        )
        select format('grant execute on routine %s to %s', oid::regprocedure, role)
        from server, pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage') and not prosecdef
        union all
        select format('grant select, insert, update, delete on %s to %s', oid::regclass, role)
        from server, pg_class
        where relnamespace = 'jobdock'::regnamespace and pg_has_role(relowner, 'usage') and relkind in ('r', 'v')
            and not has_table_privilege(role, oid, 'select')
    loop
        execute statement;
    end loop;
end $$;

-- Gives today's `submit` the grants of the first release's, and drops that. If a view or a function of the user's is
-- bound to it, it stays under its other name and calls today's.
create or replace function retire_first_submit() returns void
language plpgsql as $$
declare
    first regprocedure := to_regprocedure('jobdock.first_submit(text, text, jsonb)');
    retired constant text := 'Calls jobdock.submit, for the objects that were bound to its first form.';
    statement text;
begin
    if first is null or obj_description(first, 'pg_proc') = retired then
        return;
    end if;
    for statement in
        select format('grant execute on function jobdock.submit to %s %s',
            coalesce(nullif(granted.grantee, 0)::regrole::text, 'public'),
            case when granted.is_grantable then 'with grant option' end)
        from pg_proc, aclexplode(proacl) granted
        where oid = first and granted.grantee <> proowner
    loop
        execute statement;
    end loop;
    begin
        drop function jobdock.first_submit;
    exception when dependent_objects_still_exist then
        create or replace function jobdock.first_submit(workspace text, type text, input jsonb default '{}')
        returns uuid
        language sql security definer set search_path = jobdock, pg_temp
        as 'select jobdock.submit(workspace, type, input)';
        execute format('comment on function jobdock.first_submit is %L', retired);
    end;
end $$;
