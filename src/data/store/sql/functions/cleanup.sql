-- What a spec owns, and removing it.

create or replace function search_table(spec_id uuid, generation int) returns text
language sql immutable
return 'search_' || replace(spec_id::text, '-', '') || '_' || generation::text;

-- Dropping a table waits for its readers, so the specs' tables are only noted here, and dropped later.
create or replace function delete_specs(spec_ids uuid[]) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[];
begin
    with deleted as (
        delete from specs where id = any (spec_ids) returning *
    ), orphaned as (
        insert into orphan_tables (name)
        select owned from deleted, unnest(array[table_name, search_table(id, search_generation)]) owned
        where owned is not null
    )
    select array_agg(spec_changed(workspace_id, id)) into changes from deleted;
    return changes;
end $$;

-- Deletes the specs of deleted workspaces, and drops the orphaned and abandoned tables that nobody is using. The rest
-- wait for the next call.
create or replace function clean_up_specs() returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[] := delete_specs(array(
        select spec.id
        from workspaces workspace
        join specs spec on spec.workspace_id === workspace.id
        where workspace.deleted_at is not null
        limit 1000
        for update of spec skip locked));
    orphan text;
begin
    insert into orphan_tables (name) select * from abandoned_staged_tables() on conflict do nothing;
    perform set_config('lock_timeout', '100ms', true);
    for orphan in select name from orphan_tables limit 20 for update skip locked loop
        begin
            execute format('drop table if exists jobdock.%I cascade', orphan);
            delete from orphan_tables where name = orphan;
        exception when lock_not_available then
            null;
        end;
    end loop;
    return changes;
end $$;

-- Older servers call it by this name.
create or replace function drop_orphan_tables() returns void
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    perform clean_up_specs();
end $$;
