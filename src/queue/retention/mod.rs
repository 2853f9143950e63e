//! Removing what has expired, and what deleted workspaces owned.

use crate::queue::prelude::*;

/// Removes some of it in each step.
pub struct ExpiredDataRemover(pub Arc<Common>);

impl BackgroundTask for ExpiredDataRemover {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Cleanup);

    async fn step(&mut self) -> Result<Next> {
        let query = sqlx::query_as("select done, changes from jobdock.retention_step($1)");
        let done: i32 = self.0.database.transition_value(query.bind(JOBS_PER_STEP)).await?;
        Ok(Next::now_if(done > 0, TICK * 5))
    }
}
