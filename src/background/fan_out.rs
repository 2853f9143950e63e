//! Turns the events of a bulk change into deliveries, a few at a time.

use std::sync::Arc;

use super::{TICK, repeat};
use crate::{database::Signal, service::Service};

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::BulkEvents), || async {
        // Even a busy run pauses, so that it never has a connection to itself.
        Ok(if service.fan_out_events().await? { TICK / 50 } else { TICK * 5 })
    })
    .await;
}
