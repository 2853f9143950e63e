//! The worker protocol: claim, then report.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    error::Error,
    id::{FileId, JobId, WorkspaceId},
    job_request::Until,
    json::{Json, with_storable_text},
    scalar::{Count, Credits, LeaseSeconds, Limit, Name, Note, Percent, Seconds, Text, Time, Wait},
    step_details::{SavedStepDetails, StepDetails},
    workflow::{Child, Feedback, JobOutcome},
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
    /// Reports on earlier jobs, which saves a call. They are applied at once, before any job is taken.
    #[schema(value_type = Option<Vec<Report>>)]
    pub reports: Option<Vec<Json>>,
}

/// A job that is a worker's to run for as long as it renews the lease.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimedJob {
    pub job_id: JobId,
    pub workspace_id: WorkspaceId,
    #[serde(rename = "type")]
    pub job_type: String,
    pub input: Json,
    pub input_file_ids: Vec<FileId>,
    pub attempt: i32,
    /// Goes with every report.
    pub lease: String,
    pub lease_expires_at: DateTime<Utc>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Json>,
    pub max_attempts: Option<i32>,
    /// When this run fails by `timeoutSeconds`.
    pub times_out_at: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency_key: Option<String>,
    /// With a `concurrencyKey`: how many jobs of its type may run with it at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_running_per_key: Option<i32>,
    /// The trace that it belongs to, if any, as in a W3C `traceparent` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// What its earlier runs saved, and what callbacks brought, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub steps: Option<Json>,
    /// By step, for those that have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, SavedStepDetails>>)]
    pub step_details: Option<Json>,
    /// By step.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<String, JobOutcome>,
    /// In the order of `after`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<JobOutcome>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<Feedback>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Claimed {
    pub jobs: Vec<ClaimedJob>,
    /// One for each of the claim's `reports`, if it had that key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<ReportResult>>,
}

/// `heartbeat` renews the lease. `commit` passes the point of no return. `cancelled` says that the worker
/// has stopped as asked. `requeue` hands the job back at no cost in attempts. `suspend` does so too, until
/// what it waits for has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Action {
    #[default]
    Heartbeat,
    Commit,
    Complete,
    Fail,
    Cancelled,
    Requeue,
    Suspend,
}

/// Progress, counts, `logs`, `steps`, `stepDetails`, `children`, `cancelChildren` and `callbacks` may go with any
/// action.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    pub job_id: JobId,
    pub lease: Name,
    pub action: Action,
    #[serde(default, deserialize_with = "with_storable_text")]
    pub stage: Option<Name>,
    pub progress: Option<Percent>,
    #[serde(default, deserialize_with = "with_storable_text")]
    pub status_message: Option<Note>,
    pub total_items: Option<Count>,
    pub processed_items: Option<Count>,
    pub success_items: Option<Count>,
    pub failed_items: Option<Count>,
    /// Lines for the job's log.
    #[serde(default, deserialize_with = "with_storable_text")]
    pub logs: Option<Vec<Text>>,
    /// With `complete`.
    pub result: Option<Json>,
    /// With `complete` or `fail`.
    #[schema(value_type = Option<Object>)]
    pub metrics: Option<Json>,
    /// With `complete`: a part is missing, and `statusMessage` names it.
    pub degraded: Option<bool>,
    /// With any action that ends a run, and the runs add up. With `complete` it replaces the type's `credits`.
    pub credits_charged: Option<Credits>,
    /// With `fail`: a sentence.
    #[serde(default, deserialize_with = "with_storable_text")]
    pub error: Option<Note>,
    /// With `fail`. Its `code` is `worker_failed` by default, and `step` names the step that failed.
    #[schema(value_type = Option<Object>)]
    #[serde(default, deserialize_with = "with_storable_text")]
    pub error_details: Option<Json>,
    /// With `fail`: where in the handler's own code it failed, for the job's timeline. The first 8,000 characters
    /// are kept.
    #[serde(default, deserialize_with = "with_storable_text")]
    pub traceback: Option<Note>,
    /// With `complete` or `fail`. The first 1,000 are kept.
    #[serde(default, deserialize_with = "with_storable_text")]
    pub failed_ids: Option<Vec<Name>>,
    /// With `fail`: false if another attempt cannot help.
    pub retry: Option<bool>,
    /// With `fail`: the pause before the next attempt, in place of the type's backoff.
    pub retry_after_seconds: Option<Seconds>,
    /// Values to keep for later runs, by name. The first value under a name stays.
    #[schema(value_type = Option<Object>)]
    pub steps: Option<BTreeMap<Name, Json>>,
    /// Timeouts, failures and the like, by step.
    #[schema(value_type = Option<BTreeMap<String, StepDetails>>)]
    pub step_details: Option<BTreeMap<Name, StepDetails>>,
    /// Jobs to start.
    pub children: Option<Vec<Child>>,
    /// The steps of earlier children, which are cancelled once the rest of the report is stored.
    pub cancel_children: Option<Vec<Name>>,
    /// Steps that an outside service is to supply. The result has a URL for each.
    pub callbacks: Option<Vec<Name>>,
    /// With `suspend`: steps that are children or callbacks, or have a timeout.
    pub wait_for: Option<Vec<Name>>,
    /// With `suspend`: whether `all` of them (the default) or `any` wakes the job.
    pub wait_mode: Option<Until>,
    /// With `suspend`: it wakes after this long at the latest.
    pub delay_seconds: Option<Seconds>,
    /// With `suspend`: it wakes at this time at the latest.
    pub run_at: Option<Time>,
}

impl Report {
    /// A report that says nothing but its action.
    pub fn bare(job: &ClaimedJob, action: Action) -> Self {
        Self { job_id: job.job_id, lease: Name(job.lease.clone()), action, ..Self::default() }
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
    /// Of an `invalid` report. Stable: branch on this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The id of each child that the report named, by step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<BTreeMap<String, JobId>>,
    /// The URL of each callback that the report named, by step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callbacks: Option<BTreeMap<String, String>>,
}

impl ReportResult {
    pub(crate) fn of(job_id: Option<JobId>, outcome: Outcome) -> Self {
        Self { job_id, outcome, error: None, code: None, children: None, callbacks: None }
    }

    pub(crate) fn invalid(job_id: Option<JobId>, refusal: Error) -> Self {
        let (error, code) = (Some(refusal.message), Some(refusal.code.to_string()));
        Self { error, code, ..Self::of(job_id, Outcome::Invalid) }
    }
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
