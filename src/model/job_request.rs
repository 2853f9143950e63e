//! What callers ask about jobs.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use strum::VariantArray;
use utoipa::{IntoParams, ToSchema};

use super::{
    arguments::comma_separated,
    id::{FileId, JobId},
    job::{JobStatus, JobSummary, OnDependencyFailure},
    job_fields::{Fields, Picked},
    job_options::{JobOptions, with_job_options},
    json::Json,
    scalar::{Attempts, Count, Key, Limit, Name, Priority, Seconds, Time, TimeoutSeconds, Wait},
};

with_job_options! {
    /// A job to run.
    // Serialized only for its fingerprint, so a new field must be an `Option`.
    #[derive(Serialize, Deserialize, ToSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    #[schema(example = json!({"type": "report", "input": {"month": "2030-01"}, "idempotencyKey": "report-2030-01"}))]
    pub struct SubmitJob {
        /// The name of a job type.
        #[serde(rename = "type")]
        pub job_type: Name,
        /// What the worker gets. It must fit the type's `inputSchema`. `{}` by default.
        pub input: Option<Json>,
        /// Files in this workspace that the worker may read.
        pub input_file_ids: Option<Vec<FileId>>,
        /// Up to 1,000 jobs that must end, and be released if they are held, before it starts.
        pub after: Option<Vec<JobId>>,
        /// If one of those does not succeed: `cancel` (the default) or `run` anyway.
        pub on_dependency_failure: Option<OnDependencyFailure>,
        /// Answers an earlier job with this key that is still to start or to end, and makes no other.
        pub dedupe: Option<Dedupe>,
        /// Sending the same request with the same key again gives the same job.
        pub idempotency_key: Option<Name>,
        /// Seconds to hold the answer until the job has ended.
        pub wait: Option<Wait>,
    }
}

with_job_options! {
    /// An item takes each option that it leaves out from its batch, apart from `ref`. `failedIds` uses an item's own.
    #[derive(Serialize, Deserialize, ToSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct BatchItem {
        pub input: Option<Json>,
        pub input_file_ids: Option<Vec<FileId>>,
    }
}

/// Keeps a submit from making a second job while the first is still to come.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object with a key")]
pub struct Dedupe {
    pub key: Key,
    /// Until the first job has `started` (the default), or has `ended`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<DedupeUntil>,
    /// The job starts once this long has passed with no further submit, and has the newest input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debounce_seconds: Option<Seconds>,
    /// Further submits put it off no longer than this, counted from the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DedupeUntil {
    #[default]
    Started,
    Ended,
}

/// `continue` runs every item. `abort` cancels the rest at the first failure.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    #[default]
    Continue,
    Abort,
}

with_job_options! {
    /// Many jobs of one type, followed as one. Its options apply to each item.
    #[derive(Serialize, Deserialize, ToSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    #[schema(example = json!({"type": "report", "items": [{"ref": "jan", "input": {"month": "2030-01"}}]}))]
    pub struct SubmitBatch {
        /// The job type of every item.
        #[serde(rename = "type")]
        pub job_type: Name,
        /// All are created, or none.
        pub items: Vec<BatchItem>,
        pub on_error: Option<OnError>,
        /// Up to 1,000 jobs that must end, and be released if they are held, before any item starts.
        pub after: Option<Vec<JobId>>,
        /// If one of those does not succeed: `cancel` (the default) or `run` anyway.
        pub on_dependency_failure: Option<OnDependencyFailure>,
        /// Answers an earlier batch with this key that is still to start or to end, and makes no other.
        pub dedupe: Option<Dedupe>,
        /// Sending the same request with the same key again gives the same batch.
        pub idempotency_key: Option<Name>,
        /// Seconds to hold the answer until the batch has ended.
        pub wait: Option<Wait>,
    }
}

#[derive(Default, Deserialize, ToSchema, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetJob {
    /// Seconds to hold the answer until the job has ended.
    pub wait: Option<Wait>,
    /// Ends the wait at any change beyond this version.
    pub after_version: Option<Count>,
    /// Answers only these keys and `jobId`, such as `status,progress`.
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub fields: Option<Fields>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    Any,
    #[default]
    All,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WaitForJobs {
    /// From 1 to 1,000 jobs.
    pub job_ids: Vec<JobId>,
    /// Whether `any` or `all` of them must have ended; `all` by default.
    pub until: Option<Until>,
    /// Seconds to hold the answer.
    pub wait: Option<Wait>,
    /// Gives each job only these keys and `jobId`, such as `status,progress`.
    #[schema(value_type = Option<String>)]
    pub fields: Option<Fields>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitedJobs {
    /// The condition was met. If false, the wait ran out.
    pub done: bool,
    /// The jobs that have not ended.
    pub open_job_ids: Vec<JobId>,
    /// In the order asked for.
    #[schema(value_type = Vec<JobSummary>)]
    pub items: Vec<Picked<JobSummary>>,
}

/// One status, or several with commas between.
#[derive(Serialize)]
pub struct Statuses(pub Vec<JobStatus>);

impl Statuses {
    pub fn or_all(filter: &Option<Self>) -> &[JobStatus] {
        filter.as_ref().map_or(JobStatus::VARIANTS, |statuses| &statuses.0)
    }
}

impl<'de> Deserialize<'de> for Statuses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = comma_separated(deserializer)?;
        let named: Result<Vec<JobStatus>, _> = text.split(',').map(|name| name.trim().parse()).collect();
        let named = named.map_err(|_| {
            D::Error::custom(
                "must be among pending, processing, completed, failed, cancelled and interrupted",
            )
        })?;
        Ok(Self(JobStatus::VARIANTS.iter().copied().filter(|status| named.contains(status)).collect()))
    }
}

#[derive(Default, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListItems {
    /// `pending`, `processing`, `completed`, `failed`, `cancelled` or `interrupted`; commas join several.
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub status: Option<Statuses>,
    /// The most items to answer; 50 by default. A page of large results holds fewer.
    pub limit: Option<Limit>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Name>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryJob {
    /// False starts afresh, without the old job's steps and children.
    pub resume: Option<bool>,
    /// If the job has a retry already, answers that and makes no other.
    pub once: Option<bool>,
    /// Needed if work that would run again had committed, or if the job had gone on from the failure that ended it.
    pub force: Option<bool>,
    /// Sending the same key again gives the same new job.
    pub idempotency_key: Option<Name>,
}
