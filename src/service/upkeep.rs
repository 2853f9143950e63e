//! The steps that the background loops repeat. No caller stands behind them, and they span all workspaces.

use std::time::Duration;

use tokio::time::timeout;

use super::{FollowUps, ReapRequest, Reaped, Service};
use crate::model::error::{Error, Result};

impl Service {
    /// SQL needs some of the server's limits too.
    pub async fn save_limits(&self) -> Result<()> {
        self.store.save_limits(self.limits()).await
    }

    /// Waiting out an outage for a connection, and then reaping, would skip the grace that follows it. So this comes first.
    /// A read-only database counts as an outage too, as no lease can be renewed in it.
    pub async fn require_prompt_database(&self) -> Result<()> {
        match timeout(Duration::from_secs(2), self.store.is_read_only()).await {
            Ok(Ok(false)) => Ok(()),
            _ => Err(Error::unavailable()),
        }
    }

    /// Closes the attempts that have lapsed or timed out.
    pub async fn reap_attempts(&self, request: &ReapRequest) -> Result<Reaped> {
        self.store.reap(request).await
    }

    /// Moves up the lines for keys and rates that are due, and says how long it is until the next.
    pub async fn follow_line_notes(&self) -> Result<Option<Duration>> {
        self.store.follow_line_notes().await
    }

    pub async fn repair_queue_heads(&self) -> Result<()> {
        self.store.repair_queue_heads().await
    }

    /// Fails the jobs that are too late, makes runnable those that are due, and says how long it is until the next.
    pub async fn stage_due_jobs(&self) -> Result<Option<Duration>> {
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
        self.readings.drop_expired().await;
        self.store.retention_step().await
    }
}
