//! The one kind of background task. Every server runs them all, and they coordinate through the database alone.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::Common;
use crate::{
    database::{Signal, Topic},
    model::error::Result,
};

/// How many jobs one step takes, so that it holds its locks briefly.
pub const JOBS_PER_STEP: i32 = 1_000;

/// How often a task looks when nothing wakes it.
pub const TICK: Duration = Duration::from_secs(1);
/// How long a step that is under way may go on once the server stops.
const TIME_TO_END_A_STEP: Duration = Duration::from_secs(2);

/// When a task has more to do, at the latest.
pub enum Next {
    Now,
    After(Duration),
}

impl Next {
    pub fn now_if(has_more: bool, otherwise: Duration) -> Self {
        if has_more { Self::Now } else { Self::After(otherwise) }
    }

    /// For work that falls due at a time that the database names, if at all.
    pub fn when_due(seconds: Option<f64>) -> Self {
        Self::After(
            seconds.map_or(TICK, |seconds| Duration::from_secs_f64(seconds.clamp(0.0, TICK.as_secs_f64()))),
        )
    }
}

pub trait BackgroundTask: Send + Sized + 'static {
    /// Between two steps, whatever wakes it. It lets work gather, and leaves the connections to others.
    const SHORTEST_PAUSE: Duration = Duration::ZERO;
    const SIGNAL: Option<Signal<'static>> = None;

    /// Does a bounded piece of the work. A failure has been logged where it arose, and the step is tried again.
    fn step(&mut self) -> impl Future<Output = Result<Next>> + Send;

    /// Resolves when there is more to do for another reason than the signal.
    fn woken(&mut self) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }

    /// Waits for what its steps have spawned.
    fn finish(self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

impl Common {
    /// Repeats the task's step until the server stops.
    pub fn spawn(self: &Arc<Self>, task: impl BackgroundTask) {
        self.tasks.spawn(self.clone().repeat(task));
    }

    async fn repeat<Task: BackgroundTask>(self: Arc<Self>, mut task: Task) {
        let signal = self.subscribe(Task::SIGNAL.map(Topic::from));
        while !self.stopping.is_cancelled() {
            let next = tokio::select! {
                next = self.unless_database_away(task.step()) => next.unwrap_or(Next::After(TICK)),
                () = self.stopping.cancelled().then(|()| sleep(TIME_TO_END_A_STEP)) => break,
            };
            let earliest = Instant::now() + Task::SHORTEST_PAUSE;
            if let Next::After(pause) = next {
                tokio::select! {
                    () = sleep(pause) => {}
                    () = signal.changed() => {}
                    () = task.woken() => {}
                    () = self.stopping.cancelled() => {}
                }
            }
            if Instant::now() < earliest {
                sleep_until(earliest).await;
            }
        }
        task.finish().await;
    }
}
