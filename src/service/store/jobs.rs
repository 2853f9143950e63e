//! Reading jobs.

use foldhash::{HashMap, HashSet};
use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::{JobRow, Store, job_row::select_job};
use crate::{
    auth::{Reach, Tenant},
    database::Announcer,
    model::{
        access::AllowedTypes,
        error::Result,
        id::JobId,
        job::{JobStatus, LogEntry, ReleaseStatus},
        job_state::WaitReason,
        json::Json,
        page::Window,
    },
};

#[derive(sqlx::FromRow)]
pub struct ItemRow {
    pub item_index: i32,
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub id: JobId,
    pub status: JobStatus,
    pub result: Option<Json>,
    pub error: Option<String>,
    pub release_id: Option<JobId>,
    pub release_status: Option<ReleaseStatus>,
    pub is_held: bool,
    /// It is past the page's size, and only shows that another page follows.
    pub overflows: bool,
}

/// A place for each id, empty if there is no such job.
fn in_order(ids: &[JobId], rows: Vec<JobRow>) -> impl Iterator<Item = Option<JobRow>> {
    let found: HashMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();
    ids.iter().map(move |id| found.get(id).cloned())
}

/// A large job is left out as if it did not exist, as it would hold up the others.
pub(super) fn read_together<'a>(
    connection: &'a mut PgConnection,
    _: &'a Announcer,
    ids: Vec<JobId>,
) -> BoxFuture<'a, Result<Vec<Option<JobRow>>>> {
    Box::pin(async move {
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_job_details($1) job where not jobdock.is_large(job)"
        ))
        .bind(&ids);
        let rows = query.fetch_all(connection).await?;
        Ok(in_order(&ids, rows).collect())
    })
}

impl Store {
    /// What these pending jobs wait for, with their keys and rates taken into account.
    pub async fn line_waits(&self, jobs: &[&JobRow]) -> Result<foldhash::HashMap<JobId, WaitReason>> {
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        let query = sqlx::query_as("select id, awaits from jobdock.read_key_and_rate_waits($1)").bind(ids);
        Ok(query.fetch_all(self.database.pool()).await?.into_iter().collect())
    }

    pub async fn job(&self, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        match self.reads.read(id).await? {
            Some(row) if reach.includes(row.workspace_id) => Ok(Some(row)),
            _ => Box::pin(self.job_alone(reach, id)).await,
        }
    }

    async fn job_alone(&self, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        let _turn = self.database.pool().large_read().await?;
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_job_details(array[$1]) where jobdock.may_reach($2, workspace_id)"
        ));
        Ok(query.bind(id).bind(reach.ids()).fetch_optional(self.database.pool()).await?)
    }

    /// Those that exist and are not large, oldest first.
    pub async fn small_jobs(&self, tenant: Tenant, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_job_details($1) job where workspace_id = $2 and not jobdock.is_large(job)"
        ));
        Ok(query.bind(ids).bind(tenant.id()).fetch_all(self.database.pool()).await?)
    }

    /// Those that exist, in the order given.
    pub async fn job_summaries(&self, reach: &Reach, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(
            select_job!(summary "from jobdock.read_job_details($1) where jobdock.may_reach($2, workspace_id)"),
        );
        Ok(in_order(ids, query.bind(ids).bind(reach.ids()).fetch_all(self.database.pool()).await?)
            .flatten()
            .collect())
    }

    /// Those that exist and count as one of the `types`.
    pub async fn jobs_of_types(
        &self,
        reach: &Reach,
        types: &AllowedTypes,
        ids: &[JobId],
    ) -> Result<HashSet<JobId>> {
        let query = sqlx::query_scalar(
            "select id from jobdock.read_job_details($1)
            where jobdock.may_reach($2, workspace_id) and jobdock.may_use($3, counted_type)",
        );
        let query = query.bind(ids).bind(reach.ids()).bind(types.names());
        Ok(query.fetch_all(self.database.pool()).await?.into_iter().collect())
    }

    pub async fn items(
        &self,
        tenant: Tenant,
        batch: JobId,
        statuses: &[JobStatus],
        window: &Window<i32>,
    ) -> Result<Vec<ItemRow>> {
        let query = sqlx::query_as(
            "select item_index, ref, id, status, result, error, release_id, release_status, is_held, overflows
            from jobdock.read_batch_items($1, $2, $3, $4, $5)",
        );
        let query = query.bind(tenant.id()).bind(batch).bind(statuses).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(self.database.pool()).await?)
    }

    pub async fn log(&self, tenant: Tenant, job: JobId, window: &Window<i32>) -> Result<Vec<LogEntry>> {
        let query = sqlx::query_as(
            "select entry, at, attempt, kind, actor, message from jobdock.job_log_entries
            where workspace_id = $1 and job_id = $2 and entry > $3 order by entry limit $4",
        );
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(self.database.pool()).await?)
    }
}
