//! Checks the input of jobs that were submitted in SQL, which has no JSON Schema.

use std::sync::Arc;

use super::{TICK, pause_unless, repeat};
use crate::{database::Signal, service::Service};

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Checks), || async {
        Ok(pause_unless(service.check_waiting_inputs().await?, TICK))
    })
    .await;
}
