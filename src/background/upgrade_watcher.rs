//! Stops this server when another version takes the database over.

use std::{sync::Arc, time::Duration};

use super::{TICK, repeat};
use crate::service::Service;

pub async fn run(service: Arc<Service>) {
    repeat(&service, None, || async { service.leave_for_successor().await.and(Ok::<Duration, _>(TICK / 2)) })
        .await;
}
