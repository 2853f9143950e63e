//! What a caller should do now about a job: `pollAfterMs`, `pollHint` and `nextSteps`.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use super::{
    access::{Scope, Scopes},
    job::{JobStatus, JobSummary, ReleaseStatus, WebhookStatus},
    job_state::{JobKind, WaitReason},
    next_step::NextStep,
};

/// Ends well before clients that give up at 60 seconds do.
pub const SUGGESTED_WAIT: u8 = 45;

/// The longer something has taken, the longer it is likely to go on.
pub fn poll_interval_ms(span: TimeDelta) -> u32 {
    match span.num_seconds() {
        ..10 => 1_000,
        10..60 => 2_000,
        60..600 => 5_000,
        600..3_600 => 15_000,
        _ => 60_000,
    }
}

/// `awaits` is `None` unless the job is pending.
pub fn guide_job(
    job: &mut JobSummary,
    kind: JobKind,
    awaits: Option<WaitReason>,
    scopes: Scopes,
    now: DateTime<Utc>,
) {
    if job.terminal {
        job.poll_hint = ending_hint(job);
        job.next_steps = steps_after_ending(job, kind, scopes);
        return;
    }
    let until_due = job.run_at.map_or(TimeDelta::zero(), |run_at| run_at - now);
    let state = match awaits {
        _ if job.cancel_requested_at.is_some() => "A cancel is under way.",
        None => "It is running.",
        Some(reason) => waiting_hint(reason, job, until_due),
    };
    // A person takes too long for polling to be of use.
    if kind == JobKind::Release {
        job.poll_hint = format!("Do not poll. {state} {}", who_tells(job.webhook_status));
    } else {
        job.poll_after_ms = Some(poll_interval_ms(until_due.max(now - job.created_at)));
        job.poll_hint = format!("{state} Ask again with wait, which answers as soon as it ends.");
        let arguments = json!({"jobId": job.job_id, "wait": SUGGESTED_WAIT});
        job.next_steps = vec![NextStep::new("get_job", arguments, "Wait for the job to end.")];
    }
}

fn waiting_hint(reason: WaitReason, job: &JobSummary, until_due: TimeDelta) -> &'static str {
    match reason {
        // A check is over in a moment, and a batch waits as its items do. So for these the clock says more.
        WaitReason::Check | WaitReason::Time | WaitReason::Worker | WaitReason::Items => {
            if until_due <= TimeDelta::zero() {
                "It is waiting for a worker."
            } else if job.attempt > 0 {
                "An attempt failed; the next starts at runAt."
            } else {
                "It starts at runAt."
            }
        }
        WaitReason::Source => "This waits for its source job to complete, then for a person to release it.",
        WaitReason::Decision => "This waits for a person to release it, which may take days.",
        WaitReason::Unknown => "It is waiting.",
    }
}

fn who_tells(webhook: WebhookStatus) -> &'static str {
    match webhook {
        WebhookStatus::None => "No webhook will tell the user, so ask them to check back later.",
        _ => "A webhook will tell the user when it is decided.",
    }
}

fn ending_hint(job: &JobSummary) -> String {
    match (job.status, job.release_status) {
        (JobStatus::Completed, Some(ReleaseStatus::Pending)) => {
            "Do not poll. The job has completed, and its result is held until a person releases it.".into()
        }
        (JobStatus::Completed, Some(decided @ (ReleaseStatus::Rejected | ReleaseStatus::Withdrawn))) => {
            format!(
                "Do not poll. The job has completed, but its release was {decided}, so its result stays held."
            )
        }
        (JobStatus::Completed, _) if job.degraded => {
            "Do not poll. The job has completed with a part missing; statusMessage says which.".into()
        }
        (status, _) => format!("Do not poll. The job has ended for good: {status}."),
    }
}

fn steps_after_ending(job: &JobSummary, kind: JobKind, scopes: Scopes) -> Vec<NextStep> {
    let this_job = || json!({"jobId": job.job_id});
    let went_wrong = matches!(job.status, JobStatus::Failed | JobStatus::Interrupted);
    let mut steps = Vec::new();
    match kind {
        JobKind::Batch if job.failed_items > Some(0) && job.status != JobStatus::Cancelled => {
            let failures = json!({"jobId": job.job_id, "status": "failed,cancelled,interrupted"});
            steps.push(NextStep::new("get_job_items", failures, "See the items that did not complete."));
            if scopes.has(Scope::Write) {
                steps.push(NextStep::new("retry_job", this_job(), "Run only those items again."));
            }
        }
        JobKind::Work if went_wrong => {
            if !job.held || scopes.has(Scope::Release) {
                steps.push(NextStep::new("get_job_logs", this_job(), "See what went wrong."));
            }
            let committed = job.error_details.as_ref().is_some_and(|details| details["committed"] == true);
            if !committed && scopes.has(Scope::Write) {
                let reason = "Run it again as a new job, if the cause has passed.";
                steps.push(NextStep::new("retry_job", this_job(), reason));
            }
        }
        _ => {}
    }
    steps
}
