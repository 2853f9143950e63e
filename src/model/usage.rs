//! Usage totals, which outlive the jobs, and the figures behind a dashboard.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{id::WorkspaceId, scalar::Time};

/// Totals over the jobs that ended. Batches and release jobs are not counted; their items and sources are.
#[derive(Clone, Default, Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub completed: i64,
    pub failed: i64,
    pub cancelled: i64,
    pub interrupted: i64,
    pub credits_charged: f64,
    pub input_bytes: i64,
    /// Summed time from submit to start.
    pub wait_ms: i64,
    /// Summed time from start to end.
    pub run_ms: i64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetUsage {
    /// From the UTC day of this time; 30 days ago by default.
    pub from: Option<Time>,
    /// Up to and including the UTC day of this time; today by default.
    pub to: Option<Time>,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct DailyUsage {
    pub day: NaiveDate,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub job_type: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub totals: Totals,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub workspace_id: WorkspaceId,
    #[serde(flatten)]
    pub totals: Totals,
    /// The size of the workspace's files now.
    pub stored_bytes: i64,
    /// By UTC day and type.
    pub items: Vec<DailyUsage>,
}

/// The span to cover. A bucket is a minute for `hour`, 30 minutes for `day`, and a day for `month`.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    #[default]
    Hour,
    Day,
    Month,
}

impl Period {
    /// The length of a bucket in seconds, and how many there are.
    pub fn buckets(self) -> (i32, i32) {
        match self {
            Self::Hour => (60, 60),
            Self::Day => (1_800, 48),
            Self::Month => (86_400, 30),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetStats {
    /// The last `hour` by default.
    #[param(inline)]
    pub period: Option<Period>,
}

#[derive(Clone, Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub job_type: String,
    /// Waiting only for a worker.
    pub runnable: i64,
    /// Waiting for their time.
    pub scheduled: i64,
    /// Waiting for other jobs, a callback or approval.
    pub waiting: i64,
    pub running: i64,
    /// How long the oldest runnable job has waited.
    pub oldest_wait_ms: Option<i64>,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct Bucket {
    pub start: DateTime<Utc>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub totals: Totals,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub workspace_id: WorkspaceId,
    /// Each type with open jobs.
    pub queues: Vec<Queue>,
    /// Release jobs that can be decided now.
    pub pending_releases: i64,
    pub bucket_seconds: i32,
    /// Oldest first, empty buckets included.
    pub series: Vec<Bucket>,
}
