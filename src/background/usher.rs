//! Moves up the lines for keys and rates that others have left to it, or that a rate limit has room for again.

use std::{sync::Arc, time::Duration};

use super::{TICK, repeat};
use crate::{database::Signal, service::Service};

/// Lets notes gather, and keeps a locked queue from making this spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Lines), || async {
        tokio::time::sleep(SHORTEST_PAUSE).await;
        Ok(service.follow_line_notes().await?.map_or(TICK, |until_next| until_next.min(TICK)))
    })
    .await;
}
