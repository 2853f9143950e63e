//! Reading no more of a job than the `fields` of a request need.

use serde::{Serialize, Serializer, ser::SerializeMap};
use sqlx::{FromRow, postgres::PgRow};

use super::row::JobRow;
use crate::{
    model::{job::WebhookStatus, job_fields::Fields},
    queue::prelude::*,
};

/// A batch's guidance comes from its items, which are its result.
const KEYS_THAT_NEED_PAYLOADS: [&str; 6] =
    ["input", "result", "decision", "pollAfterMs", "pollHint", "nextSteps"];

/// How much of a [`JobRow`] is filled in. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// What the view `job_progress` has. No hold hides any of it.
    Progress,
    /// All but the payloads.
    Summary,
    Whole,
}

impl Detail {
    pub fn needed_for(fields: Option<&Fields>) -> Self {
        let of_key = |key: &str| match progress_reader(key) {
            Some(_) => Self::Progress,
            None if KEYS_THAT_NEED_PAYLOADS.contains(&key) => Self::Whole,
            None => Self::Summary,
        };
        fields.and_then(|fields| fields.keys().map(of_key).max()).unwrap_or(Self::Whole)
    }

    /// For an answer with many jobs, which never has their payloads.
    pub fn needed_in_list(fields: Option<&Fields>) -> Result<Self> {
        fields.map_or(Ok(()), Fields::refuse_payloads)?;
        Ok(Self::needed_for(fields).min(Self::Summary))
    }

    pub(super) fn decode(self, row: &PgRow) -> sqlx::Result<JobRow> {
        match self {
            Self::Progress => ProgressRow::from_row(row).map(JobRow::from),
            Self::Summary | Self::Whole => JobRow::from_row(row),
        }
    }
}

#[derive(FromRow)]
struct ProgressRow {
    id: JobId,
    workspace_id: WorkspaceId,
    counted_type: String,
    status: JobStatus,
    is_settled: bool,
    has_succeeded: bool,
    version: i64,
    stage: Option<String>,
    progress: i32,
    attempt: i32,
    webhook_status: Option<WebhookStatus>,
}

impl From<ProgressRow> for JobRow {
    fn from(row: ProgressRow) -> Self {
        Self {
            id: row.id,
            workspace_id: row.workspace_id,
            counted_type: row.counted_type,
            status: row.status,
            is_settled: row.is_settled,
            has_succeeded: row.has_succeeded,
            version: row.version,
            stage: row.stage,
            progress: row.progress,
            attempt: row.attempt,
            webhook_status: row.webhook_status,
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum ProgressValue<'a> {
    Id(Uuid),
    Status(JobStatus),
    Flag(bool),
    Number(i64),
    Text(Option<&'a str>),
}

/// `None` for a key that needs more than [`Detail::Progress`].
fn progress_reader(key: &str) -> Option<fn(&JobRow) -> ProgressValue<'_>> {
    use ProgressValue::*;
    Some(match key {
        "jobId" => |row| Id(row.id.0),
        "workspaceId" => |row| Id(row.workspace_id.0),
        "status" => |row| Status(row.status),
        "terminal" => |row| Flag(row.status.is_terminal()),
        "settled" => |row| Flag(row.is_settled),
        "succeeded" => |row| Flag(row.has_succeeded),
        "version" => |row| Number(row.version),
        "stage" => |row| Text(row.stage.as_deref()),
        "progress" => |row| Number(row.progress.into()),
        "attempt" => |row| Number(row.attempt.into()),
        _ => return None,
    })
}

/// The answer to `fields` that need only [`Detail::Progress`], made without the job's document.
pub(super) struct Progress<'a>(pub &'a JobRow, pub &'a Fields);

impl Serialize for Progress<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(row, fields) = self;
        let mut object = serializer.serialize_map(None)?;
        for key in fields.keys() {
            object.serialize_entry(key, &progress_reader(key).map(|read| read(row)))?;
        }
        object.end()
    }
}
