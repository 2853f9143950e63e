//! What a job's ending means for the jobs that are related to it.

use super::{Workflows, store::Backlog};
use crate::queue::prelude::*;

/// A report holds its job's lock for a few milliseconds.
const PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(20);

/// Wakes the jobs that waited for others, and cancels the children of jobs that have ended.
pub struct RelatedJobsUpdater {
    workflows: Arc<Workflows>,
    /// The next round begins after this workspace.
    last_served: Option<WorkspaceId>,
}

impl RelatedJobsUpdater {
    pub fn new(workflows: Arc<Workflows>) -> Self {
        Self { workflows, last_served: None }
    }
}

impl BackgroundTask for RelatedJobsUpdater {
    const SIGNAL: Option<Signal<'static>> = Some(Signal::RelatedJobs);

    async fn step(&mut self) -> Result<Next> {
        let backlog;
        (self.last_served, backlog) = self.workflows.store.update_related_jobs(self.last_served).await?;
        if backlog == Backlog::Stuck {
            // Slept here, so that other signals cannot make this spin.
            tokio::time::sleep(PAUSE_FOR_A_LOCK).await;
        }
        Ok(Next::now_if(backlog != Backlog::Done, TICK))
    }
}
