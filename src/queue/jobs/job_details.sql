create view job_details as
select
    job.*,
    case
        when status <> 'pending' then null
        when waits_for is not null and (kind = 'batch' or run_at > statement_timestamp()) then waits_for
        -- Worked out, since looking it up would slow every read. So it does not tell of the moment of a check, and
        -- `read_key_and_rate_waits` has the last word on keys and rates.
        when kind = 'work' then wait_reason(job, checked => true, now => statement_timestamp())
        else (
            select awaits from pending_jobs pending
            where (pending.workspace_id, pending.type, pending.job_id) = (job.workspace_id, job.type, job.id))
    end as awaits,
    not is_settled(job) and exists (
        select from webhooks webhook
        where serves(webhook.owner_id, job.workspace_id) and webhook.enabled
            and may_use(webhook.types, counted_type(job.kind, job.type, job.input))
            and wants(webhook.events, case
                when is_open(job.status) then event_of_ending(
                    job.kind, 'completed', job.release_status, job.parent_id, job.requires_approval)
                else 'release.released'
            end)
    ) as webhook_expected,
    statement_timestamp() as read_at,
    original is not null as is_edited,
    status = 'pending' and lease_closed_by is not distinct from 'suspend' as is_suspended,
    committed or has_committed_failure as has_committed,
    counted_type(kind, type, input) as counted_type,
    -- Set in the snapshot for a webhook.
    false as is_result_omitted
from jobs job;

comment on view job_details is 'Internal: jobs as the service reads them, held data included.';

create view job_progress as
select
    id, workspace_id, status, version, stage, progress, attempt, webhook_status,
    counted_type(kind, type, input) as counted_type,
    is_settled(job) as is_settled,
    has_succeeded(job) as has_succeeded
from jobs job;

comment on view job_progress is 'Internal: how far jobs have got. It must have nothing that a hold hides.';
