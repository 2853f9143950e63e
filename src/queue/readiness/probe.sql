-- A write that leaves nothing behind, but needs this much room and is replicated like any other.
create function probe_writes(bytes int) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    written tid;
begin
    insert into write_probes (filling) values (repeat('.', bytes)) returning ctid into written;
    delete from write_probes where ctid = written;
    return null;
end $$;
