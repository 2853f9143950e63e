//! Whether this server can do its work, found out by trying: it commits a write, and makes a claim.

use std::sync::OnceLock;

use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    database::Successor,
    queue::{claims::Claims, prelude::*},
};

/// In bytes.
const ROOM_FOR_WORK: i32 = 1 << 20;

/// Anyone may ask, so a success is reused for this long.
const FRESH_FOR: Duration = Duration::from_millis(500);
const LONGEST_PROBE: Duration = Duration::from_secs(30);

/// For so long before it leaves for an upgrade, a server still serves but is not ready.
const NOTICE: Duration = Duration::from_secs(2);

pub struct Readiness {
    common: Arc<Common>,
    claims: Arc<Claims>,
    /// When the last probe succeeded. It is locked while one is under way.
    last_ready: Arc<Mutex<Option<Instant>>>,
    /// Why this server is about to stop.
    farewell: OnceLock<String>,
}

impl Readiness {
    pub(super) fn new(common: Arc<Common>, claims: Arc<Claims>) -> Arc<Self> {
        Arc::new(Self { common, claims, last_ready: Arc::default(), farewell: OnceLock::new() })
    }

    pub async fn check(self: Arc<Self>) -> Result<()> {
        if let Some(farewell) = self.farewell.get() {
            return Err(Error::new(Code::Unavailable, farewell.clone()));
        }
        let mut last_ready = self.last_ready.clone().lock_owned().await;
        if last_ready.is_some_and(|at| at.elapsed() < FRESH_FOR) {
            return Ok(());
        }
        // It outlives a caller who gives up. So a commit that waits for a standby takes one connection, and not one
        // for each caller.
        let probing = tokio::spawn(async move {
            let probe = timeout(LONGEST_PROBE, self.common.unless_database_away(self.probe()));
            probe.await.map_err(|_| Error::unavailable())??;
            *last_ready = Some(Instant::now());
            Ok(())
        });
        probing.await.map_err(Error::internal)?
    }

    async fn leave_for_successor(&self) -> Result<()> {
        let (news, notice) = match self.common.database.successor().await? {
            None => return Ok(()),
            Some(Successor::Waiting(version)) => {
                (format!("Jobdock {version} waits to upgrade the database"), NOTICE)
            }
            Some(Successor::Installed(version)) => {
                (format!("Jobdock {version} has upgraded the database"), Duration::ZERO)
            }
        };
        tracing::warn!("{}", self.farewell.get_or_init(|| format!("{news}, so this server stops.")));
        tokio::time::sleep(notice).await;
        self.common.stopping.cancel();
        Ok(())
    }

    async fn probe(&self) -> Result<()> {
        self.probe_writes().await?;
        self.claims.probe().await
    }

    /// A small write fits into pages that the database has already. So after a full disk, it takes a large one to tell.
    async fn probe_writes(&self) -> Result<()> {
        let needs_room = self.common.database.health().disk_may_be_full();
        let query = sqlx::query_as("select jobdock.probe_writes($1)");
        self.common.database.apply(query.bind(if needs_room { ROOM_FOR_WORK } else { 0 })).await?;
        if needs_room {
            self.common.database.health().note_room_on_disk();
        }
        Ok(())
    }
}

/// Stops this server when another version takes the database over.
pub struct UpgradeWatcher(pub Arc<Readiness>);

impl BackgroundTask for UpgradeWatcher {
    async fn step(&mut self) -> Result<Next> {
        self.0.leave_for_successor().await.and(Ok(Next::After(TICK / 2)))
    }
}
