//! What a person decides about a held result, or about a job that waits for approval.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{
    id::FileId,
    job_fields::Fields,
    json::Json,
    scalar::{Limit, Name, Note, nullable},
};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum GateFilter {
    #[default]
    Result,
    Start,
    All,
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListReleases {
    /// `result` (the default) for held results, `start` for jobs that wait for approval, or `all`.
    #[param(inline)]
    pub gate: Option<GateFilter>,
    /// The most items to answer; 50 by default.
    pub limit: Option<Limit>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Name>,
    /// Gives each job only these keys and `jobId`, such as `status,progress`.
    #[schema(value_type = Option<String>)]
    #[param(value_type = Option<String>)]
    pub fields: Option<Fields>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"note": "Checked against the ledger."}))]
pub struct Release {
    /// Why. It is kept with the decision.
    pub note: Option<Note>,
    /// Replaces the held result, or supplies that of a `manual` job. A null in place of a result is refused.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Json>)]
    pub result: Option<Option<Json>>,
    /// Replaces the input of a job that waits for approval.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Json>)]
    pub input: Option<Option<Json>>,
    /// The output files to let out; all by default. The others stay held.
    pub files: Option<Vec<FileId>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "The totals are off."}))]
pub struct Reject {
    /// Becomes the release job's `error`.
    pub reason: Option<Note>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"note": "Make it shorter."}))]
pub struct RequestChanges {
    /// What to change. The worker gets it as `feedback`.
    pub note: Note,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Release,
    Reject,
    RequestChanges,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"decision": "release"}))]
pub struct Decide {
    /// What the person decided.
    pub decision: Verdict,
    /// Why it is released, or what to change.
    pub note: Option<Note>,
    /// Why it is rejected.
    pub reason: Option<Note>,
    /// With `release`: replaces the held result.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Json>)]
    pub result: Option<Option<Json>>,
    /// With `release`: replaces the input of a job that waits for approval.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<Json>)]
    pub input: Option<Option<Json>>,
    /// With `release`: the output files to let out; all by default.
    pub files: Option<Vec<FileId>>,
}

impl Decide {
    pub fn edited_result(&self) -> Option<&Json> {
        self.result.as_ref()?.as_ref()
    }

    pub fn edited_input(&self) -> Option<&Json> {
        self.input.as_ref()?.as_ref()
    }

    /// Either name will do for either decision.
    pub fn remark(&self) -> Option<&str> {
        let remark = match self.decision {
            Verdict::Reject => self.reason.as_deref().or(self.note.as_deref()),
            Verdict::Release | Verdict::RequestChanges => self.note.as_deref().or(self.reason.as_deref()),
        };
        remark.filter(|remark| !remark.trim().is_empty())
    }
}

impl From<Release> for Decide {
    fn from(Release { note, result, input, files }: Release) -> Self {
        Self { decision: Verdict::Release, note, reason: None, result, input, files }
    }
}

impl From<Reject> for Decide {
    fn from(Reject { reason }: Reject) -> Self {
        Self { decision: Verdict::Reject, note: None, reason, result: None, input: None, files: None }
    }
}

impl From<RequestChanges> for Decide {
    fn from(RequestChanges { note }: RequestChanges) -> Self {
        Self {
            decision: Verdict::RequestChanges,
            note: Some(note),
            reason: None,
            result: None,
            input: None,
            files: None,
        }
    }
}
