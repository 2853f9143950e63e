//! A model cannot talk to its user while a call waits. So a brief wait ends early once the job itself says not to wait.

use crate::{
    model::{error::Result, guidance::WORKER_START_SECONDS, job::Job, scalar::Wait},
    queue::{Caller, Service},
};

/// What is left of a wait after its first part.
pub struct RemainingWait(Option<Wait>);

impl RemainingWait {
    /// Leaves `wait` with only its first part.
    pub fn cut_from(wait: &mut Option<Wait>, is_brief: bool) -> Self {
        let first = f64::from(WORKER_START_SECONDS);
        let long = wait.as_mut().filter(|wait| is_brief && wait.0 > first);
        Self(long.map(|wait| Wait(std::mem::replace(&mut wait.0, first) - first)))
    }

    pub async fn spend_on(self, job: Job, service: &Service, caller: &Caller) -> Result<Job> {
        if self.0.is_none() || job.terminal || job.next_steps.is_empty() {
            return Ok(job);
        }
        let id = job.job_id;
        drop(job);
        service.jobs.get(caller, id, self.0).await
    }
}
