//! The tasks extension. A task is a job under another name, so it survives restarts and any replica has it.

use rmcp::model::{DetailedTask, Task, TaskPayload, TaskStatus, object};
use serde_json::json;

use super::agent::Agent;
use crate::model::{
    arguments::from_text,
    error::Result,
    job::{Job, JobStatus},
    job_request::GetJob,
};

/// A task has no way to say "do not poll".
const POLL_FOR_A_PERSON_MS: u32 = 15_000;

/// It has no time to live: a job is kept until its workspace's retention has passed.
pub fn task(job: &Job) -> Task {
    let status = match job.status {
        JobStatus::Pending | JobStatus::Processing => TaskStatus::Working,
        JobStatus::Cancelled => TaskStatus::Cancelled,
        // A task's `failed` is for errors of the protocol.
        JobStatus::Completed | JobStatus::Failed | JobStatus::Interrupted => TaskStatus::Completed,
    };
    let mut task =
        Task::new(job.job_id.to_string(), status, job.created_at.to_rfc3339(), job.updated_at.to_rfc3339());
    let doing = job.status_message.clone().or(job.stage.clone()).unwrap_or(job.status.to_string());
    task.status_message = Some(match job.waiting_for.as_deref() {
        // The user should hear of these, as waiting alone will not end them.
        Some("approval" | "no_worker" | "paused") => job.poll_hint.clone(),
        _ => format!("{doing} ({}%)", job.progress),
    });
    task.poll_interval_ms =
        job.poll_after_ms.or((!job.terminal).then_some(POLL_FOR_A_PERSON_MS)).map(u64::from);
    task
}

pub async fn get(agent: &Agent, task_id: &str) -> Result<DetailedTask> {
    let job = agent.service.jobs.get(&agent.caller, from_text("taskId", task_id)?, GetJob::default()).await?;
    let task = task(&job);
    let payload = match task.status {
        TaskStatus::Completed => {
            let mut result = agent.job_result(&job);
            result.is_error = Some(job.status != JobStatus::Completed);
            TaskPayload::Completed { result: object(json!(result)) }
        }
        TaskStatus::Cancelled => TaskPayload::Cancelled,
        _ => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task, payload))
}

pub async fn cancel(agent: &Agent, task_id: &str) -> Result<()> {
    agent.service.lifecycle.cancel(&agent.caller, from_text("taskId", task_id)?).await.map(drop)
}
