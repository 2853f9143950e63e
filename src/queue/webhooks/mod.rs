//! Webhook endpoints, and sending them their events.

mod deliverer;
mod endpoints;
mod outbox;
mod secret;
mod sender;
mod slots;
mod store;

use std::sync::Arc;

use self::store::Store;
pub use self::{
    deliverer::Deliverer,
    outbox::{DeliveryWaker, EventSpreader},
    secret::WebhookSecret,
};
use crate::queue::{access::Access, common::Common, job_types::JobTypes, jobs::Jobs, schedules::Schedules};

pub struct Webhooks {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    jobs: Arc<Jobs>,
    schedules: Arc<Schedules>,
    store: Store,
}

impl Webhooks {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        jobs: Arc<Jobs>,
        schedules: Arc<Schedules>,
    ) -> Arc<Self> {
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, jobs, schedules, store })
    }
}
