//! The one LISTEN connection of a process. Whenever notices may have been lost, everyone reads again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Context;
use sqlx::{
    Connection,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Connector,
    announcer::{Announcer, PULSE, Pulse},
    change::{CHANNEL, Notice, PULSE_CHANNEL},
};

/// Without a pulse for this long, the connection is half open, or the process that sent them has died.
const SILENCE: Duration = PULSE.saturating_mul(3);

pub(super) async fn run(connector: Arc<Connector>, announcer: Arc<Announcer>) {
    let mut complained_at: Option<Instant> = None;
    loop {
        let Err(cause) = listen(&connector, &announcer).await;
        announcer.set_alone(false);
        if complained_at.is_none_or(|at| at.elapsed() > Duration::from_secs(60)) {
            tracing::warn!("the listener is reconnecting: {cause:#}");
            complained_at = Some(Instant::now());
        }
        sleep(Duration::from_millis(100)).await;
    }
}

async fn listen(connector: &Connector, announcer: &Announcer) -> anyhow::Result<std::convert::Infallible> {
    // sqlx listens only through a pool, which cannot look for the right host itself.
    let finding_host = async { connector.connect().await?.close().await };
    timeout(SILENCE.saturating_add(connector.search_time()), finding_host).await??;
    let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(PULSE * 2);
    let pool = pool.connect_lazy_with(connector.last_options());
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    timeout(SILENCE, listener.listen_all([CHANNEL, PULSE_CHANNEL])).await??;
    announcer.hub.gap();

    let mut peers = HashMap::new();
    loop {
        let heard = timeout(SILENCE, listener.try_recv()).await;
        let silent = "no pulse arrived; behind a transaction pooler, set JOBDOCK_LISTENER_DATABASE_URL";
        let message = heard.context(silent)??.context("the connection was closed")?;
        if message.channel() == CHANNEL {
            // Anyone may NOTIFY on the channel, so what is not a notice is passed over.
            let notice = serde_json::from_str::<Notice>(message.payload()).unwrap_or_default();
            if notice.origin != Some(announcer.origin) {
                announcer.hub.publish(&notice.into_changes());
            }
        } else if let Ok(pulse) = serde_json::from_str::<Pulse>(message.payload()) {
            peers.insert(pulse.origin, Instant::now());
            if pulse.leaving {
                peers.remove(&pulse.origin);
            }
            let known = peers.len();
            peers.retain(|_, heard_at| heard_at.elapsed() < SILENCE);
            announcer.set_alone(peers.keys().eq([&announcer.origin]));
            // One that died may have committed what it never announced.
            if pulse.lost_notices || peers.len() < known {
                announcer.hub.gap();
            }
        }
    }
}
