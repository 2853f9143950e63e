//! The connections for requests.

use std::{future::ready, sync::Arc, time::Duration};

use sqlx::{Connection, PgConnection, PgPool, postgres::PgPoolOptions};
use tokio::time::timeout;

use super::{Connector, announcer::Announcer};

const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(100);

/// Spends a round trip only on a connection that has had time to die.
pub(super) async fn is_alive(connection: &mut PgConnection, idle_for: Duration) -> bool {
    idle_for < TRUSTED_IDLE_TIME
        || matches!(timeout(Duration::from_secs(1), connection.ping()).await, Ok(Ok(())))
}

/// A connection from before an outage is closed unasked: it may be silent, and sqlx would ping it for ever.
pub(super) fn open(connector: &Arc<Connector>, size: u32, announcer: &Arc<Announcer>) -> PgPool {
    let (on_acquire, on_release) = (announcer.clone(), announcer.clone());
    let options = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(5))
        .idle_timeout(Duration::from_secs(60))
        .test_before_acquire(false)
        .before_acquire(move |connection, meta| {
            let is_suspect = on_acquire.was_away_within(meta.age);
            Box::pin(async move { Ok(!is_suspect && is_alive(connection, meta.idle_for).await) })
        })
        .after_release(move |_, meta| Box::pin(ready(Ok(!on_release.was_away_within(meta.age)))));
    connector.open_pool(options)
}
