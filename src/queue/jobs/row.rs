//! A job as the database answers it.

use sqlx::{FromRow, Row, postgres::PgRow};

use crate::{
    model::job::{OnDependencyFailure, OutputFile, ReleaseStatus, WebhookStatus},
    queue::prelude::*,
};

/// Makes the struct, its columns and its decoding from one list, so that they agree on an order. Looking up this many
/// columns by name would take longer than decoding them. A field with no SQL is the column of its name.
macro_rules! job_row {
    ($($(#[$comment:meta])* $field:ident: $type:ty $(= $sql:literal)?,)*) => {
        /// A job as it is stored, held data included. It is not serializable: the service makes the document.
        #[derive(Clone, Default)]
        pub struct JobRow {
            $($(#[$comment])* pub $field: $type,)*
            pub output_files: Option<Vec<OutputFile>>,
            pub input: Option<Json>,
            pub result: Option<Json>,
            pub original: Option<Json>,
        }

        macro_rules! summary_columns {
            () => { concat!($($($sql, " as ",)? stringify!($field), ", ",)* "output_files") };
        }
        pub(in crate::queue) use summary_columns;

        /// From a row that begins with the columns of `select_job!`.
        impl FromRow<'_, PgRow> for JobRow {
            fn from_row(row: &PgRow) -> sqlx::Result<Self> {
                let mut places = 0_usize..;
                let mut next = || places.next().unwrap_or_default();
                Ok(Self {
                    $($field: row.try_get(next())?,)*
                    output_files: row.try_get::<Option<sqlx::types::Json<_>>, _>(next())?.map(|files| files.0),
                    input: row.try_get(next())?,
                    result: row.try_get(next())?,
                    original: row.try_get(next())?,
                })
            }
        }
    };
}

job_row! {
    id: JobId,
    workspace_id: WorkspaceId,
    job_type: String = "type",
    /// The type by which a token's `types` judge it: a batch's items', or a release job's source's.
    counted_type: String = "coalesce(counted_type, type)",
    status: JobStatus,
    kind: JobKind,
    /// `None` unless it is pending.
    awaits: Option<WaitReason>,
    version: i64,
    created_by: String,
    reference: Option<String> = "ref",
    metadata: Option<Json>,
    input_file_ids: Option<Vec<FileId>>,
    size: i64,
    priority: i32,
    attempt: i32,
    max_attempts: i32,
    worker: Option<String>,
    lease: Option<Uuid>,
    stage: Option<String>,
    progress: i32,
    status_message: Option<String>,
    total_items: Option<i64>,
    processed_items: Option<i64>,
    success_items: Option<i64>,
    failed_items: Option<i64>,
    held_items: Option<i64>,
    released_items: Option<i64>,
    rejected_items: Option<i64>,
    is_settled: bool = "jobdock.is_settled(status, release_status, held_items)",
    has_succeeded: bool = "jobdock.has_succeeded(status, release_status, held_items, rejected_items)",
    metrics: Option<Json>,
    degraded: bool,
    error: Option<String>,
    error_details: Option<serde_json::Value>,
    failed_ids: Option<Vec<String>>,
    credits: Option<f64>,
    parent_id: Option<JobId>,
    spec_id: Option<SpecId>,
    release_id: Option<JobId>,
    source_id: Option<JobId>,
    retry_of: Option<JobId>,
    retried_as: Option<JobId>,
    /// It has a retry, or is a batch whose unsuccessful items each have one.
    is_retried: bool = "jobdock.is_retried(retried_as, retried_items, failed_items)",
    /// It, or an item of it that did not complete, has said that its effect cannot be undone.
    has_committed: bool = "has_committed is true",
    revised_as: Option<JobId>,
    after_ids: Option<Vec<JobId>>,
    on_dependency_failure: Option<OnDependencyFailure>,
    spawned_by: Option<JobId>,
    step: Option<String>,
    concurrency_key: Option<String>,
    rate_key: Option<String>,
    dedupe_key: Option<String>,
    timeout_seconds: Option<i32>,
    schedule_name: Option<String>,
    scheduled_for: Option<DateTime<Utc>>,
    traceparent: Option<String>,
    is_suspended: bool = "is_suspended is true",
    requires_approval: bool,
    release_status: Option<ReleaseStatus>,
    /// Its output is only for those who have the release scope.
    is_held: bool = "jobdock.is_held(release_id, release_status, requires_approval)",
    /// So are its input and its output, because of a hold on a job above it.
    is_held_from_above: bool = "jobdock.is_held_from_above(workspace_id, hold_parent_id)",
    decided_by: Option<String>,
    decided_at: Option<DateTime<Utc>>,
    decision_note: Option<String>,
    decided_via: Option<String>,
    is_edited: bool = "is_edited is true",
    webhook_status: Option<WebhookStatus>,
    /// An endpoint wants the event for its end or, if it has ended, for its release.
    webhook_expected: bool,
    /// Only in the snapshot for a webhook.
    is_result_omitted: bool = "is_result_omitted is true",
    run_at: Option<DateTime<Utc>>,
    start_by: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    started_at: Option<DateTime<Utc>>,
    ended_at: Option<DateTime<Utc>>,
    cancel_requested_at: Option<DateTime<Utc>>,
    /// The database's clock.
    read_at: DateTime<Utc>,
}

/// Selects a [`JobRow`] from rows of the view `job_details`. A `summary` leaves out the payloads, which may be large.
macro_rules! select_job {
    (summary $rest:literal) => { select_job!(@ "null::json as input, null::json as result, null::json as original", $rest) };
    ($rest:literal) => { select_job!(@ "input, result, original", $rest) };
    (@ $payloads:literal, $rest:literal) => {
        concat!("select ", $crate::queue::jobs::summary_columns!(), ", ", $payloads, " ", $rest)
    };
}
pub(in crate::queue) use select_job;
