-- The `most` jobs that are nearest to `start` by way of dependencies and children, and the links among them.
create function read_workflow(
    workspace uuid, start uuid, allowed_types text[], most int, out job_ids uuid[], out links json, out is_cut boolean)
language plpgsql stable set search_path = jobdock, pg_temp as $$
declare
    visited int := 0;
    job uuid;
begin
    job_ids := array[start];
    while visited < cardinality(job_ids) and cardinality(job_ids) <= most loop
        visited := visited + 1;
        job := job_ids[visited];
        job_ids := job_ids || array(
            select id
            from (
                (select linked_id from job_links where (workspace_id, job_id) = (workspace, job) limit most)
                union
                (select job_id from job_links where workspace_id = workspace and linked_id = job
                    order by settled_order, job_id limit most)
            ) neighbour(id)
            where id <> all (job_ids) and may_use(allowed_types, counted_type_of(workspace, id))
            order by id);
    end loop;
    is_cut := cardinality(job_ids) > most;
    job_ids := job_ids[:most];

    select coalesce(json_agg(json_build_object('jobId', shown.id, 'waitsForJobId', linked_id, 'role', role)), '[]')
    into links
    from unnest(job_ids) shown(id)
    cross join lateral (
        select distinct linked_id, replace(role, 'former_', '') as role
        from job_links
        where (workspace_id, job_id) = (workspace, shown.id) and array_position(job_ids, linked_id) > 0
    ) link;
end $$;
