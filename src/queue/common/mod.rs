//! What every feature stands on: the settings, the database, background tasks, and the SQL that all others use.

mod background;
mod cache;
mod traces;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    background::{BackgroundTask, JOBS_PER_STEP, Next, TICK},
    cache::{CACHE_LIFETIME, Cache},
    traces::{Span, TRACEPARENT, Traces},
};
use crate::{
    auth::{Keys, Link},
    budget::Budget,
    database::{Database, Subscription, Topic},
    model::{address::AddressGuard, error::Result, limits::Limits},
};

/// The settings that every feature can read.
pub struct Settings {
    /// Where clients reach the server, with no slash at the end.
    pub public_url: String,
    pub limits: Limits,
    pub address_guard: AddressGuard,
    pub traces: Traces,
}

pub struct Common {
    pub settings: Settings,
    pub budget: Arc<Budget>,
    pub keys: Keys,
    /// Ends waits, streams and background tasks.
    pub stopping: CancellationToken,
    /// What the server waits for when it stops.
    pub tasks: TaskTracker,
    pub(super) database: Arc<Database>,
}

impl Common {
    pub fn new(database: Arc<Database>, settings: Settings, keys: Keys) -> Arc<Self> {
        let (budget, stopping, tasks) =
            (Budget::new(&settings.limits), CancellationToken::new(), TaskTracker::new());
        Arc::new(Self { settings, budget, keys, stopping, tasks, database })
    }

    /// Resolves while the database cannot be reached.
    pub async fn database_away(&self) {
        self.database.health().away().await;
    }

    /// Gives up on `work` if the database goes away, as its connection may then never answer.
    pub async fn unless_database_away<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.database.health().unless_away(work).await
    }

    /// Subscribe first, then read: a change in between is then not missed.
    pub fn subscribe(&self, topics: impl IntoIterator<Item = Topic>) -> Subscription {
        self.database.hub().subscribe(topics)
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    /// `route` is the one that takes this kind of link.
    pub(super) fn signed_url(&self, route: &str, link: &Link, expires_at: DateTime<Utc>) -> String {
        format!("{}/v1/{route}/{}", self.settings.public_url, self.keys.sign_link(link, expires_at))
    }

    /// SQL needs some of the limits too.
    pub async fn save_limits(&self) -> Result<()> {
        let limits = self.limits();
        let query = sqlx::query(
            "update jobdock.settings set max_running_jobs = $1, max_pending_jobs = $2, max_log_bytes = $3,
                max_steps = $4, max_step_bytes = $5, max_children = $6, max_suspensions = $7, max_depth = $8",
        )
        .bind(limits.max_running_jobs.map(i64::from))
        .bind(i64::from(limits.max_pending_jobs))
        .bind(limits.max_log_bytes)
        .bind(i64::from(limits.max_steps))
        .bind(i64::from(limits.max_step_bytes))
        .bind(i64::from(limits.max_children))
        .bind(i64::from(limits.max_suspensions))
        .bind(i64::from(limits.max_depth));
        self.database.execute(query).await
    }
}
