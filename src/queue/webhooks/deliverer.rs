//! Works through the webhook outbox, with as many attempts at once as there are [`Slots`].

use std::collections::HashMap;

use rand::seq::SliceRandom;
use tokio::task::JoinSet;

use super::{
    Webhooks,
    sender::{ANSWER_TIMEOUT, Reply, Sender},
    slots::{SLOTS_PER_ENDPOINT, Slot, Slots},
    store::{DueDelivery, ReadyDelivery},
};
use crate::{
    model::{webhook::DeliveryAttempt, webhook_headers::WebhookHeaders},
    queue::prelude::*,
};

/// After this, another replica takes it that this one has died, and makes the attempt again.
const DELIVERY_LEASE: Duration = ANSWER_TIMEOUT.saturating_add(Duration::from_secs(5));
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(86_400);
const GONE: u16 = 410;

pub struct Deliverer {
    courier: Arc<Courier>,
    attempts: JoinSet<Result<()>>,
    slots: Slots,
}

struct Courier {
    webhooks: Arc<Webhooks>,
    sender: Sender,
    /// The pause after each failure. When these run out, the delivery has failed.
    retry_seconds: Vec<f64>,
}

impl Deliverer {
    pub fn new(webhooks: Arc<Webhooks>, retry_seconds: Vec<f64>) -> Self {
        let sender = Sender::new(webhooks.common.settings.address_guard.clone());
        let courier = Arc::new(Courier { webhooks, sender, retry_seconds });
        Self { courier, attempts: JoinSet::new(), slots: Slots::new() }
    }

    /// Keeps those deliveries for which there is a slot. When slots are short, they go to the endpoints that have
    /// fewest, and among those by lot.
    fn give_slots(&mut self, ready: &mut Vec<ReadyDelivery>) -> HashMap<DeliveryId, Slot> {
        ready.shuffle(&mut rand::rng());
        ready.sort_by_cached_key(|delivery| {
            self.slots.attempts_on(delivery.webhook_id) as i64 + delivery.place
        });
        let with_slot = |delivery: &ReadyDelivery| Some((delivery.id, self.slots.take(delivery.webhook_id)?));
        let given: HashMap<_, _> = ready.iter().filter_map(with_slot).collect();
        ready.retain(|delivery| given.contains_key(&delivery.id));
        given
    }

    fn start(&mut self, delivery: DueDelivery, slot: Slot) {
        let courier = self.courier.clone();
        self.attempts.spawn(Payer::Workspace(delivery.workspace_id).run(async move {
            courier.webhooks.common.unless_database_away(courier.attempt(delivery, slot)).await
        }));
    }
}

impl BackgroundTask for Deliverer {
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Deliveries);

    async fn step(&mut self) -> Result<Next> {
        while self.attempts.try_join_next().is_some() {}
        let webhooks = self.courier.webhooks.clone();
        let mut ready =
            webhooks.store.ready_deliveries(&self.slots.full_endpoints(), SLOTS_PER_ENDPOINT).await?;
        let mut slots = self.give_slots(&mut ready);
        if !ready.is_empty() {
            for delivery in webhooks.store.take_deliveries(&ready, DELIVERY_LEASE).await? {
                let slot = slots.remove(&delivery.id).expect("only deliveries that have a slot are taken");
                self.start(delivery, slot);
            }
        }
        Ok(Next::After(TICK / 2))
    }

    async fn woken(&mut self) {
        if self.attempts.join_next().await.is_none() {
            std::future::pending().await
        }
    }

    /// Those that do not end in this time are made again later.
    async fn finish(self) {
        let _ = tokio::time::timeout(TICK * 2, self.attempts.join_all()).await;
    }
}

impl Courier {
    async fn attempt(&self, delivery: DueDelivery, slot: Slot) -> Result<()> {
        if delivery.is_kept && self.webhooks.store.park(&delivery).await? {
            return Ok(());
        }
        let began = std::time::Instant::now();
        let secrets: Vec<_> = delivery
            .sealed_secrets
            .iter()
            .filter_map(|sealed| self.webhooks.common.keys.unseal(delivery.webhook_id, sealed))
            .collect();
        let headers = match &delivery.sealed_headers {
            Some(sealed) => self.webhooks.common.keys.unseal_headers(delivery.webhook_id, sealed),
            None => Some(WebhookHeaders::default()),
        };
        let span = self.webhooks.common.settings.traces.delivery(
            delivery.traceparent.as_deref(),
            &delivery.event,
            delivery.job_id,
            delivery.webhook_id,
        );
        let reply = match (&delivery.url, headers) {
            (None, _) => Reply::none("The endpoint has been deleted or disabled."),
            _ if secrets.is_empty() => {
                Reply::none("JOBDOCK_SECRET has changed, so the endpoint's secret cannot be read. Rotate it.")
            }
            (_, None) => Reply::none(
                "JOBDOCK_SECRET has changed, so the endpoint's headers cannot be read. Set them again.",
            ),
            (Some(url), Some(headers)) => match self.webhooks.event_of(&delivery).await {
                Ok(event) => {
                    let (headers, sent_at) = (headers.checked()?, std::time::Instant::now());
                    let reply = self
                        .sender
                        .send(url, delivery.id, &event, &secrets, headers, span.traceparent())
                        .await;
                    slot.note_duration(sent_at.elapsed());
                    reply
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
            self.webhooks.store.disable_webhook(&delivery, "It answered 410 Gone.").await?;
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
        self.webhooks.store.record_attempt(&delivery, &attempt, retry_in).await
    }
}
