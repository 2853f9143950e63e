//! What an operator reads to find out why a job failed or waits.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    id::JobId,
    job::{JobSummary, OutputFile},
};

/// One time that a worker had a job.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct JobAttempt {
    pub attempt: i32,
    pub worker: Option<String>,
    #[sqlx(rename = "started_at")]
    pub start_time: DateTime<Utc>,
    /// Null while it runs.
    #[sqlx(rename = "ended_at")]
    pub end_time: Option<DateTime<Utc>>,
    /// Null if the job is held or its result was edited, unless the caller has the `release` scope.
    pub error: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub error_details: Option<serde_json::Value>,
}

/// The jobs that are joined to one by dependencies and children.
#[derive(Serialize, ToSchema)]
pub struct WorkflowGraph {
    /// Up to 200, the nearest first.
    pub jobs: Vec<JobSummary>,
    pub links: Vec<WorkflowLink>,
    /// There are more jobs than these.
    pub truncated: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowLink {
    pub job_id: JobId,
    pub waits_for_job_id: JobId,
    /// What the second is to the first: `dependency` or `child`.
    pub role: String,
}

#[derive(Serialize, ToSchema)]
pub struct InputFiles {
    /// Those that the caller may read.
    pub items: Vec<OutputFile>,
}

/// A concurrency key or a rate limit, and the jobs that want it.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct KeyUse {
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub job_type: String,
    /// `concurrency` or `rate`.
    pub kind: String,
    /// Null for a rate that the workspace's jobs share.
    pub key: Option<String>,
    /// The jobs that hold the key, or the starts that still count against the rate.
    pub in_use: i64,
    /// The jobs that wait for it.
    pub waiting: i64,
}

#[derive(Serialize, ToSchema)]
pub struct KeyUses {
    /// Up to 100, the longest line first.
    pub items: Vec<KeyUse>,
}
