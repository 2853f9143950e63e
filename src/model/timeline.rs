//! What a job has done: its runs, steps, waits and children, in one list.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    id::JobId,
    job::JobSummary,
    json::Json,
    scalar::{Limit, Name},
};

#[derive(Clone, Copy, Deserialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum TimelineFilter {
    Runs,
    Steps,
    Waits,
    Children,
    Failed,
    Open,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReadTimeline {
    /// Only one sort of entry, or only those that have `failed` or are still `open`.
    #[param(inline)]
    pub show: Option<TimelineFilter>,
    /// Only entries whose name contains this, in any letter case.
    pub name: Option<Name>,
    /// Answers the last entries, in place of the first. It does not go with `cursor`.
    pub latest: Option<bool>,
    /// The most entries to answer; 50 by default.
    pub limit: Option<Limit>,
    /// How many of the matching entries to skip, as `nextCursor` gives it.
    pub cursor: Option<Name>,
}

#[derive(Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    #[sqlx(json)]
    pub items: Vec<TimelineEntry>,
    /// Pass as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
    /// How many entries match `show` and `name`.
    pub matched: i32,
    /// How many of those come before this page.
    pub skipped: i32,
    #[sqlx(json)]
    pub counts: TimelineCounts,
    /// The first five of the entries that the job waits for now.
    #[sqlx(json)]
    pub awaited: Vec<TimelineEntry>,
    /// Null until a worker has had the job.
    #[sqlx(json(nullable))]
    pub latest_run: Option<TimelineEntry>,
    /// A hold keeps the job's steps, sleeps, callbacks, values and errors from this caller.
    #[sqlx(skip)]
    pub held: bool,
}

impl Timeline {
    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut TimelineEntry> {
        self.items.iter_mut().chain(&mut self.awaited).chain(&mut self.latest_run)
    }
}

/// Of the whole timeline: how many entries each value of `show` gives.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TimelineCounts {
    pub all: i32,
    pub runs: i32,
    pub steps: i32,
    /// Sleeps, callbacks, dependencies and the job's own review.
    pub waits: i32,
    pub children: i32,
    pub failed: i32,
    pub open: i32,
    /// The open ones that the job waits for now.
    pub awaited: i32,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimelineEntry {
    /// Its place in the whole timeline, from 1.
    pub position: i32,
    /// `run`, `step`, `sleep`, `callback`, `child`, `dependency` or `review`. Later versions may add values.
    pub kind: String,
    /// The step's name. For a run that failed in a step, that step's.
    pub name: Option<String>,
    /// `running`, `waiting`, `completed`, `failed`, `timed_out`, `interrupted`, `cancelled`, `rejected`, `suspended`,
    /// `handed_back`, or `abandoned` for a wait that the job ended without. Later versions may add values.
    pub state: String,
    /// Null for a step whose worker did not say how long it took.
    pub start_time: Option<DateTime<Utc>>,
    /// Null while it is open. Another job's entry ends when that job has settled.
    pub end_time: Option<DateTime<Utc>>,
    pub duration_ms: Option<i64>,
    /// When an open wait ends at the latest.
    pub deadline: Option<DateTime<Utc>>,
    /// What a step saved, a callback brought or another job gave. Null if it has more than 4,096 bytes.
    pub value: Option<Json>,
    /// Null if there is no value.
    pub value_bytes: Option<i32>,
    /// The first 4,000 characters of a run's or a step's error. Another job's is in `job`.
    pub error: Option<String>,
    /// Where in the handler's own code a run failed.
    pub traceback: Option<String>,
    /// The job went on from this failure or timeout.
    pub handled: bool,
    /// The job is a retry, and took this over from the job before it.
    pub inherited: bool,
    /// A run's number, from 1.
    pub run: Option<i32>,
    /// Of a run. One that is suspended or handed back shares it with the next.
    pub attempt: Option<i32>,
    /// Of a run.
    pub worker: Option<String>,
    /// The child, the dependency, or a review's release job.
    pub job_id: Option<JobId>,
    pub job: Option<JobSummary>,
}
