-- Retention deletes a file that no job uses. This keeps it for as long as a spec does, so that retention need not know
-- about specs.

create function jobdock.keep_file_of_spec() returns trigger
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    if exists (select from specs where file_id = old.id and workspace_id = old.workspace_id) then
        return null;
    end if;
    return old;
end $$;

create trigger keep_file_of_spec before delete on jobdock.files
for each row execute function jobdock.keep_file_of_spec();
