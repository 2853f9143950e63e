-- A submit in SQL that found a twin counts only once its transaction commits, and by then the twin may have started
-- without seeing that transaction's changes. So the request is kept, and submitted again after the commit.

create function defer_resubmit(request requested_job, twin_id uuid) returns change[]
language plpgsql as $$
begin
    -- A twin that this transaction wrote cannot start before it commits.
    perform from jobs where workspace_id = request.workspace_id and id = twin_id and xmin = pg_current_xact_id()::xid;
    if found then
        return null;
    end if;
    request.idempotency_key := null;
    insert into deferred_work (workspace_id, task, job_id, request)
    values (request.workspace_id, 'resubmit', twin_id, to_jsonb(request));
    return array[signal(request.workspace_id, 'checks')];
end $$;

-- Each may take a subtransaction, and PostgreSQL slows down beyond 64 of those.
create function resubmit_deduplicated(out done int, out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    work record;
    made record;
    is_put_off boolean;
begin
    done := 0;
    for work in select * from lock_deferred_work('{resubmit}', most => 50) loop
        is_put_off := false;
        if (select is_open(status) and started_at is null from jobs
            where workspace_id = work.workspace_id and id = work.job_id) is not true
        then
            begin
                made := create_job(
                    work.workspace_id,
                    (select jsonb_populate_record(null::requested_job, request)
                        from deferred_work where ctid = work.work_row),
                    checked => false, patience => '10ms');
                changes := changes || made.changes;
                is_put_off := made.outcome = 'full';
            exception
                -- Another open transaction has the key.
                when lock_not_available then is_put_off := true;
                -- An input file has expired, so no job can be made of it.
                when foreign_key_violation then null;
            end;
        end if;

        if is_put_off then
            update deferred_work set due_at = clock_timestamp() + interval '1 second' where ctid = work.work_row;
        else
            delete from deferred_work where ctid = work.work_row;
        end if;
        done := done + 1;
    end loop;
end $$;
