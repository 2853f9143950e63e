//! What a job's runs tell each other about a step besides its value, so that a replay can take the same path.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    json::{Json, with_storable_text},
    scalar::{Credits, LongSeconds, Milliseconds, Note},
};

/// Each keeps its first value, apart from `handled`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StepDetails {
    /// Ends the wait for this child or callback after this long. Any other step is then a sleep, which `waitFor` can
    /// name.
    pub timeout_seconds: Option<LongSeconds>,
    /// Where the step's end came among the others, on the scale of a child's `settledOrder`.
    pub order: Option<f64>,
    /// What the step raised. Unless it is `handled`, it is forgotten when the attempt fails.
    pub failure: Option<StepFailure>,
    /// The job has gone on from this failure, failed child or timeout. So later attempts and retries keep it.
    pub handled: Option<bool>,
    /// They are stored on the job at once, and only once.
    pub annotations: Option<Annotations>,
    /// How long the step's work took. It goes with the step's value or its `failure`.
    pub duration_ms: Option<Milliseconds>,
}

impl StepDetails {
    /// Rounded down, so that a step never seems to have begun before the one that came before it was saved.
    pub fn whole_milliseconds(&self) -> Option<i64> {
        self.duration_ms.map(|duration| duration.0 as i64)
    }

    /// Whether a replay needs any of it.
    pub fn steers_replay(&self) -> bool {
        let Self { timeout_seconds, order, failure, handled, annotations, duration_ms: _ } = self;
        timeout_seconds.is_some()
            || order.is_some()
            || failure.is_some()
            || handled.is_some()
            || annotations.is_some()
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StepFailure {
    #[serde(deserialize_with = "with_storable_text")]
    pub error: Note,
    /// Whatever the worker needs to raise it again. Only workers see it.
    #[serde(default, deserialize_with = "with_storable_text")]
    pub details: Option<Json>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credits_charged: Option<Credits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub metrics: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<bool>,
}

/// What earlier runs said about a step, and how its wait stands.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes what `details_of` writes in SQL")]
pub struct SavedStepDetails {
    /// Jobdock gives one to a callback when it is answered, and to a wait when it times out.
    order: Option<f64>,
    failure: Option<StepFailure>,
    handled: bool,
    annotations: Option<Annotations>,
    /// Null once the wait has ended.
    deadline: Option<DateTime<Utc>>,
    /// The wait ended at its deadline. Its child is cancelled, and its callback is closed.
    timed_out: bool,
}
