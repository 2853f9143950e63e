//! The connections for requests. Each workspace gets a share of them.

use std::{future::ready, sync::Arc, time::Duration};

use async_stream::try_stream;
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use sqlx::{
    Connection, Either, Execute, Executor, PgConnection, PgPool, PgTransaction, Postgres, SqlSafeStr, SqlStr,
    pool::PoolConnection,
    postgres::{PgPoolOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};
use tokio::time::timeout;

use super::{Connector, announcer::Announcer, errors::carried, row_meter::RowMeter};
use crate::{
    budget::{Account, Payer, Share, Shares, Shortage},
    model::error::{Error, Result},
};

const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Spends a round trip only on a connection that has had time to die.
pub(super) async fn is_alive(connection: &mut PgConnection, idle_for: Duration) -> bool {
    idle_for < TRUSTED_IDLE_TIME
        || matches!(timeout(Duration::from_secs(1), connection.ping()).await, Ok(Ok(())))
}

async fn wait_for_share(shares: &Arc<Shares>, payer: Payer, what: &str) -> Result<Share> {
    let may_be_refused = || Account::current().is_some_and(|account| account.is_refusable());
    match timeout(LONGEST_WAIT, shares.take_one(payer)).await {
        Ok(share) => Ok(share),
        Err(_) if shares.shortage(payer) == Shortage::OwnShare && may_be_refused() => {
            Err(Error::workspace_busy(what))
        }
        Err(_) => Err(Error::unavailable()),
    }
}

/// A query that runs on it waits for a permit, and its rows are charged to the present request.
#[derive(Clone)]
pub struct Pool {
    connections: PgPool,
    shares: Arc<Shares>,
    /// Each keeps a core of PostgreSQL busy, and then one of this server's.
    large_reads: Arc<Shares>,
}

/// The right to one connection. Keep it for as long as that is in use.
pub struct ConnectionPermit {
    pub(super) connections: PgPool,
    _share: Share,
}

impl Pool {
    /// A retired connection is closed unasked: it may be silent, and sqlx would ping it for ever.
    pub(super) fn open(connector: &Arc<Connector>, size: u32, announcer: &Arc<Announcer>) -> Self {
        let (on_acquire, on_release) = (announcer.clone(), announcer.clone());
        let options = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(LONGEST_WAIT)
            .idle_timeout(Duration::from_secs(60))
            .test_before_acquire(false)
            .before_acquire(move |connection, meta| {
                let is_retired = on_acquire.health.is_retired(meta.age);
                Box::pin(async move { Ok(!is_retired && is_alive(connection, meta.idle_for).await) })
            })
            .after_release(move |connection, meta| {
                // Or each connection would keep room for the largest batch that it has sent.
                connection.shrink_buffers();
                Box::pin(ready(Ok(!on_release.health.is_retired(meta.age))))
            });
        Self {
            connections: connector.open_pool(options),
            shares: Shares::new(size as usize),
            large_reads: Shares::of_cores(),
        }
    }

    pub(super) async fn close(&self) {
        self.connections.close().await;
    }

    pub fn size(&self) -> usize {
        self.shares.capacity()
    }

    pub async fn permit(&self) -> Result<ConnectionPermit> {
        self.permit_for(Payer::current()).await
    }

    pub async fn permit_for(&self, payer: Payer) -> Result<ConnectionPermit> {
        let what = "a server's database connections (JOBDOCK_POOL_SIZE)";
        let share = wait_for_share(&self.shares, payer, what).await?;
        Ok(ConnectionPermit { connections: self.connections.clone(), _share: share })
    }

    /// Keep it while a query reads something large. That query waits for a connection as any other does.
    pub async fn large_read(&self) -> Result<Share> {
        wait_for_share(&self.large_reads, Payer::current(), "a server's reads of large jobs").await
    }

    pub async fn connection(&self) -> Result<(ConnectionPermit, PoolConnection<Postgres>)> {
        Ok((self.permit().await?, self.connections.acquire().await?))
    }

    /// `begin` is the statement that begins the transaction, and any settings for it.
    pub async fn begin(&self, begin: impl SqlSafeStr) -> Result<(ConnectionPermit, PgTransaction<'static>)> {
        let begin = begin.into_sql_str();
        Ok((self.permit().await?, self.connections.begin_with(begin).await?))
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.connections.fmt(formatter)
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let results = try_stream! {
            let (_permit, mut connection) = self.connection().await.map_err(carried)?;
            let mut results = connection.fetch_many(query);
            let mut meter = RowMeter::default();
            while let Some(result) = results.try_next().await? {
                if let Either::Right(row) = &result {
                    meter.count(row).map_err(carried)?;
                }
                yield result;
            }
        };
        results.boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        Box::pin(async move {
            let (_permit, mut connection) = self.connection().await.map_err(carried)?;
            let row = connection.fetch_optional(query).await?;
            row.iter().try_for_each(|row| RowMeter::default().count(row)).map_err(carried)?;
            Ok(row)
        })
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        types: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'p: 'e,
    {
        self.connections.prepare_with(sql, types)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<sqlx::Describe<Postgres>>>
    where
        'p: 'e,
    {
        self.connections.describe(sql)
    }
}
