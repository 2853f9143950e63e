//! What this process knows about the state of the database, and so about the connections that it has open.

use std::{sync::atomic::Ordering, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use super::errors::{DISK_MAY_BE_FULL, READ_ONLY, has_state};
use crate::model::error::{Error, Result};

#[derive(Default)]
pub struct Health {
    away: watch::Sender<bool>,
    /// A connection from before this time may be silent, or lead to a server that is no longer the primary.
    retired_at: Mutex<Option<Instant>>,
}

impl Health {
    /// Gives up on `work` if the database goes away, as its connection may then never answer.
    pub async fn unless_away<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        // If each caller tried to connect, they would swamp a database that has just come back.
        if *self.away.borrow() {
            return Err(Error::unavailable());
        }
        tokio::select! {
            biased;
            done = work => done,
            () = self.away() => Err(Error::unavailable()),
        }
    }

    /// Resolves while the database cannot be reached.
    pub async fn away(&self) {
        let _ = self.away.subscribe().wait_for(|away| *away).await;
    }

    pub(super) fn set_away(&self, away: bool) {
        if self.away.send_if_modified(|was_away| std::mem::replace(was_away, away) != away) {
            tracing::warn!("the database is {}", if away { "away" } else { "back" });
        }
    }

    /// Every connection that is open now is closed after its present statement.
    pub(super) fn retire_connections(&self) {
        *self.retired_at.lock() = Some(Instant::now());
    }

    pub(super) fn is_retired(&self, connection_age: Duration) -> bool {
        self.retired_at.lock().is_some_and(|at| at.elapsed() <= connection_age)
    }

    pub(super) fn note_failure(&self, error: &sqlx::Error) {
        if has_state(error, &[READ_ONLY]) {
            self.retire_connections();
        }
    }

    /// A write has failed for lack of room, and nothing has shown since that there is room again.
    pub fn disk_may_be_full(&self) -> bool {
        DISK_MAY_BE_FULL.load(Ordering::Relaxed)
    }

    pub fn note_room_on_disk(&self) {
        DISK_MAY_BE_FULL.store(false, Ordering::Relaxed);
    }
}
