//! The data job types. They claim and report through the queue, like any worker.

mod analysis;
mod attempt;
mod export;
mod failure;
mod index;
mod load;
mod quality;
mod reshape;
mod temporary_files;

use std::{sync::Arc, time::Duration};

use strum::VariantArray;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::{
    attempt::{Attempt, Completion},
    failure::JobResult,
};
use super::{
    Data,
    model::inputs::{BuiltIn, DataInput},
};
use crate::model::{
    error::{Error, Result},
    worker::ClaimedJob,
};

/// Short, so that a load starts again soon after its server has died.
const LEASE_SECONDS: i32 = 10;
const CLAIM_WAIT: Duration = Duration::from_secs(50);

impl Data {
    pub async fn register_job_types(&self) -> Result<()> {
        for built_in in BuiltIn::VARIANTS {
            let (name, input_schema) = (built_in.to_string(), built_in.input_schema());
            self.service.register_built_in_type(&name, built_in.description(), &input_schema).await?;
        }
        Ok(())
    }

    pub fn start_workers(self: &Arc<Self>, workers: usize, tasks: &TaskTracker) {
        for _ in 0..workers {
            tasks.spawn(work(self.clone()));
        }
    }
}

async fn work(data: Arc<Data>) {
    while !data.service.stopping.is_cancelled() {
        if data.service.unless_database_away(work_once(&data)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

async fn work_once(data: &Arc<Data>) -> Result<()> {
    let types = BuiltIn::VARIANTS.iter().map(BuiltIn::to_string).collect();
    if let Some(job) = data.service.claim_built_in(types, LEASE_SECONDS, CLAIM_WAIT).await? {
        // On a task of its own, so that a panic costs the job an attempt and not the server a worker.
        let _ = AbortOnDropHandle::new(tokio::spawn(run(data.clone(), job))).await;
    }
    Ok(())
}

async fn run(data: Arc<Data>, job: ClaimedJob) -> Result<()> {
    let attempt = Attempt::begin(data, job).await?;
    attempt.supervise(perform(&attempt)).await
}

async fn perform(attempt: &Attempt) -> JobResult<Completion> {
    let built_in: BuiltIn = attempt.job.job_type.parse().map_err(Error::internal)?;
    match built_in.read_input(&attempt.job.input)? {
        DataInput::Analysis(input) => analysis::perform(attempt, input).await,
        DataInput::Load(input) => load::perform(attempt, input).await,
        DataInput::Quality(input) => quality::perform(attempt, input).await,
        DataInput::Export(input) => export::perform(attempt, input).await,
        DataInput::Index(input) => index::perform(attempt, input).await,
    }
}
