-- The sum of all tallies that have been folded, for the metrics. See type_totals.sql.
create table jobdock.type_totals (
    type text collate "C" primary key,
    completed bigint not null,
    failed bigint not null,
    cancelled bigint not null,
    interrupted bigint not null,
    wait_ms bigint not null,
    run_ms bigint not null
) with (fillfactor = 50);

insert into jobdock.type_totals
select type, sum(completed), sum(failed), sum(cancelled), sum(interrupted), sum(wait_ms), sum(run_ms)
from jobdock.tallies
where writer <= 0
group by type;

-- These kept the share of deleted workspaces.
delete from jobdock.tallies where workspace_id = '00000000-0000-0000-0000-000000000000';
