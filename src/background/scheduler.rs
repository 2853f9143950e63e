//! Makes the jobs of the schedules that are due.

use std::{sync::Arc, time::Duration};

use chrono::Utc;

use super::{TICK, repeat};
use crate::service::Service;

/// Keeps this from spinning while another server has the same schedules in hand.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

pub async fn run(service: Arc<Service>) {
    repeat(&service, None, || async {
        // Schedules fall due on whole minutes, so it looks on whole seconds.
        let until_next_second =
            || TICK - Duration::from_millis((Utc::now().timestamp_millis() % 1000) as u64);
        Ok(SHORTEST_PAUSE
            + if service.run_due_schedules().await? { Duration::ZERO } else { until_next_second() })
    })
    .await;
}
