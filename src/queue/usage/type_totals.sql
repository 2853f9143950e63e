-- What the jobs of each type have come to since the beginning, in all workspaces. A backend's tally (writer > 0) is
-- added to `type_totals` in the statement that folds it, so a reader counts it exactly once.

create function read_type_totals() returns setof type_totals
language plpgsql stable set search_path = jobdock, pg_temp as $$
begin
    return query
    select type, sum(completed)::bigint, sum(failed)::bigint, sum(cancelled)::bigint, sum(interrupted)::bigint,
        sum(wait_ms)::bigint, sum(run_ms)::bigint
    from (
        select type, completed, failed, cancelled, interrupted, wait_ms, run_ms from type_totals
        union all
        select type, completed, failed, cancelled, interrupted, wait_ms, run_ms from tallies
        -- The conditions are spelled as the index unfolded_tallies is.
        where writer >= 0 and (writer > 0) is true
    ) part
    group by type;
end $$;
