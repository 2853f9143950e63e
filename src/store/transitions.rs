//! Submitting, cancelling, retrying and deciding.

use futures_util::future::BoxFuture;
use sqlx::{FromRow, PgConnection, Row, postgres::PgRow};

use super::{Changes, JobRow, Query, Store, announcer::Announcer, change::Change, jobs::select_job};
use crate::{
    auth::Tenant,
    model::{
        error::Result,
        id::{FileId, JobId, SpecId, WorkspaceId},
        job::{CancelAnswer, ReleaseStatus},
        json::Json,
        scalar::{Name, Time},
    },
};

/// A larger job would hold up those that share its statement.
const LARGEST_SHARED_BYTES: i64 = 16 << 10;

#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.new_job")]
pub struct NewJob {
    workspace_id: WorkspaceId,
    pub job_type: String,
    pub created_by: String,
    pub reference: Option<Name>,
    pub metadata: Option<Json>,
    pub input: Json,
    pub input_file_ids: Option<Vec<FileId>>,
    pub size: i64,
    pub priority: i32,
    pub run_at: Option<Time>,
    pub start_by: Option<Time>,
    pub requires_release: bool,
    pub spec_id: Option<SpecId>,
    pub spec_revision: Option<i32>,
    retry_of: Option<JobId>,
    pub idempotency_key: Option<Name>,
    pub fingerprint: Option<Vec<u8>>,
}

impl NewJob {
    pub fn new(tenant: Tenant, job_type: &str, created_by: &str, input: Json) -> Self {
        Self {
            workspace_id: tenant.id(),
            job_type: job_type.to_owned(),
            created_by: created_by.to_owned(),
            reference: None,
            metadata: None,
            size: input.text().len() as i64,
            input,
            input_file_ids: None,
            priority: 0,
            run_at: None,
            start_by: None,
            requires_release: false,
            spec_id: None,
            spec_revision: None,
            retry_of: None,
            idempotency_key: None,
            fingerprint: None,
        }
    }
}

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

fn submit_jobs(jobs: &[NewJob]) -> Query<'_, Submitted> {
    sqlx::query_as(select_job!(", outcome, changes from jobdock.submit_jobs($1)")).bind(jobs)
}

pub(super) fn submit_together<'a>(
    connection: &'a mut PgConnection,
    announcer: &'a Announcer,
    jobs: Vec<NewJob>,
) -> BoxFuture<'a, Result<Vec<Submitted>>> {
    Box::pin(async move { announcer.after(submit_jobs(&jobs).fetch_all(connection)).await })
}

impl Store {
    pub async fn submit(&self, job: NewJob) -> Result<Submitted> {
        // A file can vanish at the last moment, which must not fail other callers' jobs.
        if job.size > LARGEST_SHARED_BYTES || job.input_file_ids.is_some() {
            self.transition_one(submit_jobs(&[job])).await
        } else {
            self.submits.call(job).await
        }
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

    pub async fn cancel(&self, tenant: Tenant, job: JobId, actor: &str) -> Result<CancelAnswer> {
        let query = sqlx::query_as("select answer, changes from jobdock.cancel_job($1, $2, $3)");
        let (answer, _) = self.transition_one(query.bind(tenant.id()).bind(job).bind(actor)).await?;
        Ok(answer)
    }

    pub async fn decide(
        &self,
        tenant: Tenant,
        job: JobId,
        decision: ReleaseStatus,
        actor: &str,
        note: Option<&str>,
        result: Option<&Json>,
    ) -> Result<()> {
        let query = sqlx::query_as("select jobdock.decide_release($1, $2, $3, $4, $5, $6::json)");
        self.apply(query.bind(tenant.id()).bind(job).bind(decision).bind(actor).bind(note).bind(result)).await
    }
}
