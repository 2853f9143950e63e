//! A job as the database answers it.

use crate::{
    model::job::{OnDependencyFailure, OutputFile, ReleaseStatus, WebhookStatus},
    queue::prelude::*,
};

/// A job as it is stored, held data included. It is not serializable: the service makes the document.
#[derive(Clone, Default, sqlx::FromRow)]
pub struct JobRow {
    pub id: JobId,
    pub workspace_id: WorkspaceId,
    #[sqlx(rename = "type")]
    pub job_type: String,
    /// The type by which a token's `types` judge it: a batch's items', or a release job's source's.
    pub counted_type: String,
    pub status: JobStatus,
    pub kind: JobKind,
    /// `None` unless it is pending.
    pub awaits: Option<WaitReason>,
    pub version: i64,
    pub created_by: String,
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub metadata: Option<Json>,
    pub input: Option<Json>,
    pub input_file_ids: Option<Vec<FileId>>,
    pub size: i64,
    pub priority: i32,
    pub attempt: i32,
    pub max_attempts: i32,
    pub worker: Option<String>,
    pub lease: Option<Uuid>,
    pub stage: Option<String>,
    pub progress: i32,
    pub status_message: Option<String>,
    pub total_items: Option<i64>,
    pub processed_items: Option<i64>,
    pub success_items: Option<i64>,
    pub failed_items: Option<i64>,
    pub held_items: Option<i64>,
    pub released_items: Option<i64>,
    pub rejected_items: Option<i64>,
    pub is_settled: bool,
    pub has_succeeded: bool,
    pub result: Option<Json>,
    #[sqlx(json(nullable))]
    pub output_files: Option<Vec<OutputFile>>,
    pub metrics: Option<Json>,
    pub degraded: bool,
    pub error: Option<String>,
    pub error_details: Option<serde_json::Value>,
    pub failed_ids: Option<Vec<String>>,
    pub credits: Option<f64>,
    pub parent_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    pub release_id: Option<JobId>,
    pub source_id: Option<JobId>,
    pub retry_of: Option<JobId>,
    pub retried_as: Option<JobId>,
    /// It has a retry, or is a batch whose unsuccessful items each have one.
    pub is_retried: bool,
    /// It, or an item of it that did not complete, has said that its effect cannot be undone.
    pub has_committed: bool,
    pub revised_as: Option<JobId>,
    pub after_ids: Option<Vec<JobId>>,
    pub on_dependency_failure: Option<OnDependencyFailure>,
    pub spawned_by: Option<JobId>,
    pub step: Option<String>,
    pub concurrency_key: Option<String>,
    pub rate_key: Option<String>,
    pub dedupe_key: Option<String>,
    pub timeout_seconds: Option<i32>,
    pub schedule_name: Option<String>,
    pub scheduled_for: Option<DateTime<Utc>>,
    pub traceparent: Option<String>,
    pub is_suspended: bool,
    pub requires_approval: bool,
    pub release_status: Option<ReleaseStatus>,
    /// Its output is only for those who have the release scope.
    pub is_held: bool,
    /// So are its input and its output, because of a hold on a job above it.
    pub is_held_from_above: bool,
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
    pub decision_note: Option<String>,
    pub decided_via: Option<String>,
    pub is_edited: bool,
    pub original: Option<Json>,
    pub webhook_status: Option<WebhookStatus>,
    /// An endpoint wants the event for its end or, if it has ended, for its release.
    pub webhook_expected: bool,
    /// Only in the snapshot for a webhook.
    pub is_result_omitted: bool,
    pub run_at: Option<DateTime<Utc>>,
    pub start_by: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    pub cancel_requested_at: Option<DateTime<Utc>>,
    /// The database's clock.
    pub read_at: DateTime<Utc>,
}

/// Selects a [`JobRow`] from rows of the view `job_details`. A `summary` leaves out the payloads, which may be large.
macro_rules! select_job {
    (summary $rest:literal) => { select_job!(@ "null::json as input, null::json as result, null::json as original", $rest) };
    ($rest:literal) => { select_job!(@ "input, result, original", $rest) };
    (@ $payloads:literal, $rest:literal) => {
        concat!(
            "select id, workspace_id, kind, type, status, awaits, version, created_by, ref, metadata, input_file_ids, size,
                priority, attempt, max_attempts, worker, lease, stage, progress, status_message, total_items,
                processed_items, success_items, failed_items, output_files, metrics, degraded, error, error_details,
                failed_ids, credits, parent_id, spec_id, release_id, source_id, retry_of, release_status,
                decided_by, decided_at, decision_note, webhook_status, webhook_expected, run_at, start_by, created_at,
                updated_at, started_at, ended_at, cancel_requested_at, read_at, revised_as, after_ids,
                on_dependency_failure, spawned_by, step, requires_approval, decided_via,
                concurrency_key, rate_key, dedupe_key, timeout_seconds, schedule_name, scheduled_for, traceparent,
                retried_as, has_committed is true as has_committed, coalesce(counted_type, type) as counted_type,
                jobdock.is_held(release_id, release_status, requires_approval) as is_held,
                jobdock.is_held_from_above(workspace_id, hold_parent_id) as is_held_from_above,
                held_items, released_items, rejected_items,
                jobdock.is_settled(status, release_status, held_items) as is_settled,
                jobdock.has_succeeded(status, release_status, held_items, rejected_items) as has_succeeded,
                jobdock.is_retried(retried_as, retried_items, failed_items) as is_retried,
                is_result_omitted is true as is_result_omitted,
                is_suspended is true as is_suspended, is_edited is true as is_edited, ",
            $payloads, " ", $rest
        )
    };
}
pub(in crate::queue) use select_job;
