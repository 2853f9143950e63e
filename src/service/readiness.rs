//! Whether this server can do its work, found out by trying: it commits a write, and makes a claim.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{
    Service,
    store::{ClaimFilter, ClaimRequest},
};
use crate::{
    auth::Reach,
    database::Successor,
    model::error::{Code, Error, Result},
};

/// Anyone may ask, so a success is reused for this long.
const FRESH_FOR: Duration = Duration::from_millis(500);
const LONGEST_PROBE: Duration = Duration::from_secs(30);

/// For so long before it leaves for an upgrade, a server still serves but is not ready.
const NOTICE: Duration = Duration::from_secs(2);

/// When the last probe succeeded. It is locked while one is under way.
pub(super) type LastReady = Arc<Mutex<Option<Instant>>>;

impl Service {
    pub async fn check_ready(self: Arc<Self>) -> Result<()> {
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
            let probe = timeout(LONGEST_PROBE, self.unless_database_away(self.probe()));
            probe.await.map_err(|_| Error::unavailable())??;
            *last_ready = Some(Instant::now());
            Ok(())
        });
        probing.await.map_err(Error::internal)?
    }

    /// Stops this server if another version takes the database over.
    pub async fn leave_for_successor(&self) -> Result<()> {
        let (news, notice) = match self.database.successor().await? {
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
        self.stopping.cancel();
        Ok(())
    }

    async fn probe(&self) -> Result<()> {
        self.store.probe_writes().await?;
        let filter = ClaimFilter { types: Vec::new(), reach: Reach::from_iter([]) };
        let claim_of_nothing =
            ClaimRequest { filter, most: 1, lease_seconds: 1, worker: String::new(), except: Vec::new() };
        self.store.claim(&claim_of_nothing).await.map(drop)
    }
}
