//! The webhook deliveries that are due, and the events that they carry.

use super::{Webhooks, store::DueDelivery};
use crate::{
    model::webhook::{Event, EventData, JobEvent, TestEvent},
    queue::{jobs::Viewer, prelude::*},
};

/// `snapshot_of` in SQL has the same limit. This one also covers a batch, whose result is read when it is sent.
const LARGEST_RESULT: usize = 16 << 10;

impl Webhooks {
    /// What an endpoint is told. It sees what `read` sees, whoever set it up.
    pub(super) async fn event_of(&self, delivery: &DueDelivery) -> Result<Event> {
        let tenant = self.access.system_tenant(delivery.workspace_id).await?;
        let data = if delivery.job_id.is_some() {
            let snapshot = self.store.job_snapshot(delivery).await?;
            let was_omitted = snapshot.is_result_omitted && !snapshot.is_hidden_from(Scopes::READ);
            let Job { summary, mut result, .. } =
                self.jobs.document(tenant, Viewer::reader(), snapshot).await?;
            let result_omitted =
                result.take_if(|result| result.text().len() > LARGEST_RESULT).is_some() || was_omitted;
            EventData::Job(JobEvent { summary, result, result_omitted }.into())
        } else if delivery.spec_id.is_some() {
            EventData::Spec(self.job_types.built_ins.spec_snapshot(tenant, Scopes::READ, delivery.id).await?)
        } else if delivery.event.starts_with("schedule.") {
            EventData::Schedule(self.schedules.snapshot(tenant, delivery.id).await?.into())
        } else {
            EventData::Test(TestEvent {
                webhook_id: delivery.webhook_id,
                workspace_id: delivery.workspace_id,
            })
        };
        Ok(Event { event_type: delivery.event.clone(), timestamp: delivery.created_at, data })
    }
}

/// Turns the events of a bulk change into deliveries, a few at a time.
pub struct EventSpreader(pub Arc<Webhooks>);

impl BackgroundTask for EventSpreader {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
    const SIGNAL: Option<Signal<'static>> = Some(Signal::BulkEvents);

    async fn step(&mut self) -> Result<Next> {
        Ok(Next::now_if(self.0.store.fan_out_events().await?, TICK * 5))
    }
}

/// Makes a delivery ready again when its pause is over, or when the server that took it has died.
pub struct DeliveryWaker(pub Arc<Webhooks>);

impl BackgroundTask for DeliveryWaker {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

    async fn step(&mut self) -> Result<Next> {
        Ok(Next::now_if(self.0.store.wake_due_deliveries().await?, TICK / 2))
    }
}
