//! The one way from rows to documents, and so the one place that applies holds.

use super::{Caller, Service, store::JobRow};
use crate::{
    auth::{Link, Tenant},
    model::{
        access::{Scope, Scopes},
        error::Result,
        guidance::guide_job,
        id::JobId,
        job::{Decision, Item, Job, JobSummary, ReleaseStatus, WebhookStatus},
        job_request::{ListItems, Statuses},
        job_state::JobKind,
        json::Json,
        page::{Page, Window},
    },
};

/// A source is held from its creation until it is released. Any other ending holds it for good.
fn is_held(release_job: Option<JobId>, release_status: Option<ReleaseStatus>) -> bool {
    release_job.is_some() && release_status != Some(ReleaseStatus::Released)
}

pub(super) fn is_hidden(row: &JobRow, scopes: Scopes) -> bool {
    is_held(row.release_id, row.release_status) && !scopes.has(Scope::Release)
}

impl Service {
    pub(super) async fn job_for(&self, caller: &Caller, tenant: Tenant, row: JobRow) -> Result<Job> {
        self.job_document(tenant, caller.scopes_in(tenant.id()), row).await
    }

    pub(super) fn summary_for(&self, caller: &Caller, row: JobRow) -> JobSummary {
        self.view(caller.scopes_in(row.workspace_id), row).summary
    }

    pub(super) async fn job_document(&self, tenant: Tenant, scopes: Scopes, row: JobRow) -> Result<Job> {
        let kind = row.kind;
        let mut job = self.view(scopes, row);
        if kind == JobKind::Batch {
            job.result = Some(Json::of(
                &Box::pin(self.item_page(tenant, scopes, job.job_id, &ListItems::default())).await?,
            ));
        }
        Ok(job)
    }

    pub(super) async fn item_page(
        &self,
        tenant: Tenant,
        scopes: Scopes,
        batch: JobId,
        request: &ListItems,
    ) -> Result<Page<Item>> {
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let rows = self.store.items(tenant, batch, Statuses::or_all(&request.status), &window).await?;
        let fitting = rows.iter().position(|row| row.overflows).unwrap_or(usize::MAX);
        Ok(window.page_cut_at(rows, fitting, |row| row.item_index).map(|row| {
            let shown = !is_held(row.release_id, row.release_status) || scopes.has(Scope::Release);
            Item {
                index: row.item_index,
                reference: row.reference,
                job_id: row.id,
                status: row.status,
                result: row.result.filter(|_| shown),
                error: row.error.filter(|_| shown),
                release_job_id: row.release_id,
            }
        }))
    }

    fn view(&self, scopes: Scopes, mut row: JobRow) -> Job {
        if is_hidden(&row, scopes) {
            (row.result, row.output_files, row.metrics) = (None, None, None);
            (row.status_message, row.error, row.failed_ids) = (None, None, None);
            if let Some(details) = row.error_details.as_mut().and_then(|details| details.as_object_mut()) {
                details.retain(|key, value| key == "code" || (key == "committed" && value.is_boolean()));
            }
        }
        let mut output_files = row.output_files.unwrap_or_default();
        for file in &mut output_files {
            let (link, _) =
                self.keys.sign_link(&Link::Download { workspace: row.workspace_id, file: file.file_id });
            file.download_url = self.url(format_args!("/v1/downloads/{link}"));
        }
        let expected = if row.webhook_expected { WebhookStatus::Pending } else { WebhookStatus::None };
        let mut summary = JobSummary {
            job_id: row.id,
            workspace_id: row.workspace_id,
            job_type: row.job_type,
            status: row.status,
            terminal: row.status.is_terminal(),
            version: row.version,
            created_by: row.created_by,
            reference: row.reference,
            metadata: row.metadata,
            stage: row.stage,
            progress: row.progress,
            status_message: row.status_message,
            input_file_ids: row.input_file_ids.unwrap_or_default(),
            output_files,
            metrics: row.metrics,
            degraded: row.degraded,
            error: row.error,
            error_details: row.error_details,
            failed_ids: row.failed_ids.unwrap_or_default(),
            total_items: row.total_items,
            processed_items: row.processed_items,
            success_items: row.success_items,
            failed_items: row.failed_items,
            attempt: row.attempt,
            max_attempts: Some(row.max_attempts).filter(|most| *most > 0),
            priority: row.priority,
            worker: row.worker,
            run_at: row.run_at,
            start_by: row.start_by,
            created_at: row.created_at,
            updated_at: row.updated_at,
            start_time: row.started_at,
            end_time: row.ended_at,
            duration_ms: row
                .started_at
                .zip(row.ended_at)
                .map(|(start, end)| (end - start).num_milliseconds()),
            cancel_requested_at: row.cancel_requested_at,
            parent_job_id: row.parent_id,
            spec_id: row.spec_id,
            release_job_id: row.release_id,
            source_job_id: row.source_id,
            retry_of: row.retry_of,
            release_status: row.release_status,
            held: is_held(row.release_id, row.release_status),
            decision: row.decided_by.zip(row.decided_at).map(|(by, at)| Decision {
                by,
                at,
                note: row.decision_note,
            }),
            webhook_status: row.webhook_status.unwrap_or(expected),
            job_size: row.size,
            credits_charged: row.credits,
            log_location: self.url(format_args!("/v1/jobs/{}/logs", row.id)),
            poll_after_ms: None,
            poll_hint: String::new(),
            next_steps: Vec::new(),
        };
        guide_job(&mut summary, row.kind, row.awaits, scopes, row.read_at);
        if summary.terminal
            && let Some(steps) = self.built_ins.steps_after(&summary)
        {
            summary.next_steps = steps;
        }
        Job { summary, input: row.input, result: row.result }
    }
}
