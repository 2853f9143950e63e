//! Submitting and retrying.

use futures_util::future::BoxFuture;
use sqlx::{FromRow, PgConnection, Row, postgres::PgRow};

use super::{
    Changes, JobRow, NewJob, Query, Store, announcer::Announcer, change::Change, jobs::select_job,
    new_job::Receipt,
};
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId},
};

/// A larger job would hold up those that share its statement.
const LARGEST_SHARED_BYTES: i64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Admission {
    Created,
    /// Its idempotency key was used by the same request.
    Replayed,
    /// Its idempotency key was used by another request.
    Mismatch,
    /// The workspace has too many pending jobs.
    Full,
    /// The workspace has been deleted.
    Gone,
}

pub struct Submitted {
    pub admission: Admission,
    pub job: Option<JobRow>,
    changes: Option<Vec<Change>>,
}

impl FromRow<'_, PgRow> for Submitted {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let job = row.try_get::<Option<JobId>, _>("id")?.map(|_| JobRow::from_row(row)).transpose()?;
        Ok(Self { admission: row.try_get("outcome")?, job, changes: row.try_get("changes")? })
    }
}

impl Changes for Submitted {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

/// The answer of `submit_jobs` to one request.
pub(super) struct Decided {
    admission: Admission,
    id: JobId,
    receipt: Option<Receipt>,
    changes: Option<Vec<Change>>,
}

impl FromRow<'_, PgRow> for Decided {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let receipt = row.try_get::<bool, _>("is_pending")?.then(|| Receipt::from_row(row)).transpose()?;
        Ok(Self {
            admission: row.try_get("outcome")?,
            id: row.try_get("id")?,
            receipt,
            changes: row.try_get("changes")?,
        })
    }
}

impl Changes for Decided {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

fn submit_jobs(jobs: &[NewJob]) -> Query<'_, Decided> {
    sqlx::query_as(
        "select outcome, changes, id, is_pending, created_at, run_at, start_by, max_attempts, release_id, webhook_expected
        from jobdock.submit_jobs($1)",
    )
    .bind(jobs)
}

/// Hands each job back with its answer.
pub(super) fn submit_together<'a>(
    connection: &'a mut PgConnection,
    announcer: &'a Announcer,
    jobs: Vec<NewJob>,
) -> BoxFuture<'a, Result<Vec<(Decided, NewJob)>>> {
    Box::pin(async move {
        let answers = announcer.after(submit_jobs(&jobs).fetch_all(connection)).await?;
        Ok(answers.into_iter().zip(jobs).collect())
    })
}

impl Store {
    pub async fn submit(&self, job: NewJob) -> Result<Submitted> {
        // A file can vanish at the last moment, which must not fail other callers' jobs.
        let (decided, job) = if job.size > LARGEST_SHARED_BYTES || job.input_file_ids.is_some() {
            (Box::pin(self.transition_one(submit_jobs(std::slice::from_ref(&job)))).await?, job)
        } else {
            self.submits.call(job).await?
        };
        let job = match (decided.receipt, decided.admission) {
            (Some(receipt), _) => Some(job.into_row(receipt)),
            // It was made earlier, or is manual and has completed at once.
            (None, Admission::Replayed | Admission::Created) => self.reads.call(decided.id).await?,
            (None, _) => None,
        };
        Ok(Submitted { admission: decided.admission, job, changes: None })
    }

    pub async fn submit_batch(&self, batch: NewJob, items: &[NewJob]) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(", outcome, changes from jobdock.submit_batch($1, $2)"));
        self.transition_one(query.bind(batch).bind(items)).await
    }

    /// The job that this very request made before.
    pub async fn replayed_job(&self, job: &NewJob) -> Result<Option<JobRow>> {
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_jobs(array(
                select job_id from jobdock.idempotency_keys where workspace_id = $1 and key = $2 and fingerprint = $3))"
        ));
        Ok(query
            .bind(job.workspace_id)
            .bind(&job.idempotency_key)
            .bind(&job.fingerprint)
            .fetch_optional(&self.pool)
            .await?)
    }

    pub async fn retry(
        &self,
        tenant: Tenant,
        job: JobId,
        actor: &str,
        key: Option<&str>,
    ) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(", outcome, changes from jobdock.retry_job($1, $2, $3, $4)"));
        self.transition_one(query.bind(tenant.id()).bind(job).bind(actor).bind(key)).await
    }
}
