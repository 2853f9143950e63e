//! All SQL, and the listener. A function for a tenant's data takes proof of the caller's workspaces; what
//! spans all workspaces is in [`upkeep`].

mod access;
mod announcer;
mod change;
mod coalescer;
mod decisions;
mod effect;
mod errors;
mod files;
mod hub;
mod job_types;
mod jobs;
mod listener;
mod migrate;
mod new_job;
mod pool;
mod specs;
mod submits;
mod tables;
mod types;
mod upkeep;
mod usage;
mod webhooks;
mod work;
mod workspaces;

use std::{sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Execute, FromRow, PgPool, Postgres,
    postgres::{PgArguments, PgConnectOptions, PgRow},
    query::QueryAs,
};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{announcer::Announcer, change::Change, coalescer::Coalescer};
pub use self::{
    effect::{Backend, Effect},
    files::FileRow,
    hub::{Hub, Signal, Subscription, Topic, Unread},
    jobs::JobRow,
    new_job::NewJob,
    specs::{Recipe, SpecRow},
    submits::{Admission, Submitted},
    tables::{Cells, Table},
    upkeep::DueDelivery,
    work::{ReportRow, Verdict},
};
use crate::model::{
    error::{Error, Result},
    id::JobId,
};

/// Where the database is.
#[derive(Clone)]
pub struct Database {
    options: PgConnectOptions,
    /// LISTEN is silent behind a transaction pooler, so it may need a way of its own.
    listener_options: PgConnectOptions,
    pool_size: u32,
}

impl Database {
    pub fn new(url: &str, listener_url: Option<&str>, pool_size: u32) -> sqlx::Result<Self> {
        // Statements are never logged: they would carry users' column names.
        let parse = |url: &str, name: &str| -> sqlx::Result<_> {
            Ok(url
                .parse::<PgConnectOptions>()?
                .application_name(name)
                .extra_float_digits(None)
                .disable_statement_logging())
        };
        let listener_options = parse(listener_url.unwrap_or(url), "jobdock listener")?;
        Ok(Self { options: parse(url, "jobdock")?, listener_options, pool_size })
    }
}

pub struct Store {
    database: Database,
    pool: PgPool,
    hub: Arc<Hub>,
    announcer: Arc<Announcer>,
    reads: Coalescer<JobId, Option<JobRow>>,
    submits: Coalescer<NewJob, (submits::Decided, NewJob)>,
    table_readers: Semaphore,
    closing: CancellationToken,
    tasks: TaskTracker,
}

/// The result of a transition: it says what has changed.
trait Changes {
    fn take_changes(&mut self) -> Option<Vec<Change>>;
}

impl Changes for (Option<Vec<Change>>,) {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.0.take()
    }
}

impl<T> Changes for (T, Option<Vec<Change>>) {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.1.take()
    }
}

type Query<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

impl Store {
    /// Migrates, and starts announcing changes.
    pub async fn open(database: Database) -> anyhow::Result<Self> {
        migrate::run(&database.options).await?;
        let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
        let hub = Arc::new(Hub::default());
        let announcer = Arc::new(Announcer::new(hub.clone()));
        tasks.spawn(announcer.clone().run(database.options.clone(), closing.clone()));
        let pool = pool::connect(&database, &announcer);
        let reads = Coalescer::new(&database.options, &announcer, jobs::read_together);
        let submits = Coalescer::new(&database.options, &announcer, submits::submit_together);
        let table_readers = Semaphore::new(database.pool_size.div_ceil(3) as usize);
        Ok(Self { database, pool, hub, announcer, reads, submits, table_readers, closing, tasks })
    }

    /// Starts passing other processes' changes to the hub.
    pub fn listen(&self) {
        let listening =
            listener::run(self.database.listener_options.clone(), self.hub.clone(), self.announcer.clone());
        self.tasks.spawn(self.closing.clone().run_until_cancelled_owned(listening));
    }

    /// Sends the last announcements, then disconnects.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        let closed = async { tokio::join!(self.tasks.wait(), self.pool.close()) };
        let _ = tokio::time::timeout(Duration::from_secs(3), closed).await;
    }

    pub fn hub(&self) -> &Arc<Hub> {
        &self.hub
    }

    /// Resolves while the database cannot be reached.
    pub async fn away(&self) {
        self.announcer.away().await;
    }

    /// Gives up on `work` if the database goes away, as its connection may then never answer.
    pub async fn unless_away<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.announcer.unless_away(work).await
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(sqlx::query("select from jobdock.settings").execute(&self.pool).await.map(drop)?)
    }

    /// Runs a transition and announces it, on a task of its own, so that a caller who hangs up cannot come
    /// between the commit and the announcement.
    async fn transition<T>(&self, mut query: Query<'_, T>) -> Result<Vec<T>>
    where
        T: Changes + for<'row> FromRow<'row, PgRow> + Send + Unpin + 'static,
    {
        let (pool, announcer) = (self.pool.clone(), self.announcer.clone());
        let arguments = query.take_arguments().map_err(Error::internal)?.unwrap_or_default();
        let query = sqlx::query_as_with(query.sql(), arguments);
        let running = self.tasks.spawn(async move { announcer.after(query.fetch_all(&pool)).await });
        running.await.map_err(Error::internal)?
    }

    async fn transition_one<T>(&self, query: Query<'_, T>) -> Result<T>
    where
        T: Changes + for<'row> FromRow<'row, PgRow> + Send + Unpin + 'static,
    {
        self.transition(query).await?.pop().ok_or_else(|| Error::internal("a transition gave no row"))
    }

    /// For a transition that answers only its changes.
    async fn apply(&self, query: Query<'_, (Option<Vec<Change>>,)>) -> Result<()> {
        self.transition(query).await.map(drop)
    }
}
