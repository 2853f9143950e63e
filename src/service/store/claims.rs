//! Claiming. The rules are in `sql/functions/claim.sql`.

use foldhash::{HashMap, HashMapExt};

use super::Store;
use crate::{
    auth::Reach,
    database::{Change, Changes},
    model::{error::Result, worker::ClaimedJob},
};

#[derive(sqlx::FromRow)]
struct ClaimedRow {
    #[sqlx(flatten)]
    job: ClaimedJob,
    changes: Option<Vec<Change>>,
}

impl Changes for ClaimedRow {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

/// Alternates between workspaces, for workers that run their jobs one after another.
fn in_turns(jobs: impl Iterator<Item = ClaimedJob>) -> Vec<ClaimedJob> {
    let mut places = HashMap::new();
    let mut placed: Vec<_> = jobs
        .map(|job| (*places.entry(job.workspace_id).and_modify(|place| *place += 1).or_insert(0), job))
        .collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, job)| job).collect()
}

impl Store {
    pub async fn claim(
        &self,
        reach: &Reach,
        types: &[String],
        most: i32,
        lease_seconds: i32,
        worker: &str,
    ) -> Result<Vec<ClaimedJob>> {
        let query = sqlx::query_as::<_, ClaimedRow>(
            "select job_id, workspace_id, type, input, coalesce(input_file_ids, '{}') as input_file_ids, attempt,
                lease::text, lease_expires_at, changes
            from jobdock.claim($1, $2, $3, $4, $5)",
        );
        let rows = self
            .database
            .transition(query.bind(types).bind(reach.ids()).bind(most).bind(lease_seconds).bind(worker))
            .await?;
        Ok(in_turns(rows.into_iter().map(|row| row.job)))
    }
}
