//! Reports as the database takes them.

use sqlx::{
    Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{
        PgArgumentBuffer, PgHasArrayType, PgTypeInfo,
        types::{Oid, PgRecordEncoder},
    },
};

use crate::{
    model::{
        scalar::{Count, Credits, LongSeconds, Note, Seconds, Time},
        worker::Action,
    },
    queue::{new_jobs::NewJob, prelude::*},
};

/// The composite type `report`.
#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "jobdock.report")]
pub struct CheckedReport {
    pub job_id: JobId,
    pub lease: Uuid,
    pub action: Action,
    pub stage: Option<Name>,
    pub progress: Option<i32>,
    pub status_message: Option<Note>,
    pub total_items: Option<Count>,
    pub processed_items: Option<Count>,
    pub success_items: Option<Count>,
    pub failed_items: Option<Count>,
    pub logs: Option<Vec<String>>,
    pub result: Option<Json>,
    pub metrics: Option<Json>,
    pub degraded: Option<bool>,
    pub credits: Option<Credits>,
    pub error: Option<String>,
    pub error_details: Option<Json>,
    pub traceback: Option<String>,
    pub failed_ids: Option<Vec<Name>>,
    pub retry: bool,
    pub workflow: Option<Box<WorkflowReport>>,
}

/// The part of a report that a plain one lacks: the composite type `workflow_report`.
#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "jobdock.workflow_report")]
pub struct WorkflowReport {
    pub step_names: Vec<Name>,
    pub step_values: Vec<Json>,
    pub step_durations: Vec<Option<i64>>,
    pub step_details: Vec<CheckedDetails>,
    pub callbacks: Vec<Name>,
    pub children: Vec<NewJob>,
    /// Of the children that are batches.
    pub items: Vec<NewJob>,
    pub wait_for: Vec<Name>,
    pub wakes_at_first: bool,
    /// Until a suspended job wakes, or until the attempt after a failure.
    pub delay: Option<Seconds>,
    pub wake_at: Option<Time>,
}

/// The composite type `step_details`.
#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "jobdock.step_details")]
pub struct CheckedDetails {
    pub name: Name,
    pub settled_order: Option<f64>,
    pub timeout_seconds: Option<LongSeconds>,
    pub failure: Option<Json>,
    pub is_handled: Option<bool>,
    pub annotations: Option<Json>,
    pub duration_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ReportVerdict {
    Ok,
    /// The same report has closed this attempt before.
    Repeated,
    CancelRequested,
    LeaseLost,
    RequeueAfterCommit,
    SuspendAfterCommit,
    CancelledUnasked,
}

impl CheckedReport {
    /// `None` unless it completes its job and says nothing else.
    pub(super) fn as_completion(&self) -> Option<Completion<'_>> {
        let counts = [self.total_items, self.processed_items, self.success_items, self.failed_items];
        let says_more = self.stage.is_some()
            || self.progress.is_some()
            || self.status_message.is_some()
            || counts.iter().any(Option::is_some)
            || self.logs.is_some()
            || self.workflow.is_some();
        (self.action == Action::Complete && !says_more).then_some(Completion(self))
    }
}

/// The composite type `ending`.
pub(super) struct Completion<'a>(&'a CheckedReport);

impl Encode<'_, Postgres> for Completion<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let Self(report) = self;
        PgRecordEncoder::new(buffer)
            .encode(report.job_id)?
            .encode("completed")?
            .encode(report.action)?
            .encode(report.result.as_ref().map(JsonField))?
            .encode(report.metrics.as_ref().map(JsonField))?
            .encode(report.degraded)?
            .encode(report.credits)?
            .encode(None::<&str>)?
            .encode(None::<serde_json::Value>)?
            .encode(&report.failed_ids)?
            .encode(report.lease)?
            .finish();
        Ok(IsNull::No)
    }
}

impl Type<Postgres> for Completion<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("jobdock.ending")
    }
}

impl PgHasArrayType for Completion<'_> {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::array_of("jobdock.ending")
    }
}

/// A field of a composite value cannot be cast, so it says itself that it is `json`.
struct JsonField<'a>(&'a Json);

impl Type<Postgres> for JsonField<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(114))
    }
}

impl Encode<'_, Postgres> for JsonField<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        self.0.encode_by_ref(buffer)
    }
}
