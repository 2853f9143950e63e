-- One commit for all the submits, reports and claims that have gathered, in that order. So a job can go to an idle
-- worker in the commit that stores it, and a report with a claim costs one flush.

-- The service sends it as `WorkspaceWork`, whose fields are in the same order.
create type workspace_work as (
    workspace_id uuid,
    requests requested_job[],
    -- Of the families of the completions and the reports, each once.
    root_ids uuid[],
    completions ending[],
    reports report[]
);

-- It commits before it answers. A function's answer is sent first, so a server that had frozen, and no longer read,
-- would keep its locks.
create procedure commit_together(
    work workspace_work[], claims claim[], is_shared boolean, patience text,
    inout receipts receipt[] default null, inout verdicts text[] default null,
    inout jobs claimed_job[] default null, inout summaries claim_summary[] default null,
    inout changes change[] default null)
language plpgsql as $$
declare
    written record := jobdock.write_together(work, claims, is_shared, patience);
begin
    receipts := written.receipts;
    verdicts := written.verdicts;
    jobs := written.jobs;
    summaries := written.summaries;
    changes := written.changes;
    commit;
end $$;

-- `work` is in the order of its workspaces. A wait for a lock that outlasts `patience` fails the whole statement.
create function write_together(
    work workspace_work[], claims claim[], is_shared boolean, patience text,
    out receipts receipt[], out verdicts text[],
    out jobs claimed_job[], out summaries claim_summary[], out changes change[])
language plpgsql set search_path = jobdock, pg_temp as $$
declare
    own workspace_work;
    claim claim;
    done record;
begin
    perform set_config('lock_timeout', patience, true);
    foreach own in array work loop
        if cardinality(own.requests) > 0 then
            done := create_jobs(own.workspace_id, own.requests, checked => true);
            receipts := receipts || receipts_for(own.workspace_id, done.job_ids, done.outcomes);
            changes := changes || done.changes;
        end if;
        if cardinality(own.root_ids) > 0 then
            done := take_reports(own.workspace_id, own.root_ids, own.completions, own.reports, waits => not is_shared);
            verdicts := verdicts || done.verdicts;
            changes := changes || done.changes;
        end if;
    end loop;
    foreach claim in array claims loop
        if claim.follows_reports and array_position(verdicts, null) is not null then
            summaries := array_append(summaries, null);
            continue;
        end if;
        done := claim_jobs(claim);
        jobs := jobs || done.jobs;
        summaries := summaries || done.summary;
        changes := changes || done.changes;
    end loop;
end $$;
