//! Webhook endpoints, and the record of their deliveries.

use uuid::Uuid;

use super::Store;
use crate::{
    auth::{Reach, Tenant},
    model::{
        error::Result,
        id::{DeliveryId, WebhookId},
        page::Window,
        scalar::Name,
        webhook::{Delivery, DeliveryStatus, EventType, ListDeliveries, UpdateWebhook, Webhook},
    },
};

macro_rules! webhook_columns {
    () => {
        "id, workspace_id, url, description, events, enabled, disabled_reason, created_at,
        case when previous_secret_expires_at > now() then previous_secret_expires_at end as previous_secret_expires_at"
    };
}

macro_rules! select_delivery {
    ($rest:literal) => {
        concat!(
            "select id, workspace_id, webhook_id, event, job_id, spec_id, status, attempts, next_attempt_at, created_at
            from jobdock.deliveries ", $rest
        )
    };
}

impl Store {
    pub async fn webhook(&self, reach: &Reach, id: WebhookId) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "select ",
            webhook_columns!(),
            " from jobdock.webhooks where id = $1 and jobdock.may_reach($2, workspace_id)"
        ));
        Ok(query.bind(id).bind(reach.ids()).fetch_optional(self.database.pool()).await?)
    }

    pub async fn webhooks(
        &self,
        tenant: Tenant,
        after: Option<WebhookId>,
        most: i32,
    ) -> Result<Vec<Webhook>> {
        let query = sqlx::query_as(concat!(
            "select ",
            webhook_columns!(),
            " from jobdock.webhooks where workspace_id = $1 and id > $2 order by id limit $3"
        ));
        Ok(query
            .bind(tenant.id())
            .bind(after.unwrap_or(WebhookId(Uuid::nil())))
            .bind(most)
            .fetch_all(self.database.pool())
            .await?)
    }

    pub async fn create_webhook(
        &self,
        tenant: Tenant,
        id: WebhookId,
        url: &str,
        events: Option<&[EventType]>,
        description: Option<&Name>,
        sealed_secret: &[u8],
    ) -> Result<Webhook> {
        let query = sqlx::query_as(concat!(
            "insert into jobdock.webhooks (workspace_id, id, url, events, description, sealed_secret)
            values ($1, $2, $3, $4, $5, $6) returning ",
            webhook_columns!()
        ));
        let query =
            query.bind(tenant.id()).bind(id).bind(url).bind(events).bind(description).bind(sealed_secret);
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    pub async fn update_webhook(
        &self,
        tenant: Tenant,
        id: WebhookId,
        change: &UpdateWebhook,
    ) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "update jobdock.webhooks set url = coalesce($3, url), enabled = coalesce($4, enabled),
                disabled_reason = case when $4 is null then disabled_reason end,
                events = case when $5 then $6 else events end, description = case when $7 then $8 else description end
            where workspace_id = $1 and id = $2 returning ", webhook_columns!()
        ));
        let query = query.bind(tenant.id()).bind(id).bind(&change.url).bind(change.enabled);
        let query = query.bind(change.events.is_some()).bind(change.events.clone().flatten());
        let query = query.bind(change.description.is_some()).bind(change.description.clone().flatten());
        Ok(query.fetch_optional(self.database.pool()).await?)
    }

    pub async fn rotate_secret(
        &self,
        tenant: Tenant,
        id: WebhookId,
        sealed_secret: &[u8],
        overlap_seconds: f64,
    ) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "update jobdock.webhooks set sealed_secret = $3, previous_sealed_secret = sealed_secret,
                previous_secret_expires_at = now() + make_interval(secs => $4)
            where workspace_id = $1 and id = $2 returning ",
            webhook_columns!()
        ));
        Ok(query
            .bind(tenant.id())
            .bind(id)
            .bind(sealed_secret)
            .bind(overlap_seconds)
            .fetch_optional(self.database.pool())
            .await?)
    }

    /// Its open deliveries come due at once, to be given up by the sender.
    pub async fn delete_webhook(&self, tenant: Tenant, id: WebhookId) -> Result<()> {
        let query = sqlx::query_as(
            "with deleted as (delete from jobdock.webhooks where workspace_id = $1 and id = $2), hastened as (
                update jobdock.deliveries set next_attempt_at = now()
                where workspace_id = $1 and webhook_id = $2 and next_attempt_at is not null and status = 'retrying')
            select array[jobdock.signal($1, 'deliveries')]",
        );
        self.database.apply(query.bind(tenant.id()).bind(id)).await
    }

    pub async fn send_test_event(&self, tenant: Tenant, webhook: WebhookId) -> Result<DeliveryId> {
        let query = sqlx::query_as::<_, (DeliveryId, _)>(
            "insert into jobdock.deliveries (id, workspace_id, webhook_id, event, next_attempt_at, created_at)
            values (jobdock.new_id(), $1, $2, 'webhook.test', now(), now())
            returning id, array[jobdock.signal($1, 'deliveries')]",
        );
        Ok(self.database.transition_one(query.bind(tenant.id()).bind(webhook)).await?.0)
    }

    pub async fn delivery(&self, reach: &Reach, id: DeliveryId) -> Result<Option<Delivery>> {
        let query = sqlx::query_as(select_delivery!("where id = $1 and jobdock.may_reach($2, workspace_id)"));
        Ok(query.bind(id).bind(reach.ids()).fetch_optional(self.database.pool()).await?)
    }

    pub async fn deliveries(
        &self,
        tenant: Tenant,
        filter: &ListDeliveries,
        window: &Window<DeliveryId>,
    ) -> Result<Vec<Delivery>> {
        // Planned for each call, so that a filter that is given can pick its index.
        let query = sqlx::query_as(select_delivery!(
            "where workspace_id = $1 and ($2::uuid is null or id < $2) and ($3::uuid is null or webhook_id = $3)
                and ($4::uuid is null or job_id = $4) and ($5::text is null or status = $5)
                and ($6 or next_attempt_at is not null)
            order by id desc limit $7"
        ));
        let query = query
            .bind(tenant.id())
            .bind(window.after)
            .bind(filter.webhook_id)
            .bind(filter.job_id)
            .bind(filter.status);
        let query = query.bind(filter.status != Some(DeliveryStatus::Pending)).bind(window.fetch());
        Ok(query.persistent(false).fetch_all(self.database.pool()).await?)
    }

    pub async fn replay_delivery(&self, tenant: Tenant, id: DeliveryId) -> Result<()> {
        self.database
            .apply(sqlx::query_as("select jobdock.replay_delivery($1, $2)").bind(tenant.id()).bind(id))
            .await
    }
}
