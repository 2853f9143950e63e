//! Webhook endpoints, and the record of their deliveries.

mod outbox;

pub use self::outbox::{DueDelivery, ReadyDelivery};

use crate::{
    model::webhook::{CreateWebhook, Delivery, DeliveryStatus, ListDeliveries, UpdateWebhook, Webhook},
    queue::prelude::*,
};

/// The owner of one that serves all workspaces is `WorkspaceId::ALL`.
macro_rules! webhook_columns {
    () => {
        "id, owner_id as workspace_id, workspace_id is null as all_workspaces, url, description, events, types,
        header_names, enabled, disabled_reason, created_at,
        case when previous_secret_expires_at > jobdock.outbox_clock() then previous_secret_expires_at end
            as previous_secret_expires_at"
    };
}

#[derive(Default)]
pub struct SealedHeaders {
    pub names: Vec<String>,
    /// `None` if there are none.
    pub sealed: Option<Vec<u8>>,
}

macro_rules! select_delivery {
    ($rest:literal) => {
        concat!(
            "select id, workspace_id, webhook_id, event, job_id, spec_id, status, attempts, next_attempt_at, created_at
            from jobdock.deliveries ", $rest
        )
    };
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn webhook(&self, reach: &Reach, id: WebhookId) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "select ",
            webhook_columns!(),
            " from jobdock.webhooks where id = $1 and jobdock.may_reach($2, owner_id)"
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
            " from jobdock.webhooks where owner_id = $1 and id > $2 order by id limit $3"
        ));
        let query = query.bind(tenant.id()).bind(after.unwrap_or(WebhookId(Uuid::nil()))).bind(most);
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn create_webhook(
        &self,
        owner: Tenant,
        actor: &str,
        id: WebhookId,
        request: &CreateWebhook,
        sealed_secret: &[u8],
        headers: SealedHeaders,
    ) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "insert into jobdock.webhooks (
                workspace_id, id, url, events, types, description, sealed_secret, header_names, sealed_headers)
            values (nullif($1, jobdock.nil_id()), $2, $3, $4, $5, $6, $7, $8, $9) returning ",
            webhook_columns!()
        ));
        let query =
            query.bind(owner.id()).bind(id).bind(&request.url).bind(&request.events).bind(&request.types);
        let query =
            query.bind(&request.description).bind(sealed_secret).bind(headers.names).bind(headers.sealed);
        self.database.run_as(actor, query).await
    }

    pub async fn update_webhook(
        &self,
        owner: Tenant,
        actor: &str,
        id: WebhookId,
        change: &UpdateWebhook,
        headers: SealedHeaders,
    ) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "update jobdock.webhooks set
                url = coalesce($3, url),
                enabled = coalesce($4, enabled),
                disabled_reason = case when $4 is null then disabled_reason end,
                events = case when $5 then $6 else events end,
                types = case when $7 then $8 else types end,
                description = case when $9 then $10 else description end,
                header_names = case when $11 then $12 else header_names end,
                sealed_headers = case when $11 then $13 else sealed_headers end
            where owner_id = $1 and id = $2 returning ",
            webhook_columns!()
        ));
        let query = query.bind(owner.id()).bind(id).bind(&change.url).bind(change.enabled);
        let query = query.bind(change.events.is_some()).bind(change.events.clone().flatten());
        let query = query.bind(change.types.is_some()).bind(change.types.clone().flatten());
        let query = query.bind(change.description.is_some()).bind(change.description.clone().flatten());
        self.database
            .run_as(actor, query.bind(change.headers.is_some()).bind(headers.names).bind(headers.sealed))
            .await
    }

    pub async fn rotate_secret(
        &self,
        owner: Tenant,
        actor: &str,
        id: WebhookId,
        sealed_secret: &[u8],
        overlap_seconds: f64,
    ) -> Result<Option<Webhook>> {
        let query = sqlx::query_as(concat!(
            "select ",
            webhook_columns!(),
            " from jobdock.rotate_secret($1, $2, $3, make_interval(secs => $4))"
        ));
        self.database
            .run_as(actor, query.bind(owner.id()).bind(id).bind(sealed_secret).bind(overlap_seconds))
            .await
    }

    pub async fn delete_webhook(&self, owner: Tenant, actor: &str, id: WebhookId) -> Result<()> {
        let query = sqlx::query_as::<_, ()>("delete from jobdock.webhooks where owner_id = $1 and id = $2");
        self.database.run_as(actor, query.bind(owner.id()).bind(id)).await?;
        self.hurry_deliveries(id).await
    }

    /// The endpoint's open deliveries come due at once, to be sent or given up.
    pub async fn hurry_deliveries(&self, id: WebhookId) -> Result<()> {
        self.database.execute(sqlx::query("select jobdock.hurry_deliveries($1)").bind(id)).await?;
        self.database.announcer().signal(Signal::Deliveries);
        Ok(())
    }

    pub async fn send_test_event(&self, tenant: Tenant, webhook: WebhookId) -> Result<DeliveryId> {
        let query = sqlx::query_as(
            "insert into jobdock.deliveries (id, workspace_id, webhook_id, event, next_attempt_at, created_at)
            values (jobdock.new_id(), $1, $2, 'webhook.test', now(), now())
            returning id, array[jobdock.signal($1, 'deliveries')]",
        );
        self.database.transition_value(query.bind(tenant.id()).bind(webhook)).await
    }

    pub async fn delivery(&self, reach: &Reach, id: DeliveryId) -> Result<Option<Delivery>> {
        let query = sqlx::query_as(select_delivery!("where id = $1 and jobdock.may_reach($2, workspace_id)"));
        Ok(query.bind(id).bind(reach.ids()).fetch_optional(self.database.pool()).await?)
    }

    pub async fn deliveries(
        &self,
        reach: &Reach,
        filter: &ListDeliveries,
        window: &Window<DeliveryId>,
    ) -> Result<Vec<Delivery>> {
        // Planned for each call, so that a filter that is given can pick its index.
        let query = sqlx::query_as(select_delivery!(
            "where jobdock.may_reach($1, workspace_id) and (cardinality($1) is distinct from 1 or workspace_id = $1[1])
                and ($2::uuid is null or id < $2) and ($3::uuid is null or webhook_id = $3)
                and ($4::uuid is null or job_id = $4) and ($5::text is null or status = $5)
                and ($6 or next_attempt_at is not null)
            order by id desc limit $7"
        ));
        let query = query
            .bind(reach.ids())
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
