//! Cancelling, retrying, lapsed leases and due jobs.

use crate::{
    model::{job::CancelAnswer, job_request::RetryJob},
    queue::{jobs::select_job, prelude::*, submit::Submitted},
};

/// The arguments of `reap_attempts`, which `leases.sql` explains.
pub struct ReapRequest {
    pub in_touch_for: Duration,
    pub lookback: Option<Duration>,
    pub latest_now: Option<DateTime<Utc>>,
    /// When the database's clock last jumped ahead, and by how much.
    pub clock_step: Option<(DateTime<Utc>, Duration)>,
}

#[derive(sqlx::FromRow)]
pub struct Reaped {
    /// By the database's clock.
    pub now: DateTime<Utc>,
    pub is_full: bool,
    pub has_left: bool,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn retry(
        &self,
        tenant: Tenant,
        job: JobId,
        actor: &str,
        request: &RetryJob,
    ) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(
            ", outcome, changes
            from (select outcome, changes, (job).* from jobdock.create_retry($1, $2, $3, $4, $5, $6)) made"
        ));
        let query = query.bind(tenant.id()).bind(job).bind(actor).bind(&request.idempotency_key);
        let query = query.bind(request.resume.unwrap_or(true)).bind(request.once.unwrap_or(false));
        self.database.transition_one(query).await
    }

    /// Whether the job, or an item of it, reads the output of a job that has not been released.
    pub async fn uses_held_file(&self, tenant: Tenant, job: JobId) -> Result<bool> {
        let query = sqlx::query_scalar("select jobdock.uses_held_file($1, $2)");
        Ok(query.bind(tenant.id()).bind(job).fetch_one(self.database.pool()).await?)
    }

    pub async fn cancel(&self, tenant: Tenant, job: JobId, actor: &str) -> Result<CancelAnswer> {
        let query = sqlx::query_as("select answer, changes from jobdock.cancel_job($1, $2, $3)");
        self.database.transition_value(query.bind(tenant.id()).bind(job).bind(actor)).await
    }

    pub async fn is_read_only(&self) -> Result<bool> {
        let query = sqlx::query_scalar("select current_setting('transaction_read_only')::boolean");
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    pub async fn reap(&self, request: &ReapRequest) -> Result<Reaped> {
        let query = sqlx::query_as(
            "select now, done >= $6 as is_full, has_left, changes
            from jobdock.reap_attempts(
                make_interval(secs => $1), make_interval(secs => $2), $3, $4, make_interval(secs => $5), $6)",
        )
        .bind(request.in_touch_for.as_secs_f64())
        .bind(request.lookback.map(|lookback| lookback.as_secs_f64()))
        .bind(request.latest_now)
        .bind(request.clock_step.map(|(at, _)| at))
        .bind(request.clock_step.map(|(_, by)| by.as_secs_f64()))
        .bind(JOBS_PER_STEP);
        self.database.transition_one(query).await
    }

    /// Fails the jobs that are too late, and wakes those that are due. Says in how many seconds the next is either.
    pub async fn act_on_due_jobs(&self) -> Result<Option<f64>> {
        self.database.apply(sqlx::query_as("select jobdock.fail_late_jobs($1)").bind(JOBS_PER_STEP)).await?;
        self.database.apply(sqlx::query_as("select jobdock.wake_due_jobs($1)").bind(JOBS_PER_STEP)).await?;
        let query = sqlx::query_scalar(
            "select extract(epoch from least(
                (select min(run_at) from jobdock.pending_jobs where awaits = 'time'),
                (select min(start_by) from jobdock.pending_jobs)) - now())::float8",
        );
        Ok(query.fetch_one(self.database.pool()).await?)
    }
}
