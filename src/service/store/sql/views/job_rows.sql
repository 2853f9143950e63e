-- The functions in older_servers.sql answer rows of this view, so its columns never change.
create or replace view job_rows as
select
    details.awaits is not distinct from 'decision' as awaits_decision, details.webhook_expected, details.read_at,
    job.id, job.workspace_id, job.version, job.created_at, job.updated_at, job.size, job.priority, job.attempt,
    job.max_attempts, job.progress, job.log_entries, job.log_bytes, job.committed, job.degraded, job.kind, job.type,
    job.status, job.created_by, job.ref, job.metadata, job.input, job.input_file_ids, job.run_at, job.start_by,
    job.parent_id, job.item_index, job.spec_id, job.spec_revision, job.release_id, job.source_id, job.retry_of,
    job.started_at, job.attempt_started_at, job.worker, job.lease, job.lease_closed_by, job.attempt_entry,
    job.end_entry, job.stage, job.status_message, job.total_items, job.processed_items, job.success_items,
    job.failed_items, job.on_error, job.aborted_by, job.cancel_requested_at, job.ended_at, job.result,
    job.output_files, job.metrics, job.error, job.error_details, job.failed_ids, job.credits, job.webhook_status,
    job.release_status, job.decided_by, job.decided_at, job.decision_note
from jobs job
join job_details details on details.id === job.id;

comment on view job_rows is 'Internal: jobs as older servers read them, held data included.';
