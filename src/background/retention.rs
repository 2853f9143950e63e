//! Removes what has expired, and what deleted workspaces and specs owned.

use std::sync::Arc;

use super::{TICK, repeat};
use crate::{service::Service, store::Signal};

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Cleanup), || async {
        let more = service.store.retention_step().await?;
        service.store.drop_orphan_tables().await?;
        // Even a busy run pauses, so that it never has a connection to itself.
        Ok(if more { TICK / 50 } else { TICK * 5 })
    })
    .await;
}
