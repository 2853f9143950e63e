//! Removing what has expired, and what deleted workspaces owned.

use crate::queue::prelude::*;

/// In each step it removes some for each workspace that has any.
pub struct ExpiredDataRemover(pub Arc<Common>);

impl BackgroundTask for ExpiredDataRemover {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Cleanup);

    async fn step(&mut self) -> Result<Next> {
        let database = &self.0.database;
        let finding = sqlx::query_scalar::<_, WorkspaceId>("select jobdock.workspaces_to_clean_up()");
        let mut has_more = false;
        for workspace in finding.fetch_all(database.pool()).await? {
            let piece = sqlx::query_as("select done > 0, changes from jobdock.clean_up_workspace($1, $2)");
            // A failure has been logged, and must not hold up the other workspaces.
            has_more |=
                database.transition_value(piece.bind(workspace).bind(JOBS_PER_STEP)).await.unwrap_or(false);
        }
        let rest = sqlx::query_scalar::<_, bool>("select jobdock.clean_up_the_rest($1) > 0");
        has_more |= rest.bind(JOBS_PER_STEP).fetch_one(database.pool()).await?;
        Ok(Next::now_if(has_more, TICK * 5))
    }
}
