//! The loops that every replica runs. They coordinate through the database alone.

mod deliverer;
mod fan_out;
mod follower;
mod head_repairer;
mod input_checker;
mod pruner;
mod reaper;
mod scheduler;
mod sender;
mod sweeper;
mod timers;
mod upgrade_watcher;

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::task::TaskTracker;

pub use self::deliverer::Deliverer;
use crate::{
    data::Data,
    database::{Signal, Topic},
    model::error::Result,
    service::Service,
};

/// How often a loop looks when nothing wakes it.
const TICK: Duration = Duration::from_secs(1);

pub fn start(service: &Arc<Service>, data: &Arc<Data>, deliverer: Deliverer, tasks: &TaskTracker) {
    tasks.spawn(reaper::run(service.clone()));
    tasks.spawn(timers::stager(service.clone()));
    tasks.spawn(scheduler::run(service.clone()));
    tasks.spawn(timers::usher(service.clone()));
    tasks.spawn(head_repairer::run(service.clone()));
    tasks.spawn(input_checker::run(service.clone()));
    tasks.spawn(follower::run(service.clone()));
    tasks.spawn(pruner::run(service.clone(), data.clone()));
    tasks.spawn(sweeper::run(service.clone()));
    tasks.spawn(fan_out::run(service.clone()));
    tasks.spawn(deliverer.run());
    tasks.spawn(upgrade_watcher::run(service.clone()));
}

/// Runs `step` until the server stops. Each step says how long to pause; the signal cuts a pause short.
async fn repeat<Step: Future<Output = Result<Duration>>>(
    service: &Service,
    signal: Option<Signal<'_>>,
    step: impl Fn() -> Step,
) {
    let subscription = service.subscribe(signal.map(Topic::from));
    let repeating = async {
        loop {
            // A failure has been logged where it arose.
            let pause = service.unless_database_away(step()).await.unwrap_or(TICK);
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

/// A sweep reads all of an index, which an old snapshot makes slow. So sweeps get a thousandth of the time.
fn sweep_interval(last_took: Duration) -> Duration {
    (last_took * 1000).min(Duration::from_secs(60))
}
