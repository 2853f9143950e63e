-- The sum of a workspace's rows is the size of its files. storage.sql keeps it so.
create table jobdock.storage_counts (
    workspace_id uuid not null,
    id uuid not null default gen_random_uuid(),
    bytes bigint not null,
    primary key (workspace_id, id)
) with (fillfactor = 30);

insert into jobdock.storage_counts (workspace_id, bytes)
select workspace_id, sum(size) from jobdock.files where state in ('stored', 'dropped') group by workspace_id;

-- It served that sum, and the planner would also walk it to find one file.
drop index jobdock.files_by_workspace;
