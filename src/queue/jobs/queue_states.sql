-- How a pending job stands in its queue. The figures of queues and the filter `queueState` both take it from here.
--
--   ready     it lacks only a worker, or a free slot under a cap
--   limited   it is due, but a key, a rate limit, its spec's earlier jobs or its type's pause holds it back
--   not_due   it waits for a time, other jobs, a callback or a person

-- Their jobs await a worker like any others, but claims pass them by.
create view held_back_types as
select name from job_types job_type
where paused or (rate_by = 'type' and rate_limit <= (
    select sum(starts) from rate_starts
    where (workspace_id, type, key) = ('00000000-0000-0000-0000-000000000000', job_type.name, 'type')
        and at >= statement_timestamp() - make_interval(secs => rate_seconds)));

comment on view held_back_types is 'Internal: the types that are paused, or whose shared rate limit has no room.';

-- Null for a batch or a release job, which is in no queue.
create function queue_state(awaits text, is_type_held_back boolean) returns text
language sql immutable
return case
    when awaits in ('worker', 'check') and not is_type_held_back then 'ready'
    when awaits in ('worker', 'check', 'key', 'rate', 'spec') then 'limited'
    when awaits in ('time', 'dependencies', 'approval', 'children', 'callback') then 'not_due'
end;

create function queue_state_of(workspace uuid, of_type text, of_job uuid) returns text
language plpgsql stable as $$
begin
    return (
        select queue_state(awaits, exists (select from held_back_types where name = of_type)) from pending_jobs
        where (workspace_id, type, job_id) = (workspace, of_type, of_job) and of_type <> 'batch');
end $$;
