//! The loops that every replica runs. They coordinate through the database alone.

mod checks;
mod deliveries;
mod leases;
mod retention;
mod schedule;
mod sender;

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::task::TaskTracker;

pub use self::deliveries::Deliverer;
use crate::{
    model::error::Result,
    service::Service,
    store::{Signal, Topic},
};

/// How often a loop looks when nothing wakes it.
const TICK: Duration = Duration::from_secs(1);

pub fn start(service: &Arc<Service>, deliverer: Deliverer, tasks: &TaskTracker) {
    tasks.spawn(leases::run(service.clone()));
    tasks.spawn(schedule::run(service.clone()));
    tasks.spawn(checks::run(service.clone()));
    tasks.spawn(retention::run(service.clone()));
    tasks.spawn(deliverer.run());
}

/// Runs `step` until the server stops. Each step says how long to pause; the signal cuts a pause short.
async fn repeat<Step: Future<Output = Result<Duration>>>(
    service: &Service,
    signal: Option<Signal<'_>>,
    step: impl Fn() -> Step,
) {
    let subscription = service.store.hub().subscribe(signal.map(Topic::from));
    let repeating = async {
        loop {
            // A failure has been logged where it arose.
            let pause = service.store.unless_away(step()).await.unwrap_or(TICK);
            tokio::select! {
                () = sleep(pause) => {}
                () = subscription.changed() => {}
            }
        }
    };
    service.stopping.run_until_cancelled(repeating).await;
}

fn pause_unless(more_to_do: bool, pause: Duration) -> Duration {
    if more_to_do { Duration::ZERO } else { pause }
}
