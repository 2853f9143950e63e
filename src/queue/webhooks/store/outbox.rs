//! The deliveries that are due, in all workspaces.

use super::Store;
use crate::{
    model::webhook::DeliveryAttempt,
    queue::{
        jobs::{JobRow, select_job},
        prelude::*,
    },
};

/// Of each workspace. An event makes up to 50 deliveries.
const EVENTS_PER_STEP: i32 = 20;
const DELIVERIES_PER_STEP: i32 = 1_000;
const FIRST_PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(5);
const LONGEST_PAUSE_FOR_A_LOCK: Duration = Duration::from_secs(1);

/// A delivery that any process may take.
#[derive(sqlx::FromRow)]
pub struct ReadyDelivery {
    pub id: DeliveryId,
    pub workspace_id: WorkspaceId,
    pub webhook_id: WebhookId,
    /// Among those of its endpoint, from 1 for the oldest.
    pub place: i64,
}

/// A delivery that this process is to attempt now, with its endpoint as it is now.
#[derive(sqlx::FromRow)]
pub struct DueDelivery {
    pub id: DeliveryId,
    pub workspace_id: WorkspaceId,
    pub webhook_id: WebhookId,
    pub event: String,
    pub job_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    /// Its job's.
    pub traceparent: Option<String>,
    pub created_at: DateTime<Utc>,
    pub failures: i32,
    claims: i32,
    /// Null if the endpoint has been deleted or disabled.
    pub url: Option<String>,
    pub sealed_secrets: Vec<Vec<u8>>,
    pub sealed_headers: Option<Vec<u8>>,
    /// Its endpoint serves all workspaces.
    pub is_shared: bool,
    /// Jobdock has disabled its endpoint, so it is kept until that is enabled.
    pub is_kept: bool,
}

impl Store {
    pub async fn ready_deliveries(
        &self,
        except: &[WebhookId],
        most_each: usize,
    ) -> Result<Vec<ReadyDelivery>> {
        let query = sqlx::query_as("select * from jobdock.find_ready_deliveries($1, $2)");
        Ok(query.bind(except).bind(most_each as i32).fetch_all(self.database.pool()).await?)
    }

    /// Gives those that no other replica has taken meanwhile. After `lease`, any may take them again.
    pub async fn take_deliveries(
        &self,
        chosen: &[ReadyDelivery],
        lease: Duration,
    ) -> Result<Vec<DueDelivery>> {
        let (workspaces, ids): (Vec<_>, Vec<_>) =
            chosen.iter().map(|ready| (ready.workspace_id, ready.id)).unzip();
        let query = sqlx::query_as(
            "select due.*
            from (
                select workspace, array_agg(id) as ids
                from unnest($1::uuid[], $2::uuid[]) delivery(workspace, id)
                group by workspace
            ) chosen
            cross join jobdock.take_deliveries(workspace, ids, make_interval(secs => $3)) due",
        );
        let query = query.bind(workspaces).bind(ids).bind(lease.as_secs_f64());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    /// False if it has been kept for long enough.
    pub async fn park(&self, delivery: &DueDelivery) -> Result<bool> {
        let query = sqlx::query_scalar("select jobdock.park_delivery($1, $2, $3)");
        let query = query.bind(delivery.workspace_id).bind(delivery.id).bind(delivery.claims);
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    /// The job as it was at the time of the event.
    pub async fn job_snapshot(&self, delivery: &DueDelivery) -> Result<JobRow> {
        let query = sqlx::query_as(select_job!(
            "from json_populate_record(
                json_populate_record(null::jobdock.job_details, jobdock.column_defaults('jobdock.jobs')),
                (select subject from jobdock.deliveries where id = $1 and workspace_id = $2))"
        ));
        Ok(query.bind(delivery.id).bind(delivery.workspace_id).fetch_one(self.database.pool()).await?)
    }

    /// An attempt with no `error` has delivered. After one with no `retry_in`, the delivery has failed.
    pub async fn record_attempt(
        &self,
        delivery: &DueDelivery,
        attempt: &DeliveryAttempt,
        retry_in: Option<Duration>,
    ) -> Result<()> {
        let recording = || {
            sqlx::query_as(
                "select is_recorded, changes
                from jobdock.try_record_attempt($1, $2, $3, $4, make_interval(secs => $5), $6)",
            )
            .bind(delivery.workspace_id)
            .bind(delivery.id)
            .bind(delivery.claims)
            .bind(attempt.error.is_none())
            .bind(retry_in.map(|pause| pause.as_secs_f64()))
            .bind(sqlx::types::Json(attempt))
        };
        let mut pause = FIRST_PAUSE_FOR_A_LOCK;
        // It is not recorded while the delivery's job is locked.
        while !self.database.transition_value::<bool>(recording()).await? {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE_FOR_A_LOCK.min(pause * 2);
        }
        Ok(())
    }

    /// True if there may be more.
    pub async fn wake_due_deliveries(&self) -> Result<bool> {
        let query = sqlx::query_as(
            "select count(changes) > 0, jobdock.concatenated(changes)
            from jobdock.find_due_deliveries($1), jobdock.wake_deliveries(workspace, delivery_ids) changes",
        );
        self.database.transition_value(query.bind(DELIVERIES_PER_STEP)).await
    }

    /// True if there may be more.
    pub async fn fan_out_events(&self) -> Result<bool> {
        let query = sqlx::query_as(
            "select count(changes) > 0, jobdock.concatenated(changes)
            from jobdock.workspaces_with_bulk_events() workspace, jobdock.fan_out_events(workspace, $1) changes",
        );
        self.database.transition_value(query.bind(EVENTS_PER_STEP)).await
    }

    pub async fn disable_webhook(&self, delivery: &DueDelivery, reason: &str) -> Result<()> {
        let query = sqlx::query_as::<_, ()>(
            "update jobdock.webhooks set enabled = false, disabled_reason = $4
            where jobdock.serves(owner_id, $1) and id = $2 and url = $3 and enabled",
        );
        let query = query.bind(delivery.workspace_id).bind(delivery.webhook_id).bind(&delivery.url);
        self.database.run_as("jobdock", query.bind(reason)).await.map(drop)
    }
}
