//! The keys in use, and the jobs that wait for one.

use foldhash::HashMap;

use crate::{model::inspection::KeyUse, queue::prelude::*};

const MOST_KEYS: i32 = 100;

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn key_use(&self, tenant: Tenant, types: &AllowedTypes) -> Result<Vec<KeyUse>> {
        let query = sqlx::query_as("select * from jobdock.read_key_use($1, $2, $3)");
        let query = query.bind(tenant.id()).bind(types.names()).bind(MOST_KEYS);
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn waits_of_jobs(&self, jobs: &[JobId]) -> Result<HashMap<JobId, WaitReason>> {
        let query = sqlx::query_as("select id, awaits from jobdock.read_key_and_rate_waits($1)").bind(jobs);
        Ok(query.fetch_all(self.database.pool()).await?.into_iter().collect())
    }

    /// Says in how many seconds the next is due.
    pub async fn advance_due_waitlists(&self) -> Result<Option<f64>> {
        let query = sqlx::query_as("select next_in, changes from jobdock.advance_due_waitlists($1)");
        self.database.transition_value(query.bind(JOBS_PER_STEP)).await
    }
}
