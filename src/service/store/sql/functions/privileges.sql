-- Who may call the functions. PostgreSQL lets everyone call a new function, and so also a function that was restored
-- without its privileges, as `pg_restore --no-acl` does.

-- Nobody opens an internal function on purpose, so one that is open says that they all are.
create or replace function privileges_are_missing() returns boolean
language sql stable
return has_function_privilege('public', 'jobdock.refuse(text, text)', 'execute');

-- Until close_functions has run again, the operator's functions check for a grant themselves.
create or replace function require_grant(function_name name) returns void
language plpgsql stable as $$
begin
    if not privileges_are_missing() or pg_has_role(session_user, current_user, 'member') then
        return;
    end if;
    perform from pg_proc, aclexplode(proacl) granted
    where pronamespace = 'jobdock'::regnamespace and proname = function_name
        and granted.grantee <> 0 and pg_has_role(session_user, granted.grantee, 'member');
    if not found then
        raise insufficient_privilege using
            message = format('permission denied for function %s', function_name),
            hint = 'The schema was restored without its privileges. Run `jobdock migrate`, and grant them again.';
    end if;
end $$;

-- Runs at every start. It leaves alone what has been granted on the operator's functions, even to everyone.
create or replace function close_functions() returns void
language plpgsql as $$
declare
    all_are_open boolean := privileges_are_missing();
    routine regprocedure;
begin
    for routine in
        select oid from pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage')
            and has_function_privilege('public', oid, 'execute') and (all_are_open or not prosecdef)
            and proname <> 'may_reach'
    loop
        execute format('revoke execute on routine %s from public', routine);
    end loop;
end $$;
