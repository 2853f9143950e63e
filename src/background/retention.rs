//! Removes what has expired, and what deleted workspaces and specs owned.

use std::sync::Arc;

use super::{TICK, pause_unless, repeat};
use crate::{service::Service, store::Signal};

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Cleanup), || async {
        let more = service.store.retention_step().await?;
        service.store.drop_orphan_tables().await?;
        Ok(pause_unless(more, TICK * 5))
    })
    .await;
}
