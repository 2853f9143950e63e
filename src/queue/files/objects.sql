-- Files whose bytes are in the object store. An object is `writing` until it is `whole` and holds a file, or else is
-- `abandoned`. A request that timed out may still reach the store later, so an abandoned object is removed twice, and
-- is `removed` for the day in between.

-- If its server dies, it is removed a day later, as is the unfinished file.
create function begin_object(workspace uuid) returns uuid
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    object uuid := gen_random_uuid();
begin
    insert into file_objects (workspace_id, id, state, remove_at)
    values (workspace, object, 'writing', statement_timestamp() + interval '1 day');
    return object;
end $$;

create function attach_object(workspace uuid, object uuid, file uuid) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    update file_objects set state = 'whole', file_id = file, upload_id = null, remove_at = '-infinity'
    where (workspace_id, id) = (workspace, object) and state = 'writing';
    if not found then
        perform refuse('not_found', 'The upload has expired.');
    end if;
end $$;

-- False if the file has gone, or has been moved by someone else.
create function attach_moved_object(workspace uuid, object uuid, file uuid) returns boolean
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    perform from files where (id, workspace_id) = (file, workspace) for no key update;
    if not found or exists (select from file_objects where (file_id, workspace_id) = (file, workspace)) then
        return false;
    end if;
    perform attach_object(workspace, object, file);
    return true;
end $$;

-- Takes objects that are due, and puts them off while they are being removed. If that fails, they come due again.
create function take_unwanted_objects(most int) returns setof file_objects
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    return query
    update file_objects
    set remove_at = statement_timestamp() + interval '1 minute',
        state = case state when 'writing' then 'abandoned' else state end
    where (workspace_id, id) in (
        select workspace_id, id from file_objects
        where file_id is null and remove_at <= statement_timestamp()
        order by remove_at
        limit most
        for no key update skip locked)
    returning *;
end $$;

-- `removed_as` is the state that it had when it was taken.
create function note_object_removed(workspace uuid, object uuid, removed_as text) returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    if removed_as = 'abandoned' then
        update file_objects set state = 'removed', remove_at = statement_timestamp() + interval '1 day'
        where (workspace_id, id) = (workspace, object);
    else
        delete from file_objects where (workspace_id, id) = (workspace, object);
    end if;
end $$;
