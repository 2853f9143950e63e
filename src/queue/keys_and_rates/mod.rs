//! Concurrency keys and rate limits. The claim applies them, by the rules in the SQL files.

mod store;

use foldhash::HashMap;

use self::store::Store;
use crate::{
    model::inspection::KeyUses,
    queue::{
        access::{Access, Caller},
        prelude::*,
    },
};

pub struct KeysAndRates {
    access: Arc<Access>,
    store: Store,
}

impl KeysAndRates {
    pub(super) fn new(common: &Common, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self { store: Store { database: common.database.clone() }, access })
    }

    pub async fn key_use(&self, caller: &Caller) -> Result<KeyUses> {
        let tenant = self.access.tenant(caller, Scope::Read).await?;
        Ok(KeyUses { items: self.store.key_use(tenant, caller.types()).await? })
    }

    /// What these pending jobs wait for, with their keys and rates taken into account.
    pub(super) async fn waits_of_jobs(&self, jobs: &[JobId]) -> Result<HashMap<JobId, WaitReason>> {
        self.store.waits_of_jobs(jobs).await
    }
}

/// Lets waiting jobs start when their concurrency key or rate limit has room again.
pub struct WaitlistAdvancer(pub Arc<KeysAndRates>);

impl BackgroundTask for WaitlistAdvancer {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Waitlists);

    async fn step(&mut self) -> Result<Next> {
        self.0.store.advance_due_waitlists().await.map(Next::when_due)
    }
}
