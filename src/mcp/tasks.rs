//! The tasks extension. A task is a job under another name, so it survives restarts and any replica has it. It follows
//! the job through its review, and through each further round that a reviewer asks for.

use rmcp::model::{DetailedTask, Task, TaskPayload, TaskStatus, object};
use serde_json::json;

use super::agent::Agent;
use crate::model::{
    arguments::from_text,
    error::Result,
    id::JobId,
    job::{Job, JobStatus, ReleaseStatus},
};

/// A task has no way to say "do not poll".
const POLL_FOR_A_PERSON_MS: u32 = 15_000;

/// It has no time to live: a job is kept until its workspace's retention has passed.
pub fn task(id: JobId, job: &Job) -> Task {
    let status = match job.status {
        _ if !job.settled => TaskStatus::Working,
        // A refused approval is an error to read, since nobody cancelled the task.
        JobStatus::Cancelled if job.release_status != Some(ReleaseStatus::Rejected) => TaskStatus::Cancelled,
        // A task's `failed` is for errors of the protocol.
        _ => TaskStatus::Completed,
    };
    let mut task =
        Task::new(id.to_string(), status, job.created_at.to_rfc3339(), job.updated_at.to_rfc3339());
    let doing = job.status_message.clone().or(job.stage.clone()).unwrap_or(job.status.to_string());
    task.status_message = Some(match job.waiting_for.as_deref() {
        // The user should hear of these, as waiting alone will not end them.
        Some("approval" | "no_worker" | "paused") => job.poll_hint.clone(),
        _ if job.terminal && !job.settled => "The result is held until a person releases it.".into(),
        _ if job.status == JobStatus::Completed && !job.succeeded => "The result was not released.".into(),
        _ => format!("{doing} ({}%)", job.progress),
    });
    task.poll_interval_ms =
        job.poll_after_ms.or((!job.settled).then_some(POLL_FOR_A_PERSON_MS)).map(u64::from);
    task
}

pub async fn get(agent: &Agent, task_id: &str) -> Result<DetailedTask> {
    let id = from_text("taskId", task_id)?;
    let job = agent.service.jobs.latest_round(&agent.caller, id).await?;
    let task = task(id, &job);
    let payload = match task.status {
        TaskStatus::Completed => {
            let mut result = agent.job_result(&job)?;
            result.is_error = Some(!job.succeeded);
            TaskPayload::Completed { result: object(json!(result)) }
        }
        TaskStatus::Cancelled => TaskPayload::Cancelled,
        _ => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task, payload))
}

pub async fn cancel(agent: &Agent, task_id: &str) -> Result<()> {
    let job = agent.service.jobs.latest_round(&agent.caller, from_text("taskId", task_id)?).await?;
    agent.service.lifecycle.cancel(&agent.caller, job.job_id).await.map(drop)
}
