//! Claims data jobs while this server has a worker free. A workspace that holds its share of them is passed over.

use std::{sync::Arc, time::Duration};

use strum::VariantArray;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    budget::{Payer, Shares},
    data::{Data, model::inputs::BuiltIn},
    model::{error::Result, worker::ClaimedJob},
};

/// Short, so that a load starts again soon after its server has died.
const LEASE_SECONDS: i32 = 10;
/// Nothing says when the lock on a job ends, or a rate allows more.
const POLL: Duration = Duration::from_secs(1);

pub async fn run(data: Arc<Data>, workers: usize) {
    let (service, workers) = (&data.service, Shares::new(workers));
    let news = service.watch_for_built_in(type_names());
    // Each on a task of its own, so that a panic costs the job an attempt and not the server a worker.
    let mut running = JoinSet::new();
    while !service.stopping.is_cancelled() {
        if let Ok(Some(job)) = service.unless_database_away(claim(&data, &workers)).await {
            let (data, payer) = (data.clone(), Payer::Workspace(job.workspace_id));
            let worker = workers.take_regardless(payer, 1);
            running.spawn(payer.run(async move {
                let _worker = worker;
                data.service.unless_database_away(super::run(data.clone(), job)).await
            }));
            continue;
        }
        tokio::select! {
            Some(_) = running.join_next() => {}
            () = news.changed() => {}
            () = sleep(POLL) => {}
            () = service.stopping.cancelled() => {}
        }
    }
    while running.join_next().await.is_some() {}
}

async fn claim(data: &Data, workers: &Shares) -> Result<Option<ClaimedJob>> {
    if workers.in_use() == workers.capacity() {
        return Ok(None);
    }
    let except = workers.payers_at_their_limit().into_iter().filter_map(Payer::workspace).collect();
    data.service.claim_built_in(type_names(), LEASE_SECONDS, except).await
}

fn type_names() -> Vec<String> {
    BuiltIn::VARIANTS.iter().map(BuiltIn::to_string).collect()
}
