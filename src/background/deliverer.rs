//! Works through the webhook outbox. Each endpoint has slots of its own, so a slow one delays no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use tokio::{task::JoinSet, time::sleep};

use super::{
    TICK,
    sender::{self, Reply, Sender},
};
use crate::{
    budget::Payer,
    database::Signal,
    model::{
        error::{Code, Result},
        webhook::DeliveryAttempt,
        webhook_headers::WebhookHeaders,
    },
    service::{DueDelivery, Service},
};

const SLOTS_PER_ENDPOINT: usize = 8;
/// A workspace has 50 endpoints at most, and so a fifth of these.
const MOST_IN_FLIGHT: usize = 2_000;
/// After this, another replica takes it that this one has died, and makes the attempt again.
const DELIVERY_LEASE: Duration = sender::TIMEOUT.saturating_add(Duration::from_secs(5));
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(86_400);
const GONE: u16 = 410;

pub struct Deliverer {
    service: Arc<Service>,
    sender: Sender,
    /// The pause after each failure. When these run out, the delivery has failed.
    retry_seconds: Vec<f64>,
}

impl Deliverer {
    pub fn new(service: Arc<Service>, retry_seconds: Vec<f64>) -> Self {
        Self { sender: Sender::new(service.settings.address_guard.clone()), service, retry_seconds }
    }

    pub(super) async fn run(self) {
        let this = Arc::new(self);
        let subscription = this.service.subscribe([Signal::Deliveries.into()]);
        let mut attempts = JoinSet::new();
        let mut endpoints = HashMap::new();
        while !this.service.stopping.is_cancelled() {
            while let Some(ended) = attempts.try_join_next_with_id() {
                endpoints.remove(&ended.map_or_else(|panic| panic.id(), |(id, _)| id));
            }
            let busy: Vec<_> = endpoints.values().copied().collect();
            let due = this.service.claim_deliveries(
                &busy,
                SLOTS_PER_ENDPOINT,
                MOST_IN_FLIGHT - busy.len(),
                DELIVERY_LEASE,
            );
            for delivery in this.service.unless_database_away(due).await.unwrap_or_default() {
                let (this, endpoint) = (this.clone(), delivery.webhook_id);
                let payer = Payer::Workspace(delivery.workspace_id);
                let attempt = async move { this.service.unless_database_away(this.attempt(delivery)).await };
                endpoints.insert(attempts.spawn(payer.run(attempt)).id(), endpoint);
            }
            tokio::select! {
                Some(ended) = attempts.join_next_with_id() => {
                    endpoints.remove(&ended.map_or_else(|panic| panic.id(), |(id, _)| id));
                }
                () = subscription.changed() => {}
                () = sleep(TICK / 2) => {}
                () = this.service.stopping.cancelled() => {}
            }
        }
        // Those that do not end in this time are made again later.
        let _ = tokio::time::timeout(TICK * 2, attempts.join_all()).await;
    }

    async fn attempt(&self, delivery: DueDelivery) -> Result<()> {
        let began = std::time::Instant::now();
        let secrets: Vec<_> = delivery
            .sealed_secrets
            .iter()
            .filter_map(|sealed| self.service.keys.unseal(delivery.webhook_id, sealed))
            .collect();
        let headers = match &delivery.sealed_headers {
            Some(sealed) => self.service.keys.unseal_headers(delivery.webhook_id, sealed),
            None => Some(WebhookHeaders::default()),
        };
        let span = self.service.settings.traces.delivery(&delivery);
        let reply = match (&delivery.url, headers) {
            (None, _) => Reply::none("The endpoint has been deleted or disabled."),
            _ if secrets.is_empty() => {
                Reply::none("JOBDOCK_SECRET has changed, so the endpoint's secret cannot be read. Rotate it.")
            }
            (_, None) => Reply::none(
                "JOBDOCK_SECRET has changed, so the endpoint's headers cannot be read. Set them again.",
            ),
            (Some(url), Some(headers)) => match self.service.event_of(&delivery).await {
                Ok(event) => {
                    self.sender
                        .send(url, delivery.id, &event, &secrets, headers.checked()?, span.traceparent())
                        .await
                }
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) => Reply::none(error.message),
            },
        };
        if let Some(error) = &reply.error {
            span.fail(error);
        }
        drop(span);
        let is_gone = reply.status_code == Some(GONE);
        if is_gone {
            self.service.disable_endpoint_of(&delivery, "It answered 410 Gone.").await?;
        }
        let scheduled =
            self.retry_seconds.get(delivery.failures as usize).filter(|_| delivery.url.is_some() && !is_gone);
        let retry_in = scheduled.map(|seconds| {
            let jittered = Duration::from_secs_f64(seconds * rand::random_range(1.0..1.2));
            jittered.max(reply.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
        });

        let outcome = match (&reply.error, retry_in) {
            (None, _) => "delivered",
            (_, Some(_)) => "retrying",
            (_, None) => "failed",
        };
        metrics::counter!("jobdock_delivery_attempts_total", "outcome" => outcome).increment(1);
        metrics::histogram!("jobdock_delivery_duration_seconds").record(began.elapsed());
        let Reply { status_code, response, error, .. } = reply;
        // A workspace's admins read its deliveries, and an endpoint for all workspaces is not theirs.
        let (url, response) =
            if delivery.is_shared { (None, None) } else { (delivery.url.clone(), response) };
        let attempt = DeliveryAttempt {
            url,
            at: Utc::now(),
            duration_ms: began.elapsed().as_millis() as u32,
            status_code,
            response,
            error,
        };
        self.service.record_delivery_attempt(&delivery, &attempt, retry_in).await
    }
}
