//! The steps that the background loops repeat. No caller stands behind them, and they span all workspaces.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::{FollowUps, Service};
use crate::model::error::{Error, Result};

impl Service {
    /// SQL needs some of the server's limits too.
    pub async fn save_limits(&self) -> Result<()> {
        self.store.save_limits(self.limits()).await
    }

    /// Closes the attempts that have lapsed or timed out. True if there may be more.
    pub async fn reap_attempts(&self, in_touch_since: Instant) -> Result<bool> {
        // Waiting out an outage for a connection, and then reaping, would skip the grace that follows it.
        timeout(Duration::from_secs(2), self.store.ping()).await.map_err(|_| Error::unavailable())??;
        self.store.reap(in_touch_since.elapsed()).await
    }

    /// Fails the jobs that are too late, makes runnable those that are due, and says how long it is until the next.
    pub async fn advance_schedule(&self) -> Result<Option<Duration>> {
        self.store.fail_late_jobs().await?;
        self.store.stage_due_jobs().await?;
        self.store.time_until_next_due().await
    }

    /// Does some of what jobs' endings mean for the jobs that wait for them, and for their children.
    pub async fn follow_up(&self) -> Result<FollowUps> {
        self.store.follow_up().await
    }

    /// Removes some of what has expired. True if there may be more.
    pub async fn remove_expired(&self) -> Result<bool> {
        self.store.retention_step().await
    }
}
