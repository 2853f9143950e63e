//! The tasks extension. A task is a job under another name, so it survives restarts and any replica has it.

use rmcp::model::{DetailedTask, Task, TaskPayload, TaskStatus, object};
use serde_json::json;

use super::fit;
use crate::{
    model::{
        arguments::from_text,
        error::Result,
        job::{Job, JobStatus},
        job_request::GetJob,
    },
    service::{Caller, Service},
};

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
    task.status_message = Some(format!("{doing} ({}%)", job.progress));
    task.poll_interval_ms = job.poll_after_ms.map(u64::from);
    task
}

pub async fn get(service: &Service, caller: &Caller, task_id: &str) -> Result<DetailedTask> {
    let job = service.get_job(caller, from_text("taskId", task_id)?, GetJob::default()).await?;
    let task = task(&job);
    let payload = match task.status {
        TaskStatus::Completed => {
            let mut result = fit::job_result(&job, &service.settings.public_url);
            result.is_error = Some(job.status != JobStatus::Completed);
            TaskPayload::Completed { result: object(json!(result)) }
        }
        TaskStatus::Cancelled => TaskPayload::Cancelled,
        _ => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task, payload))
}

pub async fn cancel(service: &Service, caller: &Caller, task_id: &str) -> Result<()> {
    service.cancel_job(caller, from_text("taskId", task_id)?).await.map(drop)
}
