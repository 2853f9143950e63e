//! The parts of a job's state that its document does not show. Each has a CHECK constraint with the same values.

use sqlx::{
    Decode, Postgres, Type,
    error::BoxDynError,
    postgres::{PgTypeInfo, PgValueRef},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum JobKind {
    /// A worker runs it, unless its type is manual.
    Work,
    /// It follows its items.
    Batch,
    /// It stands for a person's decision on a held job, its source.
    Release,
}

/// What a pending job waits for. `4_wait_reasons.sql` says what ends each wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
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
    /// A reason that a newer server has added.
    Unknown,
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

impl Type<Postgres> for WaitReason {
    fn type_info() -> PgTypeInfo {
        <str as Type<Postgres>>::type_info()
    }
}

impl Decode<'_, Postgres> for WaitReason {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(value.as_str()?.parse().unwrap_or(Self::Unknown))
    }
}
