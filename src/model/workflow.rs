//! Jobs that start other jobs, save steps, and learn how other jobs came out.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    id::{FileId, JobId},
    job::{Decision, JobStatus, OnDependencyFailure, OutputFile},
    job_options::{JobOptions, with_job_options},
    job_request::{BatchItem, OnError, Statuses},
    json::Json,
    scalar::{Attempts, Key, Limit, Name, Priority, Time, TimeoutSeconds},
};

with_job_options! {
    /// A job that a running job starts, or a batch if it has `items`. Its fields are those of a submit, and its
    /// `metadata` is laid over its parent's. It cannot have both the type and the `concurrencyKey` of a job above it.
    #[derive(Deserialize, ToSchema)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Child {
        /// Its name within its parent. A name starts one child, however often it is sent.
        pub step: Name,
        /// One of the parent's `childTypes`.
        #[serde(rename = "type")]
        pub job_type: Name,
        pub input: Option<Json>,
        /// Files that the parent can read.
        pub input_file_ids: Option<Vec<FileId>>,
        pub items: Option<Vec<BatchItem>>,
        pub on_error: Option<OnError>,
        /// The steps of earlier children that must settle first.
        pub after: Option<Vec<Name>>,
        pub on_dependency_failure: Option<OnDependencyFailure>,
        /// It goes on when its parent ends.
        pub detached: Option<bool>,
    }
}

/// How a dependency or a child stands, without what its own hold covers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobOutcome {
    pub job_id: JobId,
    #[serde(rename = "type")]
    pub job_type: String,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub status: JobStatus,
    /// It has ended, and no release of it or of its items is undecided.
    pub settled: bool,
    /// Lower for one that settled earlier. It never changes.
    pub settled_order: Option<i32>,
    /// It completed, and nothing of it was rejected or withdrawn.
    pub succeeded: bool,
    /// It completed with a part missing, as a batch does if some of its items failed.
    pub degraded: bool,
    pub total_items: Option<i64>,
    pub success_items: Option<i64>,
    pub failed_items: Option<i64>,
    /// A batch's completed items whose results were rejected or withdrawn.
    pub rejected_items: Option<i64>,
    /// For a batch, the first page of its items.
    pub result: Option<Json>,
    pub error: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub error_details: Option<serde_json::Value>,
    pub output_files: Vec<OutputFile>,
    pub decision: Option<Decision>,
    /// Its result, error and files did not fit. Read them from `/v1/workers/jobs/{jobId}`.
    pub truncated: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Dependencies {
    /// In the order of `after`.
    pub items: Vec<JobOutcome>,
}

/// What a reviewer asked to have changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Feedback {
    pub note: String,
    pub by: String,
    /// The result that the note is about.
    pub result: Option<Json>,
}

/// A value that a job saved or that a callback brought, or a step's failure.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    pub value: Json,
    /// If the step failed. Its value is then null.
    pub error: Option<String>,
    pub saved_at: DateTime<Utc>,
    #[serde(skip)]
    pub place: i32,
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListSteps {
    /// Only the step of this name.
    pub name: Option<Name>,
    /// The most items to answer; 50 by default.
    pub limit: Option<Limit>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Name>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReadOutcome {
    /// The job that the worker is running.
    pub for_job_id: JobId,
    /// Its lease.
    pub lease: Name,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReadOutcomeItems {
    /// The job that the worker is running.
    pub for_job_id: JobId,
    /// Its lease.
    pub lease: Name,
    /// `pending`, `processing`, `completed`, `failed`, `cancelled` or `interrupted`; commas join several.
    #[param(value_type = Option<String>)]
    pub status: Option<Statuses>,
    /// The most items to answer; 50 by default. A page of large results holds fewer.
    pub limit: Option<Limit>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Name>,
}
