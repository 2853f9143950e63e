//! Removes what has expired, and what deleted workspaces and specs owned.

use std::sync::Arc;

use super::{TICK, repeat};
use crate::{data::Data, database::Signal, service::Service};

pub async fn run(service: Arc<Service>, data: Arc<Data>) {
    repeat(&service, Some(Signal::Cleanup), || async {
        let more = service.remove_expired().await?;
        data.clean_up().await?;
        // Even a busy run pauses, so that it never has a connection to itself.
        Ok(if more { TICK / 50 } else { TICK * 5 })
    })
    .await;
}
