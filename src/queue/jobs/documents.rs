//! The one way from rows to documents, and so the one place that applies holds.

use super::{
    Jobs,
    detail::{Detail, Progress},
    row::JobRow,
};
use crate::{
    model::{
        guidance::{Situation, Waiting, guide_job},
        job::{Decision, Gate, Item, WebhookStatus},
        job_fields::{Fields, Picked},
        job_request::ListItems,
    },
    queue::{access::Caller, prelude::*},
};

/// Whom a document is for.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    scopes: Scopes,
    /// Links to held files work only for as long as this caller may read them.
    caller: Option<&'a Caller>,
}

impl<'a> Viewer<'a> {
    pub fn of(caller: &'a Caller, workspace: WorkspaceId) -> Self {
        Self { scopes: caller.scopes_in(workspace), caller: Some(caller) }
    }

    /// Anyone who has the `read` scope, and no other.
    pub fn reader() -> Self {
        Self::with(Scopes::READ)
    }

    /// Anyone who has these scopes.  Not for a job that [`JobRow::has_personal_links`].
    pub fn with(scopes: Scopes) -> Self {
        Self { scopes, caller: None }
    }
}

impl Jobs {
    pub(in crate::queue) async fn document_for(
        &self,
        caller: &Caller,
        tenant: Tenant,
        row: JobRow,
    ) -> Result<Job> {
        self.document(tenant, Viewer::of(caller, tenant.id()), row).await
    }

    pub(in crate::queue) async fn summaries_for(
        &self,
        caller: &Caller,
        rows: Vec<JobRow>,
    ) -> Result<Vec<JobSummary>> {
        let waits = self.waits_of(&rows).await?;
        let summary = |(row, waiting): (JobRow, _)| {
            self.view(Viewer::of(caller, row.workspace_id), row, waiting).summary
        };
        Ok(rows.into_iter().zip(waits).map(summary).collect())
    }

    /// `row` has at least the detail that the fields need.
    pub(super) async fn picked_document(
        &self,
        caller: &Caller,
        tenant: Tenant,
        row: JobRow,
        fields: Option<&Fields>,
    ) -> Result<Picked<Job>> {
        let Some(fields) = fields else {
            return self.document_for(caller, tenant, row).await.map(Picked::Whole);
        };
        Ok(Picked::Part(match Detail::needed_for(Some(fields)) {
            Detail::Progress => Json::of(&Progress(&row, fields)),
            Detail::Summary => fields.pick(&self.summaries_for(caller, vec![row]).await?[0])?,
            Detail::Whole => fields.pick(&self.document_for(caller, tenant, row).await?)?,
        }))
    }

    /// The same for a list.
    pub(super) async fn picked_summaries(
        &self,
        caller: &Caller,
        rows: Vec<JobRow>,
        fields: Option<&Fields>,
    ) -> Result<Vec<Picked<JobSummary>>> {
        if let (Some(fields), Detail::Progress) = (fields, Detail::needed_in_list(fields)?) {
            return Ok(rows.iter().map(|row| Picked::Part(Json::of(&Progress(row, fields)))).collect());
        }
        let pick = |summary| match fields {
            Some(fields) => fields.pick(&summary).map(Picked::Part),
            None => Ok(Picked::Whole(summary)),
        };
        self.summaries_for(caller, rows).await?.into_iter().map(pick).collect()
    }

    pub(in crate::queue) async fn summary_page(
        &self,
        caller: &Caller,
        page: Page<JobRow>,
        fields: Option<&Fields>,
    ) -> Result<Page<Picked<JobSummary>>> {
        Ok(Page {
            items: self.picked_summaries(caller, page.items, fields).await?,
            next_cursor: page.next_cursor,
        })
    }

    pub(in crate::queue) async fn document(
        &self,
        tenant: Tenant,
        viewer: Viewer<'_>,
        row: JobRow,
    ) -> Result<Job> {
        if row.kind == JobKind::Batch {
            return Box::pin(self.batch_document(tenant, viewer, row)).await;
        }
        let waiting = self.waiting_of(&row).await?;
        Ok(self.view(viewer, row, waiting))
    }

    async fn batch_document(&self, tenant: Tenant, viewer: Viewer<'_>, row: JobRow) -> Result<Job> {
        let items = self.item_page(tenant, viewer.scopes, &row, &ListItems::default()).await?;
        let first = items.items.first().filter(|item| item.status == JobStatus::Pending);
        let waiting = match first {
            // Its first item can say more about the wait than the batch can.
            Some(first) if row.awaits == Some(WaitReason::Items) => {
                let first = self.rows.job_summaries(&tenant.into(), &[first.job_id]).await?.pop();
                self.waiting_of(first.as_ref().filter(|first| first.awaits.is_some()).unwrap_or(&row)).await?
            }
            _ => self.waiting_of(&row).await?,
        };
        let mut job = self.view(viewer, row, waiting);
        job.result = Some(Json::of(&items));
        Ok(job)
    }

    pub(in crate::queue) async fn item_page(
        &self,
        tenant: Tenant,
        scopes: Scopes,
        batch: &JobRow,
        request: &ListItems,
    ) -> Result<Page<Item>> {
        let page = self.batches.item_page(tenant, batch.id, request).await?;
        Ok(page.map(|(item, is_held)| {
            match (is_held || batch.is_held_from_above) && !scopes.has(Scope::Release) {
                true => Item { result: None, error: None, ..item },
                false => item,
            }
        }))
    }

    pub(in crate::queue) fn view(&self, viewer: Viewer, mut row: JobRow, waiting: Option<Waiting>) -> Job {
        let scopes = viewer.scopes;
        let held = row.has_held_output();
        if !scopes.has(Scope::Release) {
            row.hide_what_is_held();
        }
        let waiting_for =
            if row.kind == JobKind::Batch { row.awaits } else { waiting.map(|waiting| waiting.reason) };
        let gate = if row.requires_approval { Gate::Start } else { Gate::Result };
        let mut output_files = row.output_files.unwrap_or_default();
        for file in &mut output_files {
            let only_for = viewer.caller.filter(|_| held || file.withheld);
            file.download_url = self.access.download_url(row.workspace_id, file.file_id, only_for);
        }
        let is_expected = row.webhook_expected && !row.status.is_terminal();
        let expected = if is_expected { WebhookStatus::Pending } else { WebhookStatus::None };
        let of_items = |count: Option<i64>| (row.kind == JobKind::Batch).then(|| count.unwrap_or(0));
        let mut summary = JobSummary {
            job_id: row.id,
            workspace_id: row.workspace_id,
            job_type: row.job_type,
            status: row.status,
            terminal: row.status.is_terminal(),
            settled: row.is_settled,
            succeeded: row.has_succeeded,
            waiting_for: waiting_for.map(|reason| reason.public_name().to_owned()),
            suspended: row.is_suspended,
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
            held_items: of_items(row.held_items),
            released_items: of_items(row.released_items),
            rejected_items: of_items(row.rejected_items),
            attempt: row.attempt,
            max_attempts: Some(row.max_attempts).filter(|most| *most > 0),
            timeout_seconds: row.timeout_seconds,
            priority: row.priority,
            concurrency_key: row.concurrency_key,
            rate_key: row.rate_key,
            dedupe_key: row.dedupe_key,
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
                .map(|(start, end)| (end - start).num_milliseconds().max(0)),
            cancel_requested_at: row.cancel_requested_at,
            parent_job_id: row.parent_id,
            spec_id: row.spec_id,
            release_job_id: row.release_id,
            source_job_id: row.source_id,
            retry_of: row.retry_of,
            retry_job_id: row.retried_as,
            revised_as_job_id: row.revised_as,
            after: row.after_ids.unwrap_or_default(),
            on_dependency_failure: row.on_dependency_failure,
            spawned_by_job_id: row.spawned_by,
            step: row.step,
            schedule_name: row.schedule_name,
            scheduled_for: row.scheduled_for,
            gate: row.release_status.map(|_| gate),
            release_status: row.release_status,
            held,
            decision: row.decided_by.zip(row.decided_at).map(|(by, at)| Decision {
                by,
                at,
                note: row.decision_note,
                via: row.decided_via,
                edited: row.is_edited,
                original: row.original,
            }),
            webhook_status: row.webhook_status.unwrap_or(expected),
            job_size: row.size,
            credits_charged: row.credits,
            log_location: format!("{}/v1/jobs/{}/logs", self.common.settings.public_url, row.id),
            poll_after_ms: None,
            poll_hint: String::new(),
            next_steps: Vec::new(),
        };
        let situation = Situation {
            kind: row.kind,
            waiting,
            has_committed: row.has_committed,
            is_retried: row.is_retried,
            is_announced: row.webhook_expected,
            scopes,
            now: row.read_at,
        };
        guide_job(&mut summary, situation);
        if summary.terminal
            && let Some(steps) = self.job_types.built_ins.steps_after(&summary)
        {
            summary.next_steps = steps;
        }
        Job { summary, input: row.input, result: row.result }
    }
}
