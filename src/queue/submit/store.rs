//! Submitting.

use std::time::Instant;

use sqlx::{FromRow, Row, postgres::PgRow};

use crate::{
    database::locked,
    queue::{
        commits::{Call, Commits, PATIENCE},
        jobs::{JobRow, JobRows, select_job},
        new_jobs::{Admission, NewJob, Receipt},
        prelude::*,
    },
};

pub struct Store {
    database: Arc<Database>,
    rows: Arc<JobRows>,
    commits: Arc<Commits>,
    /// The workspaces in which a submit has lately had to wait for a key. Theirs would hold up a shared statement.
    contested: moka::future::Cache<WorkspaceId, ()>,
}

/// A larger job would hold up those that share its statement.
const LARGEST_SHARED_BYTES: i64 = 16 << 10;
const MOST_SHARED_DEPENDENCIES: usize = 16;

/// How long a submit waits for an idempotency or dedupe key that an open transaction holds: in one statement of its
/// own, and over all its tries.
const OWN_PATIENCE: &str = "100ms";
const WHOLE_PATIENCE: Duration = Duration::from_secs(3);
const PAUSE_FOR_A_KEY: Duration = Duration::from_millis(50);

pub struct Submitted {
    pub admission: Admission,
    pub job: Option<JobRow>,
}

impl FromRow<'_, PgRow> for Submitted {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let job = row.try_get::<Option<JobId>, _>("id")?.map(|_| JobRow::from_row(row)).transpose()?;
        Ok(Self { admission: row.try_get("outcome")?, job })
    }
}

impl Store {
    pub fn new(database: &Arc<Database>, rows: Arc<JobRows>, commits: Arc<Commits>) -> Self {
        let contested = moka::future::Cache::builder().time_to_live(Duration::from_secs(10)).build();
        Self { database: database.clone(), rows, commits, contested }
    }

    pub async fn submit(&self, tenant: Tenant, job: NewJob) -> Result<Submitted> {
        // A file can vanish at the last moment, which must not fail other callers' jobs.
        let is_shareable = job.size <= LARGEST_SHARED_BYTES
            && job.input_file_ids.is_none()
            && job.options().is_none_or(|options| {
                options.after.len() <= MOST_SHARED_DEPENDENCIES && options.dedupe.is_none()
            })
            && !(job.idempotency_key.is_some() && self.contested.contains_key(&job.workspace_id));
        let mut call = Call { submit: Some(job), ..Call::default() };
        let mut receipt = None;
        if is_shareable {
            let answer;
            (call, answer) = self.commits.share(call).await?;
            receipt = answer.receipt;
        }
        let receipt = match receipt {
            Some(receipt) => receipt,
            None => Box::pin(self.submit_alone(tenant, &call)).await?,
        };
        let job = match (call.submit.and_then(|job| job.into_row(&receipt)), receipt.admission) {
            (None, Admission::Replayed | Admission::Deduplicated | Admission::Created) => {
                self.rows.job(&tenant.into(), receipt.id).await?
            }
            (row, _) => row,
        };
        Ok(Submitted { admission: receipt.admission, job })
    }

    async fn submit_alone(&self, tenant: Tenant, call: &Call) -> Result<Receipt> {
        if !call.submit.as_ref().is_some_and(NewJob::has_a_key) {
            let permit = self.database.pool().permit().await?;
            return self.commits.alone(permit, call, PATIENCE).await?.receipt.ok_or_else(locked);
        }
        let deadline = Instant::now() + WHOLE_PATIENCE;
        while Instant::now() < deadline {
            let permit = self.database.pool().permit().await?;
            if let Some(receipt) = self.commits.alone(permit, call, OWN_PATIENCE).await?.receipt {
                return Ok(receipt);
            }
            self.contested.insert(tenant.id(), ()).await;
            tokio::time::sleep(PAUSE_FOR_A_KEY).await;
        }
        Err(Error::new(
            Code::Unavailable,
            "A transaction that is still open has submitted a job with the same idempotency or dedupe key. Try again \
             once it has ended.",
        ))
    }

    pub async fn submit_batch(&self, batch: NewJob, items: &[NewJob]) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(
            ", outcome, changes
            from (select outcome, changes, (job).* from jobdock.create_batch($1, $2, $3, checked => true)) made"
        ));
        self.database.transition_one(query.bind(batch.workspace_id).bind(batch).bind(items)).await
    }

    /// The first of these that is not a job of the workspace.
    pub async fn missing_dependency(&self, tenant: Tenant, jobs: &[JobId]) -> Result<Option<JobId>> {
        let query = sqlx::query_scalar("select jobdock.missing_dependency($1, $2)");
        Ok(query.bind(tenant.id()).bind(jobs).fetch_one(self.database.pool()).await?)
    }

    /// The job that this very request made before.
    pub async fn replayed_job(&self, job: &NewJob) -> Result<Option<JobRow>> {
        let query = sqlx::query_as(select_job!(
            "from jobdock.read_job_details(array(
                select job_id from jobdock.idempotency_keys used
                where workspace_id = $1 and key = $2 and jobdock.is_same_request(used, $3)))"
        ));
        let query = query.bind(job.workspace_id).bind(&job.idempotency_key).bind(&job.fingerprint);
        Ok(query.fetch_optional(self.database.pool()).await?)
    }

    /// True if there may be more.
    pub async fn resubmit_deduplicated(&self) -> Result<bool> {
        self.database
            .transition_value(sqlx::query_as("select done > 0, changes from jobdock.resubmit_deduplicated()"))
            .await
    }

    /// Jobs from psql or from a retry, whose input nobody has checked yet.
    pub async fn unchecked_jobs(&self) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!("from jobdock.read_job_details(jobdock.unchecked_jobs(100))"));
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn finish_checks(
        &self,
        workspace: WorkspaceId,
        passed: Vec<(JobId, NewJob)>,
        refused: Vec<(JobId, String)>,
    ) -> Result<()> {
        let (passed_ids, passed): (Vec<_>, Vec<_>) = passed.into_iter().unzip();
        let (refused_ids, reasons): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
        let query = sqlx::query_as("select jobdock.finish_checks($1, $2, $3, $4, $5)").bind(workspace);
        self.database.apply(query.bind(passed_ids).bind(passed).bind(refused_ids).bind(reasons)).await
    }
}
