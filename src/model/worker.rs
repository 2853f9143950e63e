//! The worker protocol: claim, then report.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    id::{FileId, JobId, WorkspaceId},
    json::Json,
    scalar::{Count, Credits, LeaseSeconds, Limit, Name, Note, Percent, Text, Wait},
};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(example = json!({"types": ["report"], "wait": 30, "worker": "host-1"}))]
pub struct Claim {
    pub types: Vec<Name>,
    /// The most jobs to take; 1 by default.
    pub max: Option<Limit>,
    /// Seconds to hold the answer until there is a job.
    pub wait: Option<Wait>,
    /// How long each job is yours after the claim and after each heartbeat; 30 by default.
    pub lease_seconds: Option<LeaseSeconds>,
    /// This worker's name, for the log. By default, the token's subject.
    pub worker: Option<Name>,
}

/// A job that is a worker's to run for as long as it renews the lease.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimedJob {
    pub job_id: JobId,
    pub workspace_id: WorkspaceId,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub job_type: String,
    pub input: Json,
    pub input_file_ids: Vec<FileId>,
    pub attempt: i32,
    /// Goes with every report.
    pub lease: String,
    pub lease_expires_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Claimed {
    pub jobs: Vec<ClaimedJob>,
}

/// `heartbeat` renews the lease. `commit` passes the point of no return. `cancelled` says that the worker
/// has stopped as asked. `requeue` hands the job back at no cost in attempts.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Action {
    Heartbeat,
    Commit,
    Complete,
    Fail,
    Cancelled,
    Requeue,
}

/// Progress, counts and `logs` may go with any action.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    pub job_id: JobId,
    pub lease: Name,
    pub action: Action,
    pub stage: Option<Name>,
    pub progress: Option<Percent>,
    pub status_message: Option<Note>,
    pub total_items: Option<Count>,
    pub processed_items: Option<Count>,
    pub success_items: Option<Count>,
    pub failed_items: Option<Count>,
    /// Lines for the job's log.
    pub logs: Option<Vec<Text>>,
    /// With `complete`.
    pub result: Option<Json>,
    /// With `complete` or `fail`.
    #[schema(value_type = Option<Object>)]
    pub metrics: Option<Json>,
    /// With `complete`: a part is missing, and `statusMessage` names it.
    pub degraded: Option<bool>,
    /// With `complete`, in place of the type's `credits`.
    pub credits_charged: Option<Credits>,
    /// With `fail`: a sentence.
    pub error: Option<Note>,
    /// With `fail`. Its `code` is `worker_failed` by default.
    #[schema(value_type = Option<Object>)]
    pub error_details: Option<Json>,
    /// With `complete` or `fail`. The first 1,000 are kept.
    pub failed_ids: Option<Vec<Name>>,
    /// With `fail`: false if another attempt cannot help.
    pub retry: Option<bool>,
}

impl Report {
    /// A report that says nothing but its action.
    pub fn bare(job: &ClaimedJob, action: Action) -> Self {
        Self {
            job_id: job.job_id,
            lease: Name(job.lease.clone()),
            action,
            stage: None,
            progress: None,
            status_message: None,
            total_items: None,
            processed_items: None,
            success_items: None,
            failed_items: None,
            logs: None,
            result: None,
            metrics: None,
            degraded: None,
            credits_charged: None,
            error: None,
            error_details: None,
            failed_ids: None,
            retry: None,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reports": [{
    "jobId": "0198c0de-7a3b-7c41-9d2e-5f6a7b000002", "lease": "as claimed", "action": "complete", "result": {"pages": 12}
}]}))]
pub struct Reports {
    /// Up to 1,000, applied in order. A bad one does not spoil the others.
    #[schema(value_type = Vec<Report>)]
    pub reports: Vec<Json>,
    /// Seconds to hold the answer, for half the lease at most, until a job with a heartbeat is cancelled.
    pub wait: Option<Wait>,
}

/// On `cancel_requested`, stop and report `cancelled`. On `lease_lost`, stop: the job is no longer yours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    Ok,
    CancelRequested,
    LeaseLost,
    Invalid,
}

/// The answer to one report.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReportResult {
    /// Null if the report had no readable id.
    pub job_id: Option<JobId>,
    pub outcome: Outcome,
    /// What was wrong with an `invalid` report.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reported {
    pub results: Vec<ReportResult>,
}

/// A worker that claimed in the last five minutes, or holds a job.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    pub worker: String,
    pub types: Vec<String>,
    /// Its running jobs in this workspace.
    pub running: i64,
    pub last_seen_at: DateTime<Utc>,
}
