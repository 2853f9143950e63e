//! The SQL that spans all workspaces: what the background loops and the metrics need.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::time::timeout;

use super::{
    Changes, JobRow, NewJob, SpecRow, Store,
    change::Change,
    jobs::select_job,
    specs::select_spec,
    usage::{select_queues, totals},
};
use crate::model::{
    error::{Error, Result},
    id::{DeliveryId, JobId, SpecId, WebhookId, WorkspaceId},
    limits::Limits,
    usage::{DailyUsage, Queue},
    webhook::DeliveryAttempt,
};

/// How many jobs one statement of upkeep takes, so that it holds its locks briefly.
const STEP: i32 = 1_000;

/// A delivery that this process is to attempt now, with its endpoint as it is now.
#[derive(sqlx::FromRow)]
pub struct DueDelivery {
    pub id: DeliveryId,
    pub workspace_id: WorkspaceId,
    pub webhook_id: WebhookId,
    pub event: String,
    pub job_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    pub created_at: DateTime<Utc>,
    pub failures: i32,
    claims: i32,
    /// Null if the endpoint has been deleted or disabled.
    pub url: Option<String>,
    pub sealed_secrets: Vec<Vec<u8>>,
}

/// How much a step did, and its changes.
#[derive(sqlx::FromRow)]
struct Counted(i32, Option<Vec<Change>>);

impl Changes for Counted {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.1.take()
    }
}

impl Store {
    pub async fn save_limits(&self, limits: &Limits) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.settings set max_running_jobs = $1, max_pending_jobs = $2, max_log_bytes = $3",
        );
        let query =
            query.bind(limits.max_running_jobs.map(i64::from)).bind(i64::from(limits.max_pending_jobs));
        Ok(query.bind(limits.max_log_bytes).execute(&self.pool).await.map(drop)?)
    }

    /// Closes attempts that have lapsed or timed out. True if there may be more.
    pub async fn reap(&self, in_touch_since: Instant) -> Result<bool> {
        // Waiting out an outage for a connection, and then reaping, would skip the grace that follows it.
        timeout(Duration::from_secs(2), self.ping()).await.map_err(|_| Error::unavailable())??;
        let query = sqlx::query_as("select done, changes from jobdock.reap(make_interval(secs => $1), $2)");
        let Counted(done, _) =
            self.transition_one(query.bind(in_touch_since.elapsed().as_secs_f64()).bind(STEP)).await?;
        Ok(done >= STEP)
    }

    /// Fails the jobs that are too late, makes runnable those that are due, and says when the next is.
    pub async fn advance_schedule(&self) -> Result<Option<Duration>> {
        self.apply(sqlx::query_as("select jobdock.fail_late_jobs($1)").bind(STEP)).await?;
        self.apply(sqlx::query_as("select jobdock.stage_due_jobs($1)").bind(STEP)).await?;
        self.time_until(
            "select extract(epoch from least(
                (select min(run_at) from jobdock.pending_jobs where awaits = 'time'),
                (select min(start_by) from jobdock.pending_jobs)) - now())::float8",
        )
        .await
    }

    async fn time_until(&self, seconds: &'static str) -> Result<Option<Duration>> {
        let seconds: Option<f64> = sqlx::query_scalar(seconds).fetch_one(&self.pool).await?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }

    /// Jobs from psql or from a retry, whose input nobody has checked yet.
    pub async fn unchecked_jobs(&self) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!("from jobdock.read_jobs(jobdock.unchecked_jobs(100))"));
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn settle_checks(
        &self,
        passed: Vec<(JobId, NewJob)>,
        refused: Vec<(JobId, String)>,
    ) -> Result<()> {
        let (passed_ids, passed): (Vec<_>, Vec<_>) = passed.into_iter().unzip();
        let (refused_ids, reasons): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
        let query = sqlx::query_as("select jobdock.settle_checks($1, $2, $3, $4)");
        self.apply(query.bind(passed_ids).bind(passed).bind(refused_ids).bind(reasons)).await
    }

    /// True if there may be more to remove.
    pub async fn retention_step(&self) -> Result<bool> {
        let Counted(done, _) = self
            .transition_one(sqlx::query_as("select done, changes from jobdock.retention_step($1)").bind(STEP))
            .await?;
        Ok(done > 0)
    }

    pub async fn drop_orphan_tables(&self) -> Result<()> {
        Ok(sqlx::query("select jobdock.drop_orphan_tables()").execute(&self.pool).await.map(drop)?)
    }

    /// `busy` names an endpoint once for each attempt on it that is under way here.
    pub async fn claim_deliveries(
        &self,
        busy: &[WebhookId],
        slots: usize,
        most: usize,
        patience: Duration,
    ) -> Result<Vec<DueDelivery>> {
        let query = sqlx::query_as(
            "select due.id, due.workspace_id, webhook_id, event, job_id, spec_id, due.created_at, failures, claims, url,
                array_remove(array[sealed_secret, case when previous_secret_expires_at > now() then previous_sealed_secret end], null)
                    as sealed_secrets
            from jobdock.claim_deliveries($1, $2, $3, make_interval(secs => $4)) due
            left join jobdock.webhooks webhook on (webhook.workspace_id, webhook.id) = (due.workspace_id, webhook_id) and enabled",
        );
        Ok(query
            .bind(busy)
            .bind(slots as i32)
            .bind(most as i32)
            .bind(patience.as_secs_f64())
            .fetch_all(&self.pool)
            .await?)
    }

    /// The job as it was at the time of the event.
    pub async fn job_of_delivery(&self, delivery: &DueDelivery) -> Result<JobRow> {
        let query = sqlx::query_as(select_job!(
            "from json_populate_record(null::jobdock.job_rows, (select subject from jobdock.deliveries where id = $1))"
        ));
        Ok(query.bind(delivery.id).fetch_one(&self.pool).await?)
    }

    /// The spec as it was at the time of the event.
    pub async fn spec_of_delivery(&self, delivery: &DueDelivery) -> Result<SpecRow> {
        let query = sqlx::query_as(select_spec!(
            "from json_populate_record(null::jobdock.spec_rows, (select subject from jobdock.deliveries where id = $1))"
        ));
        Ok(query.bind(delivery.id).fetch_one(&self.pool).await?)
    }

    /// An attempt with no `error` has delivered. After one with no `retry_in`, the delivery has failed.
    pub async fn record_attempt(
        &self,
        delivery: &DueDelivery,
        attempt: &DeliveryAttempt,
        retry_in: Option<Duration>,
    ) -> Result<()> {
        let query =
            sqlx::query_as("select jobdock.record_attempt($1, $2, $3, make_interval(secs => $4), $5)");
        let query = query.bind(delivery.id).bind(delivery.claims).bind(attempt.error.is_none());
        self.apply(query.bind(retry_in.map(|pause| pause.as_secs_f64())).bind(sqlx::types::Json(attempt)))
            .await
    }

    pub async fn disable_webhook(&self, delivery: &DueDelivery, reason: &str) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.webhooks set enabled = false, disabled_reason = $4 where workspace_id = $1 and id = $2 and url = $3",
        );
        Ok(query
            .bind(delivery.workspace_id)
            .bind(delivery.webhook_id)
            .bind(&delivery.url)
            .bind(reason)
            .execute(&self.pool)
            .await
            .map(drop)?)
    }

    pub async fn all_queues(&self) -> Result<Vec<Queue>> {
        Ok(sqlx::query_as(select_queues!("")).fetch_all(&self.pool).await?)
    }

    /// By type, since the beginning.
    pub async fn all_usage(&self) -> Result<Vec<DailyUsage>> {
        let query = sqlx::query_as(concat!(
            "select current_date as day, type, ",
            totals!(),
            " from jobdock.tallies group by type"
        ));
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Release jobs that can be decided, and deliveries that are still to be made.
    pub async fn all_backlogs(&self) -> Result<(i64, i64)> {
        let query = sqlx::query_as(
            "select (select count(*) from jobdock.pending_jobs where awaits = 'decision'),
                (select count(*) from jobdock.deliveries where next_attempt_at is not null)",
        );
        Ok(query.fetch_one(&self.pool).await?)
    }
}
