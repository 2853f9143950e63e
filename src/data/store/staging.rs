//! Filling a staged table, by short commits on the pool's connections. See `staging.sql`.

use std::ops::Range;

use sqlx::{AssertSqlSafe, Postgres, pool::PoolConnection};

use super::{
    Store, Table,
    search::words_of,
    table_writer::{Copy, explained},
    tables::{SPELLING, quote},
};
use crate::model::lease::Lease;
use crate::{
    database::ConnectionPermit,
    model::{error::Result, worker::ClaimedJob},
    tabular::model::table::Column,
};

/// The job's own transaction has the spec's table locked. A step that queued behind someone who waits for that lock
/// would wait for ever, in a deadlock that PostgreSQL cannot see.
const STEP_SETTINGS: &str = "set local lock_timeout = '10s'; set local client_min_messages = error";

/// A connection for one short COPY.
pub struct Step {
    connection: PoolConnection<Postgres>,
    _permit: ConnectionPermit,
}

impl Step {
    /// The rows are committed when it finishes.
    pub async fn copy_in(&mut self, staged: Table<'_>) -> Result<Copy<'_>> {
        Copy::begin(&mut self.connection, staged, false, "").await
    }

    /// Runs the statement in a transaction of its own, and gives the number of rows that it changed.
    async fn execute(mut self, statement: String) -> Result<u64> {
        let sql = AssertSqlSafe(format!("{SPELLING}; {STEP_SETTINGS}; {statement}"));
        Ok(sqlx::raw_sql(sql).execute(&mut *self.connection).await.map_err(explained)?.rows_affected())
    }

    /// Makes an empty table like `table`.
    pub async fn stage_like(self, table: Table<'_>, staged: &str) -> Result<()> {
        let (table, staged) = (literal(&table.qualified_name()), literal(staged));
        self.execute(format!("select jobdock.stage_table({table}, {staged})")).await.map(drop)
    }

    /// Copies these rows with their numbers.
    pub async fn copy_rows(self, from: Table<'_>, to: Table<'_>, rows: Range<i64>) -> Result<u64> {
        let (from, to, columns) = (from.qualified_name(), to.qualified_name(), to.column_list());
        self.execute(format!(
            "insert into {to} (_row, {columns}) overriding system value
            select _row, {columns} from {from} where _row >= {} and _row < {}",
            rows.start, rows.end,
        ))
        .await
    }

    /// The indexes are there from the start, as building one afterwards would be one long statement.
    pub async fn stage_search(self, staged: &str) -> Result<()> {
        let staged = format!("jobdock.{}", quote(staged));
        self.execute(format!(
            "create table {staged} (_row bigint primary key, words tsvector not null);
            create index on {staged} using gin (words)"
        ))
        .await
        .map(drop)
    }

    pub async fn fill_search(
        self,
        from: Table<'_>,
        staged: &str,
        columns: &[&Column],
        rows: Range<i64>,
    ) -> Result<u64> {
        self.execute(format!(
            "insert into jobdock.{} select _row, {} from {} where _row >= {} and _row < {}",
            quote(staged),
            words_of(columns),
            from.qualified_name(),
            rows.start,
            rows.end,
        ))
        .await
    }

    pub async fn analyze(self, staged: &str) -> Result<()> {
        self.execute(format!("analyze jobdock.{}", quote(staged))).await.map(drop)
    }
}

/// Only for the names of tables, which have no backslash.
fn literal(name: &str) -> String {
    format!("'{}'", name.replace('\'', "''"))
}

impl Store {
    pub async fn step(&self) -> Result<Step> {
        let (_permit, connection) = self.database.pool().connection().await?;
        Ok(Step { connection, _permit })
    }

    /// Others' transactions that hold a snapshot now, and so would not see rows that have just been committed.
    pub async fn snapshot_holders(&self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "select virtualxid from pg_locks join pg_stat_activity using (pid)
            where virtualxid = virtualtransaction and backend_xmin is not null and datname = current_database()
                and usesysid is not null and pid <> pg_backend_pid() and application_name <> 'jobdock'",
        );
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    /// The name of the table that this attempt may stage.
    pub async fn staged_name(&self, job: &ClaimedJob) -> Result<String> {
        let query = sqlx::query_scalar("select jobdock.staged_table($1, $2::uuid)");
        Ok(query
            .bind(job.job_id)
            .bind(Lease::parse(&job.lease).map(|lease| lease.id))
            .fetch_one(self.database.pool())
            .await?)
    }
}
