//! The way to PostgreSQL: connecting, upgrading, and passing on the news of what has changed. The queries themselves
//! are in each feature's `store`.

mod announcer;
mod change;
mod coalescer;
mod connection_string;
mod connector;
mod errors;
mod health;
mod hosts;
mod hub;
mod json;
mod listener;
mod pool;
mod row_meter;
mod upgrade;

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use sqlx::{
    FromRow, PgConnection, PgTransaction, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::upgrade::Installation;
pub(crate) use self::upgrade::scripts;
pub use self::{
    announcer::Announcer,
    change::{Change, TransitionRow, WithChanges},
    coalescer::Coalescer,
    connection_string::ConnectionString,
    connector::Connector,
    errors::{LOCK_TIMEOUT_OR_DEADLOCK, STATEMENT_TIMEOUT, has_state, locked},
    health::Health,
    hub::{Hub, Signal, Subscription, Topic, Unread},
    pool::{ConnectionPermit, Pool},
    upgrade::{RunningServers, Script},
};
use crate::{
    budget::Account,
    model::error::{Error, Result},
};

/// For a transaction that sets its own limits. PostgreSQL has this timeout from version 17 on.
pub const NO_TRANSACTION_TIMEOUT: &str = "select set_config('transaction_timeout', '0', true)
    where current_setting('transaction_timeout', true) <> '0'";

pub type Query<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

#[derive(Clone)]
pub struct Settings {
    pub connector: Arc<Connector>,
    /// LISTEN is silent behind a transaction pooler, so it may need a way of its own.
    pub listener_connector: Arc<Connector>,
    pub pool_size: u32,
}

/// Another version that takes the database over.
pub enum Successor {
    /// It waits for this server to leave.
    Waiting(String),
    Installed(String),
}

pub struct Database {
    settings: Settings,
    /// When this version's functions were installed.
    installed_at: DateTime<Utc>,
    pool: Pool,
    announcer: Arc<Announcer>,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Database {
    /// Upgrades the database, and starts announcing changes.
    pub async fn open(
        settings: Settings,
        scripts: &[&'static [Script]],
        running_servers: RunningServers,
    ) -> anyhow::Result<Arc<Self>> {
        let installed_at = upgrade::run(&settings.connector, scripts, running_servers).await?.installed_at;
        let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
        let announcer = Arc::new(Announcer::new());
        tasks.spawn(announcer.clone().run(settings.connector.clone(), closing.clone()));
        let pool = Pool::open(&settings.connector, settings.pool_size, &announcer);
        Ok(Arc::new(Self { settings, installed_at, pool, announcer, closing, tasks }))
    }

    pub async fn successor(&self) -> Result<Option<Successor>> {
        let now = Installation::read(&self.pool).await?;
        Ok(match now.installed_at == self.installed_at {
            true => now.upgrade_to.map(Successor::Waiting),
            false => Some(Successor::Installed(now.version)),
        })
    }

    /// Starts passing other processes' changes to the hub.
    pub fn listen(&self) {
        let listening = listener::run(self.settings.listener_connector.clone(), self.announcer.clone());
        self.tasks.spawn(self.closing.clone().run_until_cancelled_owned(listening));
    }

    /// Sends the last announcements, then disconnects.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        let closed = async { tokio::join!(self.tasks.wait(), self.pool.close()) };
        let _ = tokio::time::timeout(Duration::from_secs(3), closed).await;
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn hub(&self) -> &Arc<Hub> {
        &self.announcer.hub
    }

    pub fn announcer(&self) -> &Arc<Announcer> {
        &self.announcer
    }

    pub fn health(&self) -> &Health {
        &self.announcer.health
    }

    /// A connection outside the pool, for long work.
    pub async fn connect(&self) -> Result<PgConnection> {
        Ok(self.settings.connector.connect().await?)
    }

    /// For a statement that answers nothing, and has nothing to announce.
    pub async fn execute(&self, query: sqlx::query::Query<'_, Postgres, PgArguments>) -> Result<()> {
        Ok(query.execute(&self.pool).await.map(drop)?)
    }

    /// What this transaction changes goes into the audit log in the name of `actor`.
    pub async fn begin_as(&self, actor: &str) -> Result<(ConnectionPermit, PgTransaction<'static>)> {
        let (permit, mut transaction) = self.pool.begin("begin").await?;
        sqlx::query("select set_config('jobdock.actor', $1, true)")
            .bind(actor)
            .execute(&mut *transaction)
            .await?;
        Ok((permit, transaction))
    }

    /// The same for one statement, which answers at most one row.
    pub async fn run_as<Row>(&self, actor: &str, query: Query<'_, Row>) -> Result<Option<Row>>
    where
        Row: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        let (_permit, mut transaction) = self.begin_as(actor).await?;
        let row = query.fetch_all(&mut *transaction).await?.pop();
        transaction.commit().await?;
        Ok(row)
    }

    /// Runs a statement that changes something, and announces its changes. It runs on a task of its own, so that a
    /// caller who hangs up cannot come between the commit and the announcement.
    pub async fn transition<T: TransitionRow>(&self, query: Query<'_, T>) -> Result<Vec<T>> {
        self.transition_with(self.pool.permit().await?, query).await
    }

    /// The same, for a caller that has its permit already.
    pub async fn transition_with<T: TransitionRow>(
        &self,
        permit: ConnectionPermit,
        query: Query<'_, T>,
    ) -> Result<Vec<T>> {
        self.try_transition(permit, query).await?.ok_or_else(errors::locked)
    }

    /// The same, but `None` if the statement gave up waiting for a lock, and so changed nothing.
    pub async fn try_transition<T: TransitionRow>(
        &self,
        permit: ConnectionPermit,
        query: Query<'_, T>,
    ) -> Result<Option<Vec<T>>> {
        Account::stop_refusing();
        let announcer = self.announcer.clone();
        let query = change::with_changes(query)?;
        // The statement's arguments are in memory until it ends, even if its caller hangs up.
        let account = Account::current();
        let running = self.tasks.spawn(async move {
            let _held = account;
            let ended =
                announcer.health.unless_away(announcer.run_and_announce(query, &permit.connections)).await;
            drop(permit);
            ended
        });
        running.await.map_err(Error::internal)?
    }

    /// For a transition that answers one row.
    pub async fn transition_one<T: TransitionRow>(&self, query: Query<'_, T>) -> Result<T> {
        self.transition(query).await?.pop().ok_or_else(|| Error::internal("a transition gave no row"))
    }

    /// For a transition that answers one value.
    pub async fn transition_value<T>(&self, query: Query<'_, (T,)>) -> Result<T>
    where
        (T,): TransitionRow,
    {
        Ok(self.transition_one(query).await?.0)
    }

    /// For a transition that answers only its changes.
    pub async fn apply(&self, query: Query<'_, ()>) -> Result<()> {
        self.transition(query).await.map(drop)
    }
}
