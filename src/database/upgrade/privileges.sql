-- Who may call the functions. PostgreSQL lets everyone call a new function, and so also a function that was restored
-- without its privileges, as `pg_restore --no-acl` does.

-- Runs at every start. An operator's function may have been granted to everyone on purpose, so it stays open if it is
-- among the `spared`. Whoever reads a documented view runs the first three functions named here, which read no
-- table. The last is a trigger, which whoever makes a spec's table attaches.
create function close_functions(spared oid[]) returns void
language plpgsql as $$
declare
    routine regprocedure;
begin
    for routine in
        select oid from pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage')
            and has_function_privilege('public', oid, 'execute')
            and (not prosecdef or oid <> all (spared))
            and proname not in ('may_reach', 'is_held', 'queue_state', 'note_changed_rows')
    loop
        execute format('revoke execute on routine %s from public', routine);
    end loop;
end $$;

-- A server may run as a role that owns nothing, but has been granted the internal functions and the tables. Such a
-- role gets those that an upgrade makes.
create function grant_to_servers(roles regrole[]) returns void
language plpgsql as $$
declare
    statement text;
begin
    for statement in
        select format('grant execute on routine %s to %s', oid::regprocedure, role)
        from unnest(roles) role, pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage') and not prosecdef
        union all
        select format('grant select, insert, update, delete on %s to %s', oid::regclass, role)
        from unnest(roles) role, pg_class
        where relnamespace = 'jobdock'::regnamespace and pg_has_role(relowner, 'usage') and relkind in ('r', 'v')
            and not has_table_privilege(role, oid, 'select')
    loop
        execute statement;
    end loop;
end $$;

grant execute on function may_reach, is_held, queue_state to public;
