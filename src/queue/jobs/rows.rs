//! Reading jobs' rows.

use foldhash::{HashMap, HashSet};
use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::row::{JobRow, select_job};
use crate::{
    database::{Announcer, Coalescer},
    queue::prelude::*,
};

/// A place for each id, empty if there is no such job.
fn in_order(ids: &[JobId], rows: Vec<JobRow>) -> impl Iterator<Item = Option<JobRow>> {
    let found: HashMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();
    ids.iter().map(move |id| found.get(id).cloned())
}

/// A large job is left out as if it did not exist, as it would hold up the others.
fn read_together<'a>(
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

/// The reads that other features share.
pub struct JobRows {
    database: Arc<Database>,
    reads: Coalescer<JobId, Option<JobRow>>,
}

impl JobRows {
    pub fn new(database: &Arc<Database>) -> Arc<Self> {
        Arc::new(Self { reads: Coalescer::new(database, read_together), database: database.clone() })
    }

    /// Of any workspace, unless it is large.
    pub async fn small_job(&self, id: JobId) -> Result<Option<JobRow>> {
        self.reads.read(id).await
    }

    pub async fn job(&self, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        match self.small_job(id).await? {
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
}
