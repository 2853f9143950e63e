-- Drops the internal functions, views, types and operators, so that migrations can change the tables freely. It goes by
-- name and arguments, as users may keep objects of their own in the schema. It never cascades: if one of theirs depends
-- on something internal, the upgrade fails and names it.
do $$
declare
    internal text[] := (select internal_names from installation);
    documented_views text[] := current_setting('jobdock.documented_views');
    schema regnamespace := 'jobdock';
    routines oid[] := array(
        select oid from pg_proc
        where pronamespace = schema
            and format('routine %s(%s)', proname, oidvectortypes(proargtypes)) = any (internal));
    statement text;
begin
    for statement in
        select format('drop trigger %I on %s', tgname, tgrelid::regclass) from pg_trigger where tgfoid = any (routines)
    loop
        execute statement;
    end loop;

    -- A view of nulls depends on nothing, but keeps its grants and the views that are built on it.
    for statement in
        select format('create or replace view %s as select %s', attrelid::regclass, string_agg(
            format('null::%s %s as %I',
                format_type(atttypid, atttypmod), 'collate ' || nullif(attcollation, 0)::regcollation, attname),
            ', ' order by attnum))
        from pg_class join pg_attribute on attrelid = pg_class.oid
        where relnamespace = schema and relkind = 'v' and attnum > 0
            and ('view ' || relname = any (internal) or relname = any (documented_views))
        group by attrelid
    loop
        execute statement;
    end loop;

    -- Within one statement, objects may depend on each other.
    for statement in
        select format('drop %s %s', kind, string_agg(name, ', '))
        from (
            select 1, 'operator', oid::regoperator::text from pg_operator
            where oprnamespace = schema and 'operator ' || oprname = any (internal)
            union all
            select 2, 'routine', unnest(routines)::regprocedure::text
            union all
            select 3, 'view', oid::regclass::text from pg_class
            where relnamespace = schema and relkind = 'v' and 'view ' || relname = any (internal)
            union all
            select 4, 'type', oid::regclass::text from pg_class
            where relnamespace = schema and relkind = 'c' and 'type ' || relname = any (internal)
        ) object(place, kind, name)
        group by place, kind
        order by place
    loop
        execute statement;
    end loop;
end $$;
