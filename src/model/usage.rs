//! Usage totals, which outlive the jobs, and the figures behind a dashboard.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use utoipa::{IntoParams, ToSchema};

use super::id::WorkspaceId;

/// Totals over the jobs that ended. Batches and release jobs are not counted; their items and sources are.
#[derive(Clone, Default, Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub completed: i64,
    pub failed: i64,
    pub cancelled: i64,
    pub interrupted: i64,
    /// The four statuses together.
    pub ended: i64,
    /// Failed or interrupted.
    pub failures: i64,
    pub credits_charged: f64,
    pub input_bytes: i64,
    /// Those that ended before any worker had them.
    pub never_started: i64,
    /// Summed time from when a job was due to its first start. It is due once its time has come, its dependencies have
    /// settled and it is approved. A job that never started adds nothing.
    pub wait_ms: i64,
    /// Summed time that workers had the jobs, without the pauses between attempts.
    pub run_ms: i64,
    /// `waitMs` for each job that started. Null if none did.
    pub average_wait_ms: Option<f64>,
    /// `runMs` for each job that started.
    pub average_run_ms: Option<f64>,
    /// The average `durationMs` of the completed jobs alone.
    pub average_completion_ms: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetUsage {
    /// The first UTC day, as a date or a time; 30 days ago by default.
    #[param(value_type = Option<String>)]
    pub from: Option<Day>,
    /// The first day to leave out.
    #[param(value_type = Option<String>)]
    pub until: Option<Day>,
    /// In place of `until`, the last day to include; today by default.
    #[param(value_type = Option<String>)]
    pub to: Option<Day>,
}

/// A date, or the UTC day of a time.
#[derive(Clone, Copy, PartialEq, PartialOrd, sqlx::Type)]
#[sqlx(transparent)]
pub struct Day(NaiveDate);

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = if text.len() == "2030-01-31".len() { text + "T00:00:00Z" } else { text };
        DateTime::parse_from_rfc3339(&time)
            .map(|time| Self(time.to_utc().date_naive()))
            .map_err(|_| D::Error::custom("must be a date such as 2030-01-31, or an RFC 3339 time"))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DailyUsage {
    pub workspace_id: WorkspaceId,
    pub day: NaiveDate,
    #[serde(rename = "type")]
    pub job_type: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Serialize, ToSchema)]
pub struct Subtotal {
    /// A day, a type or a workspace's id.
    pub key: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// All zeros for `workspaceId=*`.
    pub workspace_id: WorkspaceId,
    #[serde(flatten)]
    pub totals: Totals,
    /// The size of the workspace's files now.
    pub stored_bytes: i64,
    /// By UTC day, workspace and type.
    pub items: Vec<DailyUsage>,
    /// The same, added up by one of the three. A key with no jobs is left out.
    pub by_day: Vec<Subtotal>,
    pub by_workspace: Vec<Subtotal>,
    pub by_type: Vec<Subtotal>,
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
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub jobs: OpenJobs,
}

/// Batches and release jobs are not counted.
#[derive(Clone, Default, Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct OpenJobs {
    /// `ready`, `limited` and `notDue` together.
    pub pending: i64,
    /// Waiting only for a worker, or for a free slot under a cap.
    pub ready: i64,
    /// Held back by a key, a rate limit, their spec's earlier jobs or a pause.
    pub limited: i64,
    /// Waiting for a time, other jobs, a callback or a person.
    pub not_due: i64,
    /// Waiting for a worker, even if their type is paused or at the rate limit that all its jobs share.
    pub runnable: i64,
    /// Waiting for their time.
    pub scheduled: i64,
    /// The pending ones that are neither `runnable` nor `scheduled`.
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
    /// The queues together.
    pub open: OpenJobs,
    /// Release jobs that can be decided now.
    pub pending_releases: i64,
    pub bucket_seconds: i32,
    /// Oldest first, empty buckets included.
    pub series: Vec<Bucket>,
    /// The whole period, as one bucket.
    pub totals: Bucket,
}

/// The release jobs that can be decided now, at either gate.
#[derive(Serialize, ToSchema)]
pub struct InboxCounts {
    pub count: i64,
    /// Each workspace that has some.
    pub items: Vec<InboxCount>,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct InboxCount {
    pub workspace_id: WorkspaceId,
    pub count: i64,
}
