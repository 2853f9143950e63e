//! The demo's workflow: a report that follows the export, and an email that a person must approve. The demo plays
//! both the worker and the person.

use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::tour::{completed, step, value};
use crate::client::{ClaimedJob, Client, Job, JobId, Outcome, ReportResult};

const REPORT: &str = "demo_report";
const EMAIL: &str = "demo_email";

pub async fn run(client: &Client, export: &Job) -> anyhow::Result<()> {
    define(client, REPORT, json!({"description": "The demo's workflow", "childTypes": [EMAIL]})).await?;
    define(client, EMAIL, json!({"description": "Pretends to send an email", "requiresApproval": true}))
        .await?;

    let report = client.submit(&json!({"type": REPORT, "after": [export.job_id]})).await?;
    let email = draft_email(client, report.job_id).await?;
    step(
        8,
        "Workflow",
        format!("a report followed the export, started an email, and suspended itself: {}", report.job_id),
    );

    let waiting = client.job(email, Duration::ZERO).await?;
    let mut edited = value(&waiting.input)?;
    edited["to"] = "operations@example.com".into();
    client.release(email, &json!({"input": edited, "note": "Approved by the demo."})).await?;
    let reason = waiting.waiting_for.as_deref().unwrap_or_default();
    step(9, "Approval", format!("the email waited for {reason}, and was approved with another recipient"));

    let sending = claim(client, EMAIL, email).await?;
    let recipient = &sending.input.parse::<Value>()?["to"];
    send(client, &sending, json!({"action": "complete", "result": {"sentTo": recipient}})).await?;
    let resumed = claim(client, REPORT, report.job_id).await?;
    let sent = resumed.children.get("email").context("the report has lost its child")?;
    send(client, &resumed, json!({"action": "complete", "result": sent.result})).await?;
    let report = completed(client, report).await?;
    step(10, "Resume", format!("the report woke, and completed with {}", value(&report.result)?));
    Ok(())
}

/// The report's first run.
async fn draft_email(client: &Client, report: JobId) -> anyhow::Result<JobId> {
    let job = claim(client, REPORT, report).await?;
    let export = job.dependencies.first().context("the report has lost its dependency")?;
    let text = format!("The export has {} rows.", value(&export.result)?["rowCount"]);
    let email =
        json!({"step": "email", "type": EMAIL, "input": {"to": "everyone@example.com", "text": text}});
    let result =
        send(client, &job, json!({"action": "suspend", "children": [email], "waitFor": ["email"]})).await?;
    result.children.and_then(|children| children.into_values().next()).context("the email was not started")
}

async fn define(client: &Client, name: &str, job_type: Value) -> anyhow::Result<()> {
    client.call::<Value>(Method::PUT, &format!("job-types/{name}"), &job_type).await?;
    Ok(())
}

/// A run of the demo that was killed may have left jobs of its own. Their leases just lapse.
async fn claim(client: &Client, job_type: &str, wanted: JobId) -> anyhow::Result<ClaimedJob> {
    loop {
        let jobs = client.claim(&json!({"types": [job_type], "wait": 10})).await?;
        let job = jobs.into_iter().next().with_context(|| format!("the {job_type} job did not come"))?;
        if job.job_id == wanted {
            return Ok(job);
        }
    }
}

async fn send(client: &Client, job: &ClaimedJob, mut report: Value) -> anyhow::Result<ReportResult> {
    report["jobId"] = json!(job.job_id);
    report["lease"] = json!(job.lease);
    let result =
        client.report(&json!({"reports": [report]})).await?.pop().context("the report has no result")?;
    ensure!(result.outcome == Outcome::Ok, "a report was refused: {:?}", result.error);
    Ok(result)
}
