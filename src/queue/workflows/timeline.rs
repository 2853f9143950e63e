//! A job's runs, steps, waits and children in one list.

use foldhash::HashMap;

use super::Workflows;
use crate::{
    model::timeline::{ReadTimeline, Timeline},
    queue::{access::Caller, prelude::*},
};

impl Workflows {
    pub async fn timeline(&self, caller: &Caller, id: JobId, request: ReadTimeline) -> Result<Timeline> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Read).await?;
        let scopes = caller.scopes_in(tenant.id());
        let window: Window<u32> = Window::new(request.limit, request.cursor.as_deref())?;
        let skipped = match (request.latest, window.after) {
            (Some(true), Some(_)) => return Err(Error::invalid("latest", "does not go with cursor")),
            (Some(true), None) => None,
            (_, skipped) => Some(i64::from(skipped.unwrap_or(0))),
        };
        let held = row.require_workings_visible(scopes, "steps").is_err();

        let query = sqlx::query_as("select * from jobdock.read_timeline($1, $2, $3, $4, $5, $6, $7, $8, $9)");
        let query = query.bind(tenant.id()).bind(id).bind(caller.types().names());
        let query = query.bind(held).bind(scopes.has(Scope::Release));
        let query = query.bind(request.show).bind(request.name).bind(skipped).bind(window.limit());
        let mut timeline = Timeline { held, ..query.fetch_one(self.store.database.pool()).await? };

        let ids = Vec::from_iter(timeline.entries_mut().filter_map(|entry| entry.job_id));
        let rows = self.jobs.rows.job_summaries(&tenant.into(), &ids).await?;
        let summaries = self.jobs.summaries_for(caller, rows).await?;
        let jobs: HashMap<_, _> = summaries.into_iter().map(|job| (job.job_id, job)).collect();
        for entry in timeline.entries_mut() {
            entry.job = entry.job_id.and_then(|id| jobs.get(&id).cloned());
        }
        Ok(timeline)
    }
}
