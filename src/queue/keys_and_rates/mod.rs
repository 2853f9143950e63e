//! Concurrency keys, rate limits and dedupe keys. Claims and submits apply them, by the rules in the SQL files.

use foldhash::HashMap;

use crate::{
    model::inspection::KeyUses,
    queue::{
        access::{Access, Caller},
        prelude::*,
    },
};

const MOST_KEYS: i32 = 100;

pub struct KeysAndRates {
    access: Arc<Access>,
    database: Arc<Database>,
}

impl KeysAndRates {
    pub(super) fn new(common: &Common, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self { database: common.database.clone(), access })
    }

    pub async fn key_use(&self, caller: &Caller) -> Result<KeyUses> {
        let tenant = self.access.tenant(caller, Scope::Read).await?;
        let query = sqlx::query_as("select * from jobdock.read_key_use($1, $2, $3)");
        let query = query.bind(tenant.id()).bind(caller.types().names()).bind(MOST_KEYS);
        Ok(KeyUses { items: query.fetch_all(self.database.pool()).await? })
    }

    /// What these pending jobs wait for, with their keys and rates taken into account.
    pub(super) async fn waits_of_jobs(&self, jobs: &[JobId]) -> Result<HashMap<JobId, WaitReason>> {
        let query = sqlx::query_as("select id, awaits from jobdock.read_key_and_rate_waits($1)").bind(jobs);
        Ok(query.fetch_all(self.database.pool()).await?.into_iter().collect())
    }
}

/// Lets waiting jobs start when their concurrency key or rate limit has room again.
pub struct WaitlistAdvancer(pub Arc<KeysAndRates>);

impl BackgroundTask for WaitlistAdvancer {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
    const SIGNAL: Option<Signal<'static>> = Some(Signal::Waitlists);

    async fn step(&mut self) -> Result<Next> {
        let query = sqlx::query_as("select next_in, changes from jobdock.advance_due_waitlists($1)");
        self.0.database.transition_value(query.bind(JOBS_PER_STEP)).await.map(Next::when_due)
    }
}
