-- How many bytes each workspace stores. A file counts from when it has been received until it is removed.

create function stored_bytes(workspace uuid) returns bigint
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return (select coalesce(sum(bytes), 0) from storage_counts where workspace_id = workspace);
end $$;

-- It takes any row that is free, so nobody waits. A workspace has as many rows as it has had writers at once.
create function add_stored_bytes(workspace uuid, added bigint) returns void
language plpgsql as $$
declare
    free_row uuid := (select id from storage_counts where workspace_id = workspace limit 1 for update skip locked);
begin
    if free_row is null then
        insert into storage_counts (workspace_id, bytes) values (workspace, added);
    else
        update storage_counts set bytes = bytes + added where workspace_id = workspace and id = free_row;
    end if;
end $$;
