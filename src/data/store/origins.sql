-- Where a table's rows come from. While they all come from the spec's own file, an edit can read that file again.
--
-- A load that leaves no other rows than its own notes in specs.sole_load how many it wrote, and in which transactions.
-- A row that is added or updated later has another transaction's id, so nobody else needs to keep the note up to date.

-- The ids of the transactions that wrote the first and the last row.
create function writers_of_table(table_name text, out first_xid bigint, out last_xid bigint)
language plpgsql as $$
begin
    execute format(
        'select (select xmin::text::bigint from jobdock.%1$I order by _row limit 1),
            (select xmin::text::bigint from jobdock.%1$I order by _row desc limit 1)',
        table_name)
    into first_xid, last_xid;
end $$;

-- The file is null if it was read with options of its own, which the spec would not repeat.
create function note_sole_load(workspace uuid, of_spec uuid, file uuid, on_bad_row text, row_count bigint)
returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update specs
    set sole_load = to_jsonb(writers_of_table(table_name))
        || jsonb_build_object('file_id', file, 'on_bad_row', on_bad_row, 'row_count', row_count)
    where id = of_spec and workspace_id = workspace;
end $$;

create function origin_of_rows(workspace uuid, of_spec uuid) returns jsonb
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    spec specs;
    note jsonb;
    found_rows record;
begin
    select * into spec from specs where id = of_spec and workspace_id = workspace;
    if spec.sql is null then
        return '{"origin": "no_rows"}';
    end if;
    note := spec.sole_load;

    -- Transaction ids have 32 bits, and wrap around.
    execute format(
        'select count(*), bool_and((xmin::text::bigint - $1) & 4294967295 <= ($2 - $1) & 4294967295) as are_untouched
        from jobdock.%I',
        spec.table_name)
    into found_rows
    using (note ->> 'first_xid')::bigint, (note ->> 'last_xid')::bigint;

    return case
        when found_rows.count = 0 then '{"origin": "no_rows"}'
        when found_rows.are_untouched and found_rows.count = (note ->> 'row_count')::bigint
            and note ->> 'file_id' is not null
        then note || '{"origin": "one_file"}'
        else '{"origin": "unknown"}'
    end;
end $$;
