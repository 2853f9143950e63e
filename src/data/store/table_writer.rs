//! A data job's work on a spec's table, inside the transaction that commits with the job's completion.
//!
//! That transaction stays open for the whole job, since it holds the job's lock on the table. But until it writes, it
//! has no snapshot between its statements and no id, and so keeps vacuum from nothing.

use std::ops::RangeInclusive;

use async_stream::try_stream;
use futures_util::{Stream, TryStreamExt};
use sqlx::{AssertSqlSafe, PgConnection, postgres::PgCopyIn};
use tokio::time::sleep;

use super::{
    Cells, SpecRow, Table,
    search::search_table,
    tables::{ROWS_PER_STEP, SPELLING, quote},
};
use crate::{
    database::{LOCK_TIMEOUT_OR_DEADLOCK, has_state},
    queue::{JobTransaction, prelude::*},
    tabular::COPY_OPTIONS,
};

const PAUSE_FOR_THE_LOCK: Duration = Duration::from_millis(50);

/// Jobs that only read a spec's table can run side by side. One that writes has it to itself.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

pub struct TableWriter {
    pub(super) transaction: JobTransaction,
}

impl TableWriter {
    /// The queue starts a spec's jobs in turn, so this waits only for an attempt that has lost its lease and not yet
    /// stopped.
    pub async fn take(transaction: JobTransaction, id: SpecId, access: Access) -> Result<Self> {
        let mut writer = Self { transaction };
        // A policy that hid rows from the job is then an error, and not a loss.
        writer.execute(format!("{SPELLING}; set local row_security = off")).await?;
        let lock = match access {
            Access::Read => "select pg_try_advisory_xact_lock_shared(hashtextextended($1::text, 0))",
            Access::Write => "select pg_try_advisory_xact_lock(hashtextextended($1::text, 0))",
        };
        // A statement that waited for the lock would hold a snapshot meanwhile.
        while !sqlx::query_scalar(lock).bind(id).fetch_one(writer.transaction.connection()).await? {
            sleep(PAUSE_FOR_THE_LOCK).await;
        }
        Ok(writer)
    }

    pub fn into_transaction(self) -> JobTransaction {
        self.transaction
    }

    pub(super) async fn execute(&mut self, sql: String) -> Result<()> {
        let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(self.transaction.connection()).await;
        done.map(drop).map_err(explained)
    }

    pub async fn count_rows(&mut self, table: Table<'_>) -> Result<i64> {
        let sql = format!("select count(*) from {}", table.qualified_name());
        Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(self.transaction.connection()).await?)
    }

    /// In the order loaded.
    pub fn rows(&mut self, table: Table<'_>) -> impl Stream<Item = Result<Cells>> + use<'_> {
        let sql = format!("{} where _row > $1 order by _row limit {ROWS_PER_STEP}", table.select_sql());
        try_stream! {
            let mut next_page = Some(i64::MIN);
            while let Some(after) = next_page.take() {
                let query = sqlx::query(AssertSqlSafe(sql.as_str())).bind(after).persistent(false);
                let mut page = query.fetch(self.transaction.connection());
                while let Some(row) = page.try_next().await?.map(Cells) {
                    next_page = Some(row.row_number());
                    yield row;
                }
            }
        }
    }

    /// From the first to the last. It is empty if the table is.
    pub async fn row_numbers(&mut self, table: Table<'_>) -> Result<RangeInclusive<i64>> {
        let sql =
            format!("select coalesce(min(_row), 1), coalesce(max(_row), 0) from {}", table.qualified_name());
        let (first, last) =
            sqlx::query_as(AssertSqlSafe(sql)).fetch_one(self.transaction.connection()).await?;
        Ok(first..=last)
    }

    pub async fn stored_bytes(&mut self, table: Table<'_>) -> Result<u64> {
        let query =
            sqlx::query_scalar::<_, i64>("select pg_table_size($1::regclass)").bind(table.qualified_name());
        Ok(query.fetch_one(self.transaction.connection()).await? as u64)
    }

    /// Whether a staged table could take its place.
    pub async fn can_be_replaced(&mut self, table: Table<'_>) -> Result<bool> {
        let query = sqlx::query_scalar("select jobdock.can_be_replaced($1::regclass, $2)");
        let query = query.bind(table.qualified_name()).bind(table.kept().count() as i32);
        Ok(query.fetch_one(self.transaction.connection()).await?)
    }

    /// Whoever writes to the table in SQL now waits, as their change would be lost with the table.
    pub async fn keep_out_writers(&mut self, table: Table<'_>) -> Result<()> {
        self.execute(format!("lock {} in share mode", table.qualified_name())).await
    }

    /// False if someone goes on reading the table. New readers queue behind this, so it does not wait long.
    pub async fn try_to_keep_out_readers(&mut self, table: Table<'_>) -> Result<bool> {
        let lock = format!(
            "savepoint before_lock; set local lock_timeout = '300ms'; lock {}; set local lock_timeout = default",
            table.qualified_name()
        );
        match sqlx::raw_sql(AssertSqlSafe(lock)).execute(self.transaction.connection()).await {
            Err(error) if has_state(&error, &LOCK_TIMEOUT_OR_DEADLOCK) => {
                self.execute("rollback to before_lock".into()).await.and(Ok(false))
            }
            locked => Ok(locked.and(Ok(true))?),
        }
    }

    /// Adds the rows of `from` that come after this row number.
    pub async fn add_rows_of(&mut self, from: Table<'_>, after: i64, to: Table<'_>) -> Result<()> {
        let (columns, from, to) = (to.column_list(), from.qualified_name(), to.qualified_name());
        let sql = format!(
            "insert into {to} ({columns}) select {columns} from {from} where _row > {after} order by _row"
        );
        self.execute(sql).await
    }

    pub async fn replace_table(&mut self, table: Table<'_>, staged: Table<'_>) -> Result<()> {
        let query = sqlx::query("select jobdock.replace_table($1::regclass, $2::regclass)");
        let query = query.bind(table.qualified_name()).bind(staged.qualified_name());
        Ok(query.execute(self.transaction.connection()).await.map(drop)?)
    }

    pub async fn create_table(&mut self, table: Table<'_>) -> Result<()> {
        self.execute(format!(
            "{} select jobdock.watch_rows('{}')",
            table.create_sql(),
            table.qualified_name()
        ))
        .await
    }

    /// Unlike TRUNCATE, this lets readers see the old rows until the commit.
    pub async fn delete_rows(&mut self, table: Table<'_>) -> Result<()> {
        self.execute(format!("delete from {}", table.qualified_name())).await
    }

    pub async fn copy_in(&mut self, table: Table<'_>) -> Result<Copy<'_>> {
        Copy::begin(self.transaction.connection(), table, false, "").await
    }

    pub async fn name_search_table(&mut self, staged: &str, spec: &SpecRow, generation: i32) -> Result<()> {
        let rename =
            format!("alter table jobdock.{} rename to {}", quote(staged), search_table(spec, generation));
        self.execute(rename).await
    }
}

/// A running COPY.
pub struct Copy<'a>(PgCopyIn<&'a mut PgConnection>);

impl<'a> Copy<'a> {
    /// With `numbered`, each row begins with its `_row`.
    pub(super) async fn begin(
        connection: &'a mut PgConnection,
        table: Table<'_>,
        numbered: bool,
        more_options: &str,
    ) -> Result<Self> {
        let columns = format!("{}{}", if numbered { "_row, " } else { "" }, table.column_list());
        let sql =
            format!("copy {} ({columns}) from stdin ({COPY_OPTIONS}{more_options})", table.qualified_name());
        Ok(Self(connection.copy_in_raw(&sql).await?))
    }

    pub async fn send(&mut self, chunk: Vec<u8>) -> Result<()> {
        self.0.send(chunk).await.map(drop).map_err(explained)
    }

    pub async fn finish(self) -> Result<u64> {
        self.0.finish().await.map_err(explained)
    }
}

/// For the errors that a file's rows, or someone's additions in SQL, can cause.
pub(super) fn explained(error: sqlx::Error) -> Error {
    let state = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    let in_the_way = |cause: &str| Error::new(Code::IncompatibleEdit, cause);
    match &*state {
        "54000" | "54011" => Error::new(
            Code::LimitExceeded,
            "A row is too wide for PostgreSQL. Drop or leave out some columns.",
        ),
        "2BP01" | "0A000" | "42804" | "42883" => {
            in_the_way("A view or constraint in the database depends on a column that this changes.")
        }
        "42701" => in_the_way("A column that was added in SQL has the name that this gives to another."),
        state if state.starts_with("23") => {
            in_the_way("The rows would break a constraint that was added in SQL.")
        }
        _ => error.into(),
    }
}
