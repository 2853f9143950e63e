//! The data job types. They claim and report through the service, like any worker.

mod analysis;
mod export;
mod failure;
mod follow;
mod index;
mod load;
mod quality;
mod run;

use std::{sync::Arc, time::Duration};

use strum::VariantArray;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::run::{Done, Run};
use crate::{
    auth::Principal,
    model::{
        access::Scope,
        built_in::{AnalysisInput, BuiltIn, DataInput, ExportInput, IndexInput, LoadInput, QualityInput},
        error::Result,
        schema,
    },
    service::{Caller, Service},
};

const WORKER: &str = "jobdock";
/// Short, so that a load starts again soon after its server has died.
const LEASE_SECONDS: i32 = 10;

pub async fn register(service: &Service) -> Result<()> {
    for built_in in BuiltIn::VARIANTS {
        let input = match built_in {
            BuiltIn::Analysis => schema::of_request::<AnalysisInput>(),
            BuiltIn::Load => schema::of_request::<LoadInput>(),
            BuiltIn::Quality => schema::of_request::<QualityInput>(),
            BuiltIn::Export => schema::of_request::<ExportInput>(),
            BuiltIn::Index => schema::of_request::<IndexInput>(),
        };
        service.store.put_built_in_type(&built_in.to_string(), built_in.description(), &input).await?;
    }
    Ok(())
}

pub fn start(service: &Arc<Service>, workers: usize, tasks: &TaskTracker) {
    for _ in 0..workers {
        tasks.spawn(work(service.clone()));
    }
}

async fn work(service: Arc<Service>) {
    let caller = Caller::system(WORKER);
    let wish = (
        BuiltIn::VARIANTS.iter().map(BuiltIn::to_string).collect::<Vec<_>>(),
        Principal::system(WORKER).reach(Scope::Work),
    );
    while !service.stopping.is_cancelled() {
        let worked = async {
            for job in service
                .take_jobs(&caller, wish.clone(), 1, LEASE_SECONDS, WORKER, Duration::from_secs(50))
                .await?
            {
                // On a task of its own, so that a panic costs the job an attempt and not the server a worker.
                let attempt = tokio::spawn(Run::begin(service.clone(), job).await?.supervise());
                let _ = AbortOnDropHandle::new(attempt).await;
            }
            Result::<()>::Ok(())
        };
        if service.store.unless_away(worked).await.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

async fn perform(run: &Run) -> failure::Outcome<Done> {
    let built_in: BuiltIn = run.job.job_type.parse().map_err(crate::model::error::Error::internal)?;
    match built_in.read_input(&run.job.input.clone().unwrap_or_default())? {
        DataInput::Analysis(input) => analysis::perform(run, input).await,
        DataInput::Load(input) => load::perform(run, input).await,
        DataInput::Quality(input) => quality::perform(run, input).await,
        DataInput::Export(input) => export::perform(run, input).await,
        DataInput::Index(input) => index::perform(run, input).await,
    }
}
