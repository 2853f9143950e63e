//! Reading jobs' rows.

use foldhash::{HashMap, HashSet};
use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::{
    detail::Detail,
    row::{JobRow, select_job},
};
use crate::{
    database::{Announcer, Coalescer},
    queue::prelude::*,
};

fn by_id(rows: Vec<JobRow>) -> HashMap<JobId, JobRow> {
    rows.into_iter().map(|row| (row.id, row)).collect()
}

/// Reads as much of each job as any caller needs. A large job is left out as if it did not exist, as it would hold up
/// the others, and nobody is charged for these rows.
fn read_together<'a>(
    connection: &'a mut PgConnection,
    _: &'a Announcer,
    requests: Vec<(JobId, Detail)>,
) -> BoxFuture<'a, Result<Vec<Option<JobRow>>>> {
    Box::pin(async move {
        let (ids, details): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
        let detail = details.into_iter().max().unwrap_or(Detail::Whole);
        let query = sqlx::query(match detail {
            Detail::Progress => "select * from jobdock.read_job_progress($1)",
            Detail::Summary | Detail::Whole => {
                select_job!("from jobdock.read_job_details($1) job where not jobdock.is_large(job)")
            }
        });
        let mut found =
            by_id(query.bind(&ids).try_map(|row| detail.decode(&row)).fetch_all(connection).await?);
        let answers = ids.iter().enumerate().map(|(place, id)| match ids[place + 1..].contains(id) {
            true => found.get(id).cloned(),
            false => found.remove(id),
        });
        Ok(answers.collect())
    })
}

/// The reads that other features share.
pub struct JobRows {
    database: Arc<Database>,
    reads: Coalescer<(JobId, Detail), Option<JobRow>>,
}

impl JobRows {
    pub fn new(database: &Arc<Database>) -> Arc<Self> {
        Arc::new(Self { reads: Coalescer::new(database, read_together), database: database.clone() })
    }

    pub async fn job(&self, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        self.job_in(Detail::Whole, reach, id).await
    }

    /// It may give more detail than was asked for.
    pub(super) async fn job_in(&self, detail: Detail, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        match self.reads.read((id, detail)).await? {
            Some(row) if reach.includes(row.workspace_id) => return Ok(Some(row)),
            _ => {}
        }
        Box::pin(self.job_alone(detail, reach, id)).await
    }

    async fn job_alone(&self, detail: Detail, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        let _turn = self.database.pool().large_read().await?;
        Ok(self.jobs_in(detail, reach, &[id]).await?.pop())
    }

    /// Those that exist, each once, in the order given.
    pub(super) async fn jobs_in(&self, detail: Detail, reach: &Reach, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query(match detail {
            Detail::Progress => {
                "select * from jobdock.read_job_progress($1) where jobdock.may_reach($2, workspace_id)"
            }
            Detail::Summary => {
                select_job!(summary "from jobdock.read_job_details($1) where jobdock.may_reach($2, workspace_id)")
            }
            Detail::Whole => {
                select_job!("from jobdock.read_job_details($1) where jobdock.may_reach($2, workspace_id)")
            }
        });
        let query = query.bind(ids).bind(reach.ids()).try_map(|row| detail.decode(&row));
        let mut found = by_id(query.fetch_all(self.database.pool()).await?);
        Ok(ids.iter().filter_map(|id| found.remove(id)).collect())
    }

    /// Those that exist and are not large, oldest first.
    pub async fn small_jobs(&self, tenant: Tenant, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_job_details($1) job where workspace_id = $2 and not jobdock.is_large(job)"
        ));
        Ok(query.bind(ids).bind(tenant.id()).fetch_all(self.database.pool()).await?)
    }

    /// Those that exist, each once, in the order given.
    pub async fn job_summaries(&self, reach: &Reach, ids: &[JobId]) -> Result<Vec<JobRow>> {
        self.jobs_in(Detail::Summary, reach, ids).await
    }

    /// Those that exist and count as one of the `types`.
    pub async fn jobs_of_types(
        &self,
        reach: &Reach,
        types: &AllowedTypes,
        ids: &[JobId],
    ) -> Result<HashSet<JobId>> {
        let query = sqlx::query_scalar(
            "select id from jobdock.read_job_progress($1)
            where jobdock.may_reach($2, workspace_id) and jobdock.may_use($3, counted_type)",
        );
        let query = query.bind(ids).bind(reach.ids()).bind(types.names());
        Ok(query.fetch_all(self.database.pool()).await?.into_iter().collect())
    }
}
