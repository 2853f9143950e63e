-- What holds for all the functions above.

-- Queue tables swing between empty and huge faster than their statistics follow, and a plan made for
-- an empty table is ruinous on a full one. So each function plans once, along its indexes; see `===`.
do $$
declare
    routine regprocedure;
    -- These run only inside others, whose settings they inherit. Setting them again would add 7% to a submit or a claim.
    inherit constant name[] := '{admit, pending_room, insert_jobs, next_turns, lock_shares}';
begin
    for routine in
        select proc.oid from pg_proc proc join pg_language language on language.oid = proc.prolang
        where proc.pronamespace = 'jobdock'::regnamespace and language.lanname = 'plpgsql'
            and proc.proname <> all (inherit) and proc.proowner = (select oid from pg_roles where rolname = current_user)
    loop
        execute format(
            'alter function %s set search_path = jobdock, pg_temp set plan_cache_mode = force_generic_plan
            set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
            set enable_mergejoin = off set enable_material = off set jit = off', routine);
    end loop;
end $$;

revoke execute on all functions in schema jobdock from public;
-- A view's functions run with the rights of whoever reads it. This one reads no table.
grant execute on function may_reach to public;
