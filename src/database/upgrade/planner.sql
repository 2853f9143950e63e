-- Queue tables swing between empty and huge faster than their statistics follow, and a plan that was made for an empty
-- table is ruinous on a full one. So each statement is planned once, along its indexes. See also `===`.
--
-- A function that is called from outside says `set search_path = jobdock, pg_temp`, and this adds the planner's
-- settings to it. The functions that it calls inherit both. Setting them again in each would be slower.
--
-- tests/it/plans guards the five `enable_` settings: without any one of them, some operation reads far more. The other
-- two save time and not reads. Planning a statement takes longer than running it, and a scan that is switched off but
-- cannot be avoided looks so dear that PostgreSQL would compile the statement each time.
create function steer_planner() returns void
language plpgsql as $$
declare
    entry_point regprocedure;
begin
    for entry_point in
        select oid from pg_proc
        where pronamespace = 'jobdock'::regnamespace and pg_has_role(proowner, 'usage')
            and 'search_path=jobdock, pg_temp' = any (proconfig) and 'enable_seqscan=off' <> all (proconfig)
    loop
        execute format('
            alter function %s
            set plan_cache_mode = force_generic_plan
            set enable_seqscan = off
            set enable_bitmapscan = off
            set enable_hashjoin = off
            set enable_mergejoin = off
            set enable_material = off
            set jit = off', entry_point);
    end loop;
end $$;
