-- The release jobs that wait for a person.

-- Oldest first. `reasons` has `decision`, `start_decision` or both.
create function undecided_jobs(reach uuid[], allowed_types text[], reasons text[], after uuid, most int) returns uuid[]
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return array(
        select undecided.job_id
        from workspaces_within(reach) workspace
        cross join unnest(reasons) reason
        cross join lateral undecided_jobs_of_each_type(workspace, allowed_types, reason, after, most) undecided(job_id)
        order by undecided.job_id
        limit most);
end $$;

-- It hops along `awaited_decisions` from one type to the next, so it passes no job of another gate or type.
create function undecided_jobs_of_each_type(workspace uuid, allowed_types text[], reason text, after uuid, most int)
returns setof uuid
language plpgsql stable as $$
declare
    release_type text collate "C" := '';
begin
    loop
        release_type := (
            select type from pending_jobs
            where awaits in ('decision', 'start_decision')
                and workspace_id = workspace and awaits = reason and type > release_type
            order by type
            limit 1);
        exit when release_type is null;
        continue when not may_use(allowed_types, counted_type('release', release_type, input => null));

        return query
        select job_id from pending_jobs
        where awaits in ('decision', 'start_decision')
            and workspace_id = workspace and awaits = reason and type = release_type and job_id > after
        order by job_id
        limit most;
    end loop;
end $$;
