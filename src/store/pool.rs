//! The connections for requests.

use std::{future::ready, sync::Arc, time::Duration};

use sqlx::{Connection, PgPool, postgres::PgPoolOptions};
use tokio::time::timeout;

use super::{Database, announcer::Announcer};

/// A round trip is spent only on a connection that has had time to die.
const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(100);

/// A connection from before an outage is closed unasked: it may be silent, and sqlx would ping it for ever.
pub(super) fn connect(database: &Database, announcer: &Arc<Announcer>) -> PgPool {
    let (on_acquire, on_release) = (announcer.clone(), announcer.clone());
    PgPoolOptions::new()
        .max_connections(database.pool_size)
        .acquire_timeout(Duration::from_secs(5))
        .idle_timeout(Duration::from_secs(60))
        .test_before_acquire(false)
        .before_acquire(move |connection, meta| {
            let is_suspect = on_acquire.was_away_within(meta.age);
            Box::pin(async move {
                let answers =
                    async { matches!(timeout(Duration::from_secs(1), connection.ping()).await, Ok(Ok(()))) };
                Ok(!is_suspect && (meta.idle_for < TRUSTED_IDLE_TIME || answers.await))
            })
        })
        .after_release(move |_, meta| Box::pin(ready(Ok(!on_release.was_away_within(meta.age)))))
        .connect_lazy_with(database.options.clone())
}
