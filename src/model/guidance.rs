//! What a caller should do now about a job or a spec: `pollAfterMs`, `pollHint` and `nextSteps`.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    access::{Scope, Scopes},
    built_in::BuiltIn,
    job::{JobStatus, JobSummary, ReleaseStatus, WebhookStatus},
    spec::{Spec, SpecStatus},
};

/// Ends well before clients that give up at 60 seconds do.
const SUGGESTED_WAIT: u8 = 45;

/// An MCP call that this caller can make as it stands.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct NextStep {
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Value,
    pub reason: String,
}

fn step(tool: &str, arguments: Value, reason: &str) -> NextStep {
    NextStep { tool: tool.into(), arguments, reason: reason.into() }
}

/// The longer something has taken, the longer it is likely to go on.
fn poll_interval_ms(span: TimeDelta) -> u32 {
    match span.num_seconds() {
        ..10 => 1_000,
        10..60 => 2_000,
        60..600 => 5_000,
        600..3_600 => 15_000,
        _ => 60_000,
    }
}

pub fn guide_job(job: &mut JobSummary, awaits_decision: bool, scopes: Scopes, now: DateTime<Utc>) {
    if job.terminal {
        job.poll_hint = ending_hint(job);
        job.next_steps = steps_after_ending(job, scopes);
    } else if job.source_job_id.is_some() {
        let state = match awaits_decision {
            true => "This waits for a person to release it, which may take days.",
            false => "This waits for its source job to complete, then for a person to release it.",
        };
        job.poll_hint = format!("Do not poll. {state} {}", who_tells(job.webhook_status));
    } else {
        let until_due = job.run_at.map_or(TimeDelta::zero(), |run_at| run_at - now);
        job.poll_after_ms = Some(poll_interval_ms(until_due.max(now - job.created_at)));
        let state = match job.status {
            _ if job.cancel_requested_at.is_some() => "A cancel is under way.",
            JobStatus::Processing => "It is running.",
            _ if until_due <= TimeDelta::zero() => "It is waiting for a worker.",
            _ if job.attempt > 0 => "An attempt failed; the next starts at runAt.",
            _ => "It starts at runAt.",
        };
        job.poll_hint = format!("{state} Ask again with wait, which answers as soon as it ends.");
        let arguments = json!({"jobId": job.job_id, "wait": SUGGESTED_WAIT});
        job.next_steps = vec![step("get_job", arguments, "Wait for the job to end.")];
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

fn steps_after_ending(job: &JobSummary, scopes: Scopes) -> Vec<NextStep> {
    let this_job = json!({"jobId": job.job_id});
    let this_spec = json!({"specId": job.spec_id});
    let went_wrong = matches!(job.status, JobStatus::Failed | JobStatus::Interrupted);
    let mut steps = Vec::new();
    let mut offer = |when: bool, tool: &str, arguments: &Value, reason: &str| {
        if when {
            steps.push(step(tool, arguments.clone(), reason));
        }
    };
    match job.job_type.parse() {
        Ok(BuiltIn::Analysis) => {
            offer(true, "get_status", &this_spec, "See the spec's columns and warnings.")
        }
        Ok(BuiltIn::Load) if job.status == JobStatus::Completed => {
            offer(true, "read_rows", &this_spec, "See the loaded rows.")
        }
        _ if job.job_type == "batch" => {
            let some_failed = job.failed_items > Some(0) && job.status != JobStatus::Cancelled;
            let failures = json!({"jobId": job.job_id, "status": "failed,cancelled,interrupted"});
            offer(some_failed, "get_job_items", &failures, "See the items that did not complete.");
            offer(
                some_failed && scopes.has(Scope::Write),
                "retry_job",
                &this_job,
                "Run only those items again.",
            );
        }
        _ if job.source_job_id.is_none() => {
            let may_read_log = !job.held || scopes.has(Scope::Release);
            offer(went_wrong && may_read_log, "get_job_logs", &this_job, "See what went wrong.");
            let committed = job.error_details.as_ref().is_some_and(|details| details["committed"] == true);
            let may_retry = went_wrong && !committed && scopes.has(Scope::Write);
            offer(may_retry, "retry_job", &this_job, "Run it again as a new job, if the cause has passed.");
        }
        _ => {}
    }
    steps
}

pub fn guide_spec(spec: &mut Spec, scopes: Scopes, now: DateTime<Utc>) {
    let may_write = scopes.has(Scope::Write);
    let (hint, next) = match (spec.status, spec.last_job_id) {
        (SpecStatus::Draft, _) => (
            "Do not poll. A draft stays as it is until it is analyzed.",
            may_write.then(|| step("start_analysis", json!({"specId": spec.spec_id}), "Infer the columns.")),
        ),
        (SpecStatus::Processing, _) => {
            spec.poll_after_ms = Some(poll_interval_ms(now - spec.analysis_start_time.unwrap_or(now)));
            let arguments = json!({"specId": spec.spec_id, "wait": SUGGESTED_WAIT});
            (
                "The analysis is running. Ask again with wait, which answers as soon as it ends.",
                Some(step("get_status", arguments, "Wait for the analysis to end.")),
            )
        }
        (SpecStatus::Ready, Some(load)) => (
            "Do not poll the spec: it is ready. Its latest load is lastJobId.",
            Some(step(
                "get_job",
                json!({"jobId": load, "wait": SUGGESTED_WAIT}),
                "Wait for the load to end.",
            )),
        ),
        (SpecStatus::Ready, None) => {
            let input = json!({"specId": spec.spec_id, "mode": "append"});
            let load = json!({"workspaceId": spec.workspace_id, "type": "data_load", "input": input});
            // A spec that loads itself has no load to show only because that job has expired.
            let next = match spec.auto_load {
                true => Some(step("read_rows", json!({"specId": spec.spec_id}), "See the loaded rows.")),
                false => may_write
                    .then(|| step("submit_job", load, "Load the file, unless the table has its rows.")),
            };
            ("Do not poll: the spec is ready.", next)
        }
        (SpecStatus::Failed, _) => {
            ("Do not poll. Mend what error names with update_spec, then call start_analysis.", None)
        }
    };
    spec.poll_hint = hint.into();
    spec.next_steps = next.into_iter().collect();
}
