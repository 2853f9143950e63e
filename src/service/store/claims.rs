//! Claiming. The rules are in `sql/functions/claim.sql`.

use foldhash::{HashMap, HashMapExt};

use super::Store;
use crate::{
    auth::Reach,
    database::{Change, Changes},
    model::{error::Result, worker::ClaimedJob},
};

#[derive(sqlx::FromRow)]
pub struct ClaimedRow {
    #[sqlx(flatten)]
    pub job: ClaimedJob,
    /// It has steps, children, dependencies or feedback, which are read apart.
    pub has_context: bool,
    changes: Option<Vec<Change>>,
}

impl Changes for ClaimedRow {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

/// Alternates between workspaces, for workers that run their jobs one after another.
fn in_turns(rows: Vec<ClaimedRow>) -> Vec<ClaimedRow> {
    let mut places = HashMap::new();
    let mut placed: Vec<_> = rows
        .into_iter()
        .map(|row| (*places.entry(row.job.workspace_id).and_modify(|place| *place += 1).or_insert(0), row))
        .collect();
    placed.sort_by_cached_key(|(place, _)| *place);
    placed.into_iter().map(|(_, row)| row).collect()
}

impl Store {
    pub async fn claim(
        &self,
        reach: &Reach,
        types: &[String],
        most: i32,
        lease_seconds: i32,
        worker: &str,
    ) -> Result<Vec<ClaimedRow>> {
        let query = sqlx::query_as::<_, ClaimedRow>(
            "select job_id, workspace_id, type, input, coalesce(input_file_ids, '{}') as input_file_ids, attempt,
                lease::text, lease_expires_at, ref, metadata, max_attempts, times_out_at, has_context, changes
            from jobdock.claim_jobs($1, $2, $3, $4, $5, with_context => true)",
        );
        let rows = self
            .database
            .transition(query.bind(types).bind(reach.ids()).bind(most).bind(lease_seconds).bind(worker))
            .await?;
        Ok(in_turns(rows))
    }
}
