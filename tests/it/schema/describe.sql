-- The tables, types and indexes that the migrations make, as statements. Unlike pg_dump, it says the same on every
-- version of PostgreSQL. The tables of specs are left out.
with own_table as (
    select oid, relname, relpersistence, reloptions from pg_class
    where relnamespace = 'jobdock'::regnamespace and relkind = 'r' and relname !~ '^(data|search|staged)_'
), own_type as (
    select oid, relname from pg_class
    where relnamespace = 'jobdock'::regnamespace and relkind = 'c'
        and 'type ' || relname <> all (array(select unnest(internal_names) from jobdock.installation))
), part as (
    select attrelid as owner, 1 as kind, attnum as place, concat_ws(' ',
        quote_ident(attname),
        format_type(atttypid, atttypmod),
        'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
        case when attnotnull then 'NOT NULL' end,
        case attgenerated when 's' then 'GENERATED ALWAYS AS (' || pg_get_expr(adbin, adrelid) || ') STORED'
            else 'DEFAULT ' || pg_get_expr(adbin, adrelid) end) as definition
    from pg_attribute
    join pg_type on pg_type.oid = atttypid
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attnum > 0 and not attisdropped
    union all
    select conrelid, 2, 0, format('CONSTRAINT %I %s', conname, pg_get_constraintdef(oid, true))
    from pg_constraint
    where contype in ('p', 'u', 'c')
), body as (
    select owner, E'(\n    ' || string_agg(definition, E',\n    ' order by kind, place, definition collate "C") || E'\n)'
        as parts
    from part
    group by owner
), statement(section, name, kind, text) as (
    select 1, relname, 0, format(E'\nCREATE TYPE %s AS %s;', oid::regclass, parts)
    from own_type join body on owner = oid
    union all
    select 2, relname, 0, format(E'\nCREATE %sTABLE %s %s%s;',
        case relpersistence when 'u' then 'UNLOGGED ' end, oid::regclass, parts,
        ' WITH (' || array_to_string(reloptions, ', ') || ')')
    from own_table join body on owner = oid
    union all
    select 2, relname, 1, replace(pg_get_indexdef(indexrelid, 0, true), ' USING btree', '') || ';'
    from own_table join pg_index on indrelid = own_table.oid
    where not exists (select from pg_constraint where conindid = indexrelid and conrelid = indrelid)
    union all
    select 3, relname, 0,
        format(E'\nALTER TABLE %s ADD %s;', conrelid::regclass, pg_get_constraintdef(pg_constraint.oid, true))
    from own_table join pg_constraint on conrelid = own_table.oid and contype = 'f'
)
select string_agg(readable, E'\n' order by section, name, kind, text collate "C") || E'\n'
from statement,
    -- PostgreSQL writes a cast after every text literal. That of an array is needed, and stays.
    regexp_replace(text, $$'::text(?!\[)$$, $$'$$, 'g') without_casts,
    replace(without_casts, ' WHERE ', E'\n    WHERE ') readable;
