//! Managing webhook endpoints, and the record of their deliveries.

use url::Url;
use uuid::Uuid;

use super::{Caller, Service};
use crate::{
    auth::{Tenant, WebhookSecret},
    model::{
        access::Scope,
        error::{Code, Error, Result},
        id::{DeliveryId, WebhookId},
        page::{Page, PageRequest, Window},
        webhook::*,
    },
};

const MOST_WEBHOOKS: i32 = 50;
const LONGEST_URL: usize = 2_000;

impl Service {
    pub async fn create_webhook(&self, caller: &Caller, request: CreateWebhook) -> Result<WebhookWithSecret> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        self.check_endpoint(Some(&request.url), request.events.as_deref())?;
        if self.store.webhooks(tenant, None, MOST_WEBHOOKS).await?.len() >= MOST_WEBHOOKS as usize {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("A workspace may have {MOST_WEBHOOKS} webhooks."),
            ));
        }
        let (id, secret) = (WebhookId(Uuid::now_v7()), WebhookSecret::generate());
        let sealed = self.keys.seal(id, &secret);
        let webhook = self.store.create_webhook(
            tenant,
            id,
            &request.url,
            request.events.as_deref(),
            request.description.as_ref(),
            &sealed,
        );
        Ok(WebhookWithSecret { webhook: webhook.await?, secret: secret.reveal() })
    }

    pub async fn list_webhooks(&self, caller: &Caller, request: PageRequest) -> Result<Page<Webhook>> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        let window = request.window()?;
        Ok(window.page(self.store.webhooks(tenant, window.after, window.fetch()).await?, |webhook| {
            webhook.webhook_id
        }))
    }

    pub async fn get_webhook(&self, caller: &Caller, id: WebhookId) -> Result<Webhook> {
        Ok(self.find_webhook(caller, id).await?.1)
    }

    pub async fn update_webhook(
        &self,
        caller: &Caller,
        id: WebhookId,
        request: UpdateWebhook,
    ) -> Result<Webhook> {
        let (tenant, _) = self.find_webhook(caller, id).await?;
        self.check_endpoint(request.url.as_deref(), request.events.as_ref().and_then(Option::as_deref))?;
        self.store.update_webhook(tenant, id, &request).await?.ok_or_else(no_such_webhook)
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: WebhookId) -> Result<()> {
        let (tenant, _) = self.find_webhook(caller, id).await?;
        self.store.delete_webhook(tenant, id).await
    }

    pub async fn rotate_secret(
        &self,
        caller: &Caller,
        id: WebhookId,
        request: RotateSecret,
    ) -> Result<WebhookWithSecret> {
        let (tenant, _) = self.find_webhook(caller, id).await?;
        let secret = WebhookSecret::generate();
        let overlap = request.overlap_seconds.map_or(86_400.0, |seconds| seconds.0);
        let webhook = self.store.rotate_secret(tenant, id, &self.keys.seal(id, &secret), overlap).await?;
        Ok(WebhookWithSecret { webhook: webhook.ok_or_else(no_such_webhook)?, secret: secret.reveal() })
    }

    pub async fn test_webhook(&self, caller: &Caller, id: WebhookId) -> Result<Delivery> {
        let (tenant, webhook) = self.find_webhook(caller, id).await?;
        require_enabled(Some(webhook))?;
        let delivery = self.store.send_test_event(tenant, id).await?;
        self.store.delivery(&tenant.into(), delivery).await?.ok_or_else(no_such_delivery)
    }

    pub async fn list_deliveries(&self, caller: &Caller, request: ListDeliveries) -> Result<Page<Delivery>> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        Ok(window
            .page(self.store.deliveries(tenant, &request, &window).await?, |delivery| delivery.delivery_id))
    }

    pub async fn replay_delivery(&self, caller: &Caller, id: DeliveryId) -> Result<Delivery> {
        let reach = self.lookup_reach(caller, Scope::Admin).await?;
        let delivery = self.store.delivery(&reach, id).await?.ok_or_else(no_such_delivery)?;
        let tenant = self.enter(caller, delivery.workspace_id, Scope::Admin).await?;
        require_enabled(self.store.webhook(&reach, delivery.webhook_id).await?)?;
        self.store.replay_delivery(tenant, id).await?;
        self.store.delivery(&reach, id).await?.ok_or_else(no_such_delivery)
    }

    async fn find_webhook(&self, caller: &Caller, id: WebhookId) -> Result<(Tenant, Webhook)> {
        let webhook = self
            .store
            .webhook(&self.lookup_reach(caller, Scope::Admin).await?, id)
            .await?
            .ok_or_else(no_such_webhook)?;
        Ok((self.enter(caller, webhook.workspace_id, Scope::Admin).await?, webhook))
    }

    fn check_endpoint(&self, url: Option<&str>, events: Option<&[EventType]>) -> Result<()> {
        if events.is_some_and(<[_]>::is_empty) {
            return Err(Error::invalid("events", "must name an event, or be left out for all"));
        }
        let Some(url) = url else { return Ok(()) };
        let parsed = Url::parse(url)
            .ok()
            .filter(|parsed| matches!(parsed.scheme(), "http" | "https") && url.len() <= LONGEST_URL);
        let parsed = parsed.ok_or_else(|| {
            Error::invalid("url", format!("must be an http or https URL of at most {LONGEST_URL} bytes"))
        })?;
        if !parsed.username().is_empty() || parsed.password().is_some() {
            return Err(Error::invalid(
                "url",
                "must not hold a user name or password; verify the signature instead",
            ));
        }
        let rule = "is not a public address, and JOBDOCK_WEBHOOK_ALLOW_CIDRS does not cover it";
        self.settings
            .address_guard
            .allows_url(&parsed)
            .then_some(())
            .ok_or_else(|| Error::on_field(Code::AddressNotAllowed, "url", rule))
    }
}

fn require_enabled(webhook: Option<Webhook>) -> Result<()> {
    match webhook {
        Some(Webhook { enabled: true, .. }) => Ok(()),
        _ => Err(Error::new(Code::WebhookDisabled, "The webhook is disabled or has been deleted.")),
    }
}

fn no_such_webhook() -> Error {
    Error::not_found("webhook").at("webhookId")
}

fn no_such_delivery() -> Error {
    Error::not_found("delivery").at("deliveryId")
}
