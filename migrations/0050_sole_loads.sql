-- Version 0.1.0 did not note which load brought a table's rows (origins.sql), so the note is made up from that job, if
-- it is still kept. Such a load was one transaction. So is an update of every row, of which only the statistics tell.
do $$
declare
    loaded record;
    xid bigint;
begin
    for loaded in
        select spec.id, spec.table_name, latest.input, latest.input_file_ids, latest.metrics
        from jobdock.specs spec
        cross join lateral (
            select * from jobdock.jobs
            where workspace_id = spec.workspace_id and spec_id = spec.id and type = 'data_load' and status = 'completed'
            order by ended_at desc
            limit 1
        ) latest
        where spec.sole_load is null
            and latest.result ->> 'rowCount' = latest.metrics ->> 'recordsWritten'
            and pg_stat_get_tuples_updated(to_regclass('jobdock.' || quote_ident(spec.table_name))) = 0
    loop
        execute format('select xmin::text::bigint from jobdock.%I order by _row limit 1', loaded.table_name) into xid;
        update jobdock.specs
        set sole_load = jsonb_build_object(
            'file_id', coalesce((loaded.input ->> 'fileId')::uuid, loaded.input_file_ids[1]),
            'on_bad_row', coalesce(loaded.input ->> 'onBadRow', 'fail'),
            'row_count', (loaded.metrics ->> 'recordsWritten')::bigint,
            'first_xid', xid,
            'last_xid', xid)
        where id = loaded.id;
    end loop;
end $$;
