-- What a spec owns, and removing it.

create function search_table(spec_id uuid, generation int) returns text
language sql immutable
return 'search_' || replace(spec_id::text, '-', '') || '_' || generation::text;

-- Retention deletes a file that no job uses. This keeps it for as long as a spec does, so that retention need not know
-- about specs.
create function keep_file_of_spec() returns trigger
language plpgsql set search_path = jobdock, pg_temp as $$
begin
    if exists (select from specs where file_id = old.id and workspace_id = old.workspace_id) then
        return null;
    end if;
    return old;
end $$;

create trigger keep_file_of_spec before delete on files for each row execute function keep_file_of_spec();

-- Dropping a table waits for its readers, so the specs' tables are only noted here, and dropped later.
create function delete_specs(workspace uuid, spec_ids uuid[]) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[];
begin
    with deleted as (
        delete from specs where id = any (spec_ids) and belongs_to(workspace_id, workspace) returning *
    ), orphaned as (
        insert into orphan_tables (name)
        select owned from deleted, unnest(array[table_name, search_table(id, search_generation)]) owned
        where owned is not null
        on conflict do nothing
    )
    select array_agg(spec_changed(workspace_id, id)) into changes from deleted;
    return changes;
end $$;

create function delete_spec(workspace uuid, of_spec uuid) returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    spec_table regclass := (
        select to_regclass(format('jobdock.%I', table_name)) from specs
        where (id, workspace_id) = (of_spec, workspace));
begin
    -- Their names are the operator's, and may tell of other workspaces.
    if has_dependents(spec_table) then
        perform refuse('in_use',
            'A view, a foreign key or the like depends on the spec''s table. Have it dropped in the database first.');
    end if;
    return delete_specs(workspace, array[of_spec]);
end $$;

-- Whether dropping the table would take `cascade`. Its own indexes, checks and the like go with it anyway.
create function has_dependents(spec_table regclass) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pg_class, pg_depend dependent
        where pg_class.oid = spec_table and deptype = 'n'
            and (refclassid, refobjid) in (('pg_class'::regclass, spec_table::oid), ('pg_type'::regclass, reltype))
            and not exists (
                select from pg_depend
                where (classid, objid) = (dependent.classid, dependent.objid)
                    and (refclassid, refobjid) = ('pg_class'::regclass, spec_table::oid) and deptype in ('a', 'i')));
end $$;

-- Deletes the specs of deleted workspaces, and drops the orphaned and abandoned tables that nobody is using. The rest
-- wait for the next call.
create function clean_up_specs() returns change[]
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    changes change[] := (
        select concatenated(delete_specs(workspace.id, array(
            select id from specs where workspace_id = workspace.id limit 1000 for update skip locked)))
        from workspaces workspace
        where workspace.deleted_at is not null);
    orphan text;
begin
    insert into orphan_tables (name) select * from abandoned_staged_tables() on conflict do nothing;
    perform set_config('lock_timeout', '100ms', true);
    for orphan in select name from orphan_tables order by random() limit 20 for update skip locked loop
        -- A spec's own table ends in its id, by which a job that is still running has locked it (`TableWriter::take`).
        continue when not pg_try_advisory_xact_lock(hashtextextended(
            substring(orphan from '[0-9a-f]{32}$')::uuid::text, 0));
        begin
            -- The rows of a deleted workspace must go, but what the operator has built on its table stays.
            execute format(
                case when has_dependents(to_regclass(format('jobdock.%I', orphan)))
                    then 'delete from jobdock.%I' else 'drop table if exists jobdock.%I' end,
                orphan);
            delete from orphan_tables where name = orphan;
        exception when lock_not_available or dependent_objects_still_exist or integrity_constraint_violation then
            null;
        end;
    end loop;
    return changes;
end $$;
