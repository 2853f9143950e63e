//! The parts of a job's state that its document does not show.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum JobKind {
    /// A worker runs it, unless its type is manual.
    #[default]
    Work,
    /// It follows its items.
    Batch,
    /// It stands for a person's decision on a held job, its source.
    Release,
}

/// `ready` lacks only a worker or a free slot. `limited` is held back by a key, a rate limit, its spec's earlier jobs
/// or a pause. `not_due` waits for a time, other jobs, a callback or a person.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueueState {
    Ready,
    Limited,
    NotDue,
}

/// What a pending job waits for. `wait_reasons.sql` says what ends each wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WaitReason {
    /// The service, to check its input.
    Check,
    Dependencies,
    /// A person, to let it start.
    Approval,
    Children,
    Callback,
    /// Its `runAt`.
    Time,
    /// The earlier jobs of its spec.
    Spec,
    /// Its concurrency key.
    Key,
    /// Room under a rate limit.
    Rate,
    Worker,
    /// Never stored: a job that awaits `Worker` reads so when none has asked for it lately.
    NoWorker,
    /// Never stored: a job that awaits `Worker` reads so while its type is paused.
    Paused,
    /// A batch waits for its first item to start.
    Items,
    /// A release job waits for its source to end.
    Source,
    /// A release job waits for a person.
    Decision,
    /// A release job waits for a person to let its source start.
    StartDecision,
}

impl WaitReason {
    /// As `waitingFor` spells it.
    pub fn public_name(self) -> &'static str {
        match self {
            Self::Check => Self::Worker.into(),
            Self::StartDecision => Self::Decision.into(),
            _ => self.into(),
        }
    }
}
