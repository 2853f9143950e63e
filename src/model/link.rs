//! Links that let someone without an account review one job, or follow its progress.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    differences::Differences,
    id::JobId,
    job::{Job, JobStatus, JobSummary, OutputFile, ReleaseStatus},
    json::Json,
    markdown::MarkdownPiece,
    scalar::{LinkSeconds, Name},
    workflow::{Feedback, JobOutcome},
};

pub fn expiry(seconds: Option<LinkSeconds>) -> DateTime<Utc> {
    Utc::now() + seconds.map_or(TimeDelta::days(1), |seconds| TimeDelta::seconds(seconds.0.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(example = json!({"subject": "reviewer@example.com"}))]
pub struct CreateReviewLink {
    /// Whom the link is for. The decision is made in this name.
    pub subject: Name,
    /// A day by default, and 30 days at most.
    pub expires_in_seconds: Option<LinkSeconds>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewLink {
    /// Shows a browser the review page, and answers any other client the review as JSON.
    pub url: String,
    pub expires_at: DateTime<Utc>,
}

/// What a reviewer is shown.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// In whose name a decision is made.
    pub subject: String,
    /// Who made the review link. Null without one.
    pub via: Option<String>,
    /// The job under review, with its input and its held result.
    pub job: Job,
    /// False once it has been decided, and while its job is not ready.
    pub can_decide: bool,
    /// False for the input of a built-in job.
    pub can_edit: bool,
    /// The JSON Schema that an edit must fit, if there is one.
    pub schema: Option<Json>,
    pub input_files: Vec<OutputFile>,
    pub dependencies: Vec<JobOutcome>,
    /// The earlier rounds' requests for changes, oldest first.
    pub feedback: Vec<Feedback>,
    /// How the result differs from the last round's. Null in the first round.
    pub changes: Option<Differences>,
    /// The texts of several lines in the result, or in the input to approve, read as Markdown. By JSON Pointer.
    pub markdown: BTreeMap<String, Vec<MarkdownPiece>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateProgressLink {
    /// A day by default, and 30 days at most.
    pub expires_in_seconds: Option<LinkSeconds>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProgressLink {
    /// Shows a browser a live bar, and answers any other client the progress as JSON.
    pub url: String,
    /// Streams it as server-sent events.
    pub events_url: String,
    pub expires_at: DateTime<Utc>,
}

/// All that a progress link tells of a job. It follows the work, its review, and each further round.
#[derive(Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The job that the link was made for.
    pub job_id: JobId,
    /// `processing` during a review. A result that was rejected is `failed`, and one that was withdrawn `cancelled`.
    pub status: JobStatus,
    /// The work has ended, and so has any review.
    pub terminal: bool,
    /// It completed, and nothing of it was rejected or withdrawn.
    pub succeeded: bool,
    /// It completed with a part missing, such as a batch's failed items.
    pub degraded: bool,
    /// It waits for a person, before its start or after its work.
    pub in_review: bool,
    /// A person has turned it down.
    pub rejected: bool,
    pub stage: Option<String>,
    pub progress: i32,
    pub total_items: Option<i64>,
    pub processed_items: Option<i64>,
    pub success_items: Option<i64>,
    pub failed_items: Option<i64>,
    pub held_items: Option<i64>,
    pub rejected_items: Option<i64>,
}

impl Progress {
    /// `job` is the latest round.
    pub fn of(job_id: JobId, job: JobSummary) -> Self {
        let is_completed = job.status == JobStatus::Completed;
        let rejected = job.release_status == Some(ReleaseStatus::Rejected)
            || (job.settled
                && is_completed
                && job.rejected_items.is_some()
                && job.rejected_items == job.success_items);
        let status = match job.release_status {
            _ if job.terminal && !job.settled => JobStatus::Processing,
            _ if is_completed && rejected => JobStatus::Failed,
            Some(ReleaseStatus::Withdrawn) if is_completed => JobStatus::Cancelled,
            _ => job.status,
        };
        Self {
            job_id,
            status,
            terminal: job.settled,
            succeeded: job.succeeded,
            degraded: job.degraded,
            in_review: (job.terminal && !job.settled) || job.waiting_for.as_deref() == Some("approval"),
            rejected,
            stage: job.stage,
            progress: job.progress,
            total_items: job.total_items,
            processed_items: job.processed_items,
            success_items: job.success_items,
            failed_items: job.failed_items,
            held_items: job.held_items,
            rejected_items: job.rejected_items,
        }
    }
}
