-- In version 0.1.0, `submit` had no options. The form with them takes over its grants. If a view or a function of the
-- user's is bound to the old form, that stays under the name `first_submit`.
do $$
declare
    first regprocedure := to_regprocedure('jobdock.submit(text, text, jsonb)');
    statement text;
begin
    if first is null then
        return;
    end if;
    alter function jobdock.submit rename to first_submit;

    -- It gets its body when the functions are installed.
    create function jobdock.submit(workspace text, type text, input jsonb default '{}', options jsonb default '{}')
    returns uuid language sql return null::uuid;
    revoke execute on function jobdock.submit from public;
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
    end;
end $$;
