//! Remembers what every request needs: grants, workspaces and job types.

use std::{hash::Hash, sync::Arc, time::Duration};

use crate::{budget::Account, database::Hub, model::error::Result};

/// How long a change can go unseen if its notice is lost.
pub const CACHE_LIFETIME: Duration = Duration::from_secs(2);

pub struct Cache<K, V> {
    /// The catalogue's version is part of the key, so a load that a change overtakes is never found.
    entries: moka::future::Cache<(u64, K), V, foldhash::fast::RandomState>,
    hub: Arc<Hub>,
}

impl<K, V> Cache<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub fn new(hub: &Arc<Hub>) -> Self {
        let entries = moka::future::Cache::builder().max_capacity(50_000).time_to_live(CACHE_LIFETIME);
        Self { entries: entries.build_with_hasher(Default::default()), hub: hub.clone() }
    }

    /// Concurrent callers share one load. Failures are not remembered.
    pub async fn get<Load: Future<Output = Result<V>>>(
        &self,
        key: K,
        load: impl FnOnce() -> Load,
    ) -> Result<V> {
        let key = (self.hub.catalogue_version(), key);
        if let Some(value) = self.entries.get(&key).await {
            return Ok(value);
        }
        // Boxed, or its size would be added to every request that waits.
        Box::pin(Account::run_shared_load(self.entries.try_get_with(key, load())))
            .await
            .map_err(Arc::unwrap_or_clone)
    }

    pub fn clear(&self) {
        self.entries.invalidate_all();
    }
}
