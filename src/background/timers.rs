//! The loops that act at times which the database names.

use std::{sync::Arc, time::Duration};

use super::{TICK, repeat};
use crate::{database::Signal, model::error::Result, service::Service};

/// Makes jobs runnable at their `runAt`, and fails them at their `startBy`.
pub async fn stager(service: Arc<Service>) {
    whenever_due(&service, Signal::Schedule, Duration::from_millis(10), || service.stage_due_jobs()).await;
}

/// Moves up the lines for keys and rates that others have left to it, or that a rate limit has room for again.
pub async fn usher(service: Arc<Service>) {
    whenever_due(&service, Signal::Waitlists, Duration::from_millis(5), || service.follow_line_notes()).await;
}

/// Each step says how soon more will be due. `shortest_pause` lets work gather, and keeps the loop from spinning.
async fn whenever_due<Step: Future<Output = Result<Option<Duration>>>>(
    service: &Service,
    signal: Signal<'_>,
    shortest_pause: Duration,
    step: impl Fn() -> Step,
) {
    repeat(service, Some(signal), || async {
        tokio::time::sleep(shortest_pause).await;
        Ok(step().await?.map_or(TICK, |until_next| until_next.min(TICK)))
    })
    .await;
}
