//! Brings the queues' heads up to date with changes that did not go through this version's functions.

use std::{sync::Arc, time::Instant};

use super::{TICK, repeat, sweep_interval};
use crate::service::Service;

pub async fn run(service: Arc<Service>) {
    repeat(&service, None, || async {
        let began = Instant::now();
        service.repair_queue_heads().await?;
        Ok(sweep_interval(began.elapsed()).max(TICK * 2))
    })
    .await;
}
