//! Reaps attempts whose lease has lapsed or whose time is up.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{TICK, pause_unless, repeat};
use crate::service::Service;

/// A gap this long between two rounds means that workers could not reach us either.
const ABSENCE: Duration = Duration::from_secs(3);

pub async fn run(service: Arc<Service>) {
    // Since when this process and the database have been in touch, and when they last were.
    let contact = Mutex::new(None::<(Instant, Instant)>);
    repeat(&service, None, || async {
        let began = Instant::now();
        let unbroken = contact.lock().take().filter(|(_, last)| last.elapsed() < ABSENCE);
        let since = unbroken.map_or(began, |(since, _)| since);
        let more = service.reap_attempts(since).await?;
        *contact.lock() = Some((since, began));
        Ok(pause_unless(more, TICK / 2))
    })
    .await;
}
