//! The job document: the same in REST, MCP, event streams and webhooks.

use std::ops::Deref;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use utoipa::ToSchema;

use super::{
    id::{FileId, JobId, SpecId, WorkspaceId},
    json::Json,
    next_step::NextStep,
};

/// A job is `pending` or `processing` until it ends. The other four statuses are final.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobStatus {
    #[default]
    Pending,
    Processing,
    Completed,
    Failed,
    Cancelled,
    /// Its worker was lost, and it could not be tried again.
    Interrupted,
}

impl JobStatus {
    pub fn is_terminal(self) -> bool {
        !matches!(self, Self::Pending | Self::Processing)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReleaseStatus {
    Pending,
    Released,
    Rejected,
    Withdrawn,
}

/// How the webhook for a job's end stands: `none` if no endpoint wants it, `pending` if one will be told, `retrying`
/// after an attempt has failed, `delivered` once all have it, and `failed` if one was given up on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum WebhookStatus {
    None,
    Pending,
    Retrying,
    Delivered,
    Failed,
}

/// Where a person decides: on a job's `result`, or before its `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Gate {
    Result,
    Start,
}

/// What becomes of a job when one of its dependencies does not succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnDependencyFailure {
    #[default]
    Cancel,
    Run,
}

/// A job without its `input` and `result`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobSummary {
    pub job_id: JobId,
    pub workspace_id: WorkspaceId,
    #[serde(rename = "type")]
    pub job_type: String,
    pub status: JobStatus,
    /// The status will not change again.
    pub terminal: bool,
    /// It has ended, and no person has yet to decide on it or on its items.
    pub settled: bool,
    /// It has settled as completed, and nothing of it was rejected or withdrawn. It may still be `degraded`.
    pub succeeded: bool,
    /// Why a pending job has not started: `worker`, `no_worker`, `paused`, `time`, `dependencies`, `children`,
    /// `callback`, `approval`, `spec`, `key`, `rate`, `items`, `source` or `decision`. Later versions may add values.
    pub waiting_for: Option<String>,
    /// It is pending because its handler has suspended it, and not because an attempt has failed.
    #[serde(default)]
    pub suspended: bool,
    /// Grows with every change.
    pub version: i64,
    pub created_by: String,
    /// The submitter's own name for it.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Json>,
    pub stage: Option<String>,
    /// From 0 to 100.
    pub progress: i32,
    pub status_message: Option<String>,
    pub input_file_ids: Vec<FileId>,
    pub output_files: Vec<OutputFile>,
    #[schema(value_type = Option<Object>)]
    pub metrics: Option<Json>,
    /// Completed, with a part missing that `statusMessage` names.
    pub degraded: bool,
    pub error: Option<String>,
    /// Always has a `code`.
    #[schema(value_type = Option<Object>)]
    pub error_details: Option<serde_json::Value>,
    /// For a batch, the `ref` or else the id of each item that did not complete; the first 1,000.
    pub failed_ids: Vec<String>,
    pub total_items: Option<i64>,
    pub processed_items: Option<i64>,
    pub success_items: Option<i64>,
    pub failed_items: Option<i64>,
    /// For a batch, the completed items whose results wait for a person.
    pub held_items: Option<i64>,
    /// Those whose results were released.
    pub released_items: Option<i64>,
    /// Those whose results were rejected or withdrawn.
    pub rejected_items: Option<i64>,
    pub attempt: i32,
    pub max_attempts: Option<i32>,
    /// Null unless its submit lowered its type's.
    pub timeout_seconds: Option<i32>,
    pub priority: i32,
    pub concurrency_key: Option<String>,
    pub rate_key: Option<String>,
    pub dedupe_key: Option<String>,
    /// The worker of the latest attempt.
    pub worker: Option<String>,
    /// It does not start before this time. After a failure, the time of the next attempt.
    pub run_at: Option<DateTime<Utc>>,
    pub start_by: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub start_time: Option<DateTime<Utc>>,
    pub end_time: Option<DateTime<Utc>>,
    pub duration_ms: Option<i64>,
    pub cancel_requested_at: Option<DateTime<Utc>>,
    pub parent_job_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    pub release_job_id: Option<JobId>,
    pub source_job_id: Option<JobId>,
    pub retry_of: Option<JobId>,
    /// Its newest retry.
    pub retry_job_id: Option<JobId>,
    /// The job that took its place when a reviewer asked for changes.
    pub revised_as_job_id: Option<JobId>,
    /// Its dependencies.
    #[serde(default)]
    pub after: Vec<JobId>,
    pub on_dependency_failure: Option<OnDependencyFailure>,
    /// The job that started it.
    pub spawned_by_job_id: Option<JobId>,
    /// Its name within that job.
    pub step: Option<String>,
    /// The schedule that made it.
    pub schedule_name: Option<String>,
    /// Which of that schedule's times it was made for.
    pub scheduled_for: Option<DateTime<Utc>>,
    /// On a release job and on its source.
    pub gate: Option<Gate>,
    pub release_status: Option<ReleaseStatus>,
    /// Its output and messages reach only the `release` scope. If a job above it is the cause, so does its input.
    pub held: bool,
    pub decision: Option<Decision>,
    pub webhook_status: WebhookStatus,
    /// Input bytes, files included.
    pub job_size: i64,
    /// What its runs and steps have cost so far.
    pub credits_charged: Option<f64>,
    pub log_location: String,
    /// Null when polling is pointless.
    pub poll_after_ms: Option<u32>,
    pub poll_hint: String,
    pub next_steps: Vec<NextStep>,
}

/// A job.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Job {
    #[serde(flatten)]
    pub summary: JobSummary,
    pub input: Option<Json>,
    /// Null while held. For a batch, the first page of its items.
    pub result: Option<Json>,
}

impl Deref for Job {
    type Target = JobSummary;

    fn deref(&self) -> &JobSummary {
        &self.summary
    }
}

// `flatten` would buffer the fields, and a `Json` can only be read from text.
impl<'de> Deserialize<'de> for Job {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Payloads {
            input: Option<Json>,
            result: Option<Json>,
        }
        let document = Json::deserialize(deserializer)?;
        let Payloads { input, result } = document.parse().map_err(D::Error::custom)?;
        Ok(Self { summary: document.parse().map_err(D::Error::custom)?, input, result })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OutputFile {
    pub file_id: FileId,
    pub name: String,
    pub size: i64,
    /// Needs no token, and works for at least ten minutes. Read the job again for a new one.
    #[serde(default)]
    pub download_url: String,
    /// A reviewer kept it back, so only the `release` scope sees it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

/// Who released or rejected a job, when and why.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Decision {
    pub by: String,
    pub at: DateTime<Utc>,
    pub note: Option<String>,
    /// Who made the review link that was used.
    pub via: Option<String>,
    /// The reviewer replaced the result or the input, or kept files back.
    #[serde(default)]
    pub edited: bool,
    /// What was replaced. Only the `release` scope sees it, and not in lists.
    pub original: Option<Json>,
}

/// One item of a batch.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Item {
    /// Its place in the request, from 0.
    pub index: i32,
    #[serde(rename = "ref")]
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub job_id: JobId,
    pub status: JobStatus,
    pub result: Option<Json>,
    pub error: Option<String>,
    pub release_job_id: Option<JobId>,
    pub release_status: Option<ReleaseStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[non_exhaustive]
pub struct LogEntry {
    /// Its place in the log. Pass it as `cursor` to read what follows.
    pub entry: i32,
    pub at: DateTime<Utc>,
    pub attempt: i32,
    /// `log` for a worker's line; else `submitted`, `attempt`, `cancel`, `ended`, `released`, `rejected`
    /// or `truncated`.
    pub kind: String,
    pub actor: Option<String>,
    pub message: String,
}

/// `accepted`: the job is cancelled. `pending`: its worker is still stopping. `too_late`: it will finish.
/// `not_active`: it had ended already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[non_exhaustive]
pub enum CancelAnswer {
    Accepted,
    Pending,
    TooLate,
    NotActive,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Cancellation {
    pub cancel: CancelAnswer,
    pub job: Job,
}
