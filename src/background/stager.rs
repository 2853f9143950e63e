//! Makes jobs runnable at their `runAt`, and fails them at their `startBy`.

use std::{sync::Arc, time::Duration};

use super::{TICK, repeat};
use crate::{database::Signal, service::Service};

/// Keeps a stream of due jobs from making this spin.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Schedule), || async {
        tokio::time::sleep(SHORTEST_PAUSE).await;
        Ok(service.stage_due_jobs().await?.map_or(TICK, |until_next| until_next.min(TICK)))
    })
    .await;
}
