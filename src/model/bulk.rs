//! One action on many jobs.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    access::Scope,
    error::{Error, Result},
    id::JobId,
    job_filter::JobFilter,
    scalar::{Name, Note},
};

pub const MOST_IN_ONE_CALL: usize = 1_000;
pub const MOST_LISTED: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BulkAction {
    Cancel,
    Retry,
    #[value(alias = "approve")]
    Release,
    Reject,
}

impl BulkAction {
    pub fn scope(self) -> Scope {
        match self {
            Self::Cancel | Self::Retry => Scope::Write,
            Self::Release | Self::Reject => Scope::Release,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(example = json!({"action": "retry", "filter": {"status": "failed", "errorCode": "timeout"}, "dryRun": true}))]
pub struct ActInBulk {
    pub action: BulkAction,
    /// Which jobs. It must name something besides the workspace, and does not go with `release`.
    pub filter: Option<JobFilter>,
    /// Up to 1,000 jobs. With `filter`, only those of them that match.
    pub job_ids: Option<Vec<JobId>>,
    /// Why. It is kept in the audit log, and with each decision.
    pub note: Option<Note>,
    /// Changes nothing, and counts all the jobs that match.
    pub dry_run: Option<bool>,
    /// With `dryRun`: lists the jobs that match, 10,000 at a time. Send those as `jobIds` to act on no others.
    pub list_ids: Option<bool>,
    /// The `nextCursor` of the call before.
    pub cursor: Option<Name>,
}

impl ActInBulk {
    pub fn check(&self) -> Result<()> {
        let has_filter = self.filter.as_ref().is_some_and(|filter| !filter.given().is_empty());
        match &self.job_ids {
            _ if self.list_ids == Some(true) && self.dry_run != Some(true) => {
                Err(Error::invalid("listIds", "goes only with dryRun"))
            }
            Some(ids) if !(1..=MOST_IN_ONE_CALL).contains(&ids.len()) => {
                Err(Error::invalid("jobIds", format!("must name from 1 to {MOST_IN_ONE_CALL} jobs")))
            }
            _ if has_filter && self.action == BulkAction::Release => Err(Error::invalid(
                "filter",
                "does not go with release, so that nothing is released unseen. Pass jobIds",
            )),
            None if self.action == BulkAction::Release => {
                Err(Error::invalid("jobIds", "is required for release"))
            }
            None if !has_filter => Err(Error::invalid(
                "filter",
                "must name something besides the workspace, unless jobIds is given",
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BulkOutcome {
    /// The jobs that this call took up. In a dry run without `listIds`, all that match.
    pub matched: i64,
    pub changed: i64,
    /// Those that the action does not apply to, such as a job that has ended before its cancel.
    pub skipped: i64,
    /// With `jobIds`: how many of those are now cancelled or retried, by anyone, or have been decided this way by the
    /// caller. Unlike `changed`, it is right after a lost answer too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done: Option<i64>,
    /// With `listIds`, oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_ids: Option<Vec<JobId>>,
    /// Send the same request again with this as `cursor`. Null once all are done.
    pub next_cursor: Option<String>,
}

/// The jobs that are still to come lie between these ids. The first call sets `before` to its own time.
#[derive(Clone, Copy)]
pub struct BulkCursor {
    pub after: JobId,
    pub before: JobId,
}

impl fmt::Display for BulkCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}_{}", self.after, self.before)
    }
}

impl FromStr for BulkCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (after, before) = text.split_once('_').ok_or("it has one part")?;
        Ok(Self { after: after.parse()?, before: before.parse()? })
    }
}
