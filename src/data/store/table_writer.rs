//! A data job's work on a spec's table, inside the transaction that commits with the job's completion.

use futures_util::{Stream, TryStreamExt};
use sqlx::{AssertSqlSafe, PgConnection, postgres::PgCopyIn};

use super::{
    Cells, SpecRow, Table,
    tables::{SEARCH_CONFIG, SPELLING, quote, search_table},
};
use crate::{
    data::model::table::{Column, Warning},
    database::has_state,
    model::{
        error::{Code, Error, Result},
        id::SpecId,
        json::Json,
    },
    service::JobTransaction,
};

const PROGRAM_LIMITS: [&str; 2] = ["54000", "54011"];

/// Jobs that only read a spec's table can run side by side. One that writes has it to itself.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

pub struct TableWriter {
    transaction: JobTransaction,
}

impl TableWriter {
    /// Waits for the spec's other jobs. Until the job pins its spec, the transaction touches no table but the spec's
    /// own, so that it holds up no upgrade.
    pub async fn take(transaction: JobTransaction, id: SpecId, access: Access) -> Result<Self> {
        let mut writer = Self { transaction };
        writer.execute(SPELLING.into()).await?;
        let lock = match access {
            Access::Read => "select pg_advisory_xact_lock_shared(hashtextextended($1::text, 0))",
            Access::Write => "select pg_advisory_xact_lock(hashtextextended($1::text, 0))",
        };
        sqlx::query(lock).bind(id).execute(writer.transaction.connection()).await?;
        Ok(writer)
    }

    pub fn into_transaction(self) -> JobTransaction {
        self.transaction
    }

    async fn execute(&mut self, sql: String) -> Result<u64> {
        let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(self.transaction.connection()).await;
        Ok(done.map_err(too_wide)?.rows_affected())
    }

    pub async fn count_rows(&mut self, table: Table<'_>) -> Result<i64> {
        let sql = format!("select count(*) from {}", table.qualified_name());
        Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(self.transaction.connection()).await?)
    }

    /// In the order loaded.
    pub fn rows(&mut self, table: Table<'_>) -> impl Stream<Item = Result<Cells>> + use<'_> {
        let sql = format!("{} order by _row", table.select_sql());
        sqlx::query(AssertSqlSafe(sql))
            .persistent(false)
            .fetch(self.transaction.connection())
            .map_ok(Cells)
            .map_err(Error::from)
    }

    pub async fn create_table(&mut self, table: Table<'_>) -> Result<()> {
        self.execute(table.create_sql()).await.map(drop)
    }

    /// Unlike TRUNCATE, this lets readers see the old rows until the commit.
    pub async fn delete_rows(&mut self, table: Table<'_>) -> Result<()> {
        self.execute(format!("delete from {}", table.qualified_name())).await.map(drop)
    }

    /// Gives the table new columns, keeping its name, grants and row numbers. With `emptied`, its rows go, and
    /// the caller copies them back; without, a type may change only if it has none.
    pub async fn reshape(&mut self, old: Table<'_>, new: Table<'_>, emptied: bool) -> Result<()> {
        let name = old.qualified_name();
        let mut steps = Vec::from_iter(emptied.then(|| format!("truncate {name}")));
        let mut alter = |change: String| steps.push(format!("alter table {name} {change}"));
        let mut renamed = Vec::new();
        for (index, column) in old.kept().enumerate() {
            let present = quote(&column.name);
            let Some(next) = new.kept().find(|next| next.same_source(column)) else {
                alter(format!("drop column {present}"));
                continue;
            };
            if next.kind != column.kind {
                alter(format!("alter column {present} type {} using null", next.kind.sql()));
            }
            if next.name != column.name {
                // By way of a third name, so that two columns can swap theirs.
                let passing = quote(&format!("_renaming {index}"));
                alter(format!("rename column {present} to {passing}"));
                renamed.push(format!("rename column {passing} to {}", quote(&next.name)));
            }
        }
        renamed.into_iter().for_each(&mut alter);
        for column in new.kept().filter(|column| !old.kept().any(|present| present.same_source(column))) {
            alter(format!("add column {} {}", quote(&column.name), column.kind.sql()));
        }
        self.execute(steps.join(";\n")).await.map(drop)
    }

    /// With `numbered`, each row begins with its `_row`.
    pub async fn copy_in(&mut self, table: Table<'_>, numbered: bool, options: &str) -> Result<Copy<'_>> {
        let columns = format!("{}{}", if numbered { "_row, " } else { "" }, table.column_list());
        let sql = format!("copy {} ({columns}) from stdin {options}", table.qualified_name());
        Ok(Copy(self.transaction.connection().copy_in_raw(&sql).await?))
    }

    pub async fn create_search_table(&mut self, spec: &SpecRow, generation: i32) -> Result<(i64, i64)> {
        self.execute(format!(
            "create table {} (_row bigint not null, words tsvector not null)",
            search_table(spec, generation)
        ))
        .await?;
        let sql = format!(
            "select coalesce(min(_row), 1), coalesce(max(_row), 0) from {}",
            spec.table().qualified_name()
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_one(self.transaction.connection()).await?)
    }

    pub async fn fill_search_table(
        &mut self,
        spec: &SpecRow,
        generation: i32,
        columns: &[&Column],
        rows: std::ops::Range<i64>,
    ) -> Result<u64> {
        let cells: Vec<_> = columns.iter().map(|column| format!("{}::text", quote(&column.name))).collect();
        self.execute(format!(
            "insert into {} select _row, to_tsvector({SEARCH_CONFIG}, array_to_string(array[{}], ' '))
            from {} where _row >= {} and _row < {}",
            search_table(spec, generation),
            cells.join(", "),
            spec.table().qualified_name(),
            rows.start,
            rows.end,
        ))
        .await
    }

    pub async fn index_search_table(&mut self, spec: &SpecRow, generation: i32) -> Result<()> {
        let table = search_table(spec, generation);
        self.execute(format!("alter table {table} add primary key (_row); create index on {table} using gin (words); analyze {table}")).await.map(drop)
    }

    /// Locks the job and then the spec, as the lock order has it. False if the spec has been edited or deleted.
    pub async fn pin_spec(&mut self, spec: &SpecRow) -> Result<bool> {
        self.transaction.lock_job().await?;
        let query =
            sqlx::query("select from jobdock.specs where id = $1 and revision = $2 for no key update");
        Ok(query
            .bind(spec.id)
            .bind(spec.revision)
            .fetch_optional(self.transaction.connection())
            .await?
            .is_some())
    }

    pub async fn save_analysis(
        &mut self,
        spec: SpecId,
        table: Table<'_>,
        warnings: &[Warning],
        transformed: bool,
    ) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.specs set columns = $2::json, warnings = $3::json, transformed = $4, sql = $5 where id = $1",
        );
        let query =
            query.bind(spec).bind(Json::of(&table.columns)).bind(Json::of(&warnings)).bind(transformed);
        Ok(query.bind(table.create_sql()).execute(self.transaction.connection()).await.map(drop)?)
    }

    pub async fn mark_search_stale(&mut self, spec: SpecId) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.specs set search_stale = true where id = $1 and search_generation is not null",
        );
        Ok(query.bind(spec).execute(self.transaction.connection()).await.map(drop)?)
    }

    /// Makes this generation the one that serves, or none, and evicts the one before.
    pub async fn publish_search(&mut self, spec: &SpecRow, generation: Option<i32>) -> Result<()> {
        let query = sqlx::query(
            "with evicted as (insert into jobdock.orphan_tables select jobdock.search_table($1, $3) where $3 is not null)
            update jobdock.specs set search_generation = $2, last_generation = greatest(last_generation, $2),
                search_stale = false, version = version + 1 where id = $1",
        );
        Ok(query
            .bind(spec.id)
            .bind(generation)
            .bind(spec.search_generation)
            .execute(self.transaction.connection())
            .await
            .map(drop)?)
    }
}

/// A running COPY.
pub struct Copy<'a>(PgCopyIn<&'a mut PgConnection>);

impl Copy<'_> {
    pub async fn send(&mut self, chunk: Vec<u8>) -> Result<()> {
        self.0.send(chunk).await.map(drop).map_err(too_wide)
    }

    pub async fn finish(self) -> Result<u64> {
        self.0.finish().await.map_err(too_wide)
    }
}

fn too_wide(error: sqlx::Error) -> Error {
    match has_state(&error, &PROGRAM_LIMITS) {
        true => Error::new(
            Code::LimitExceeded,
            "A row is too wide for PostgreSQL. Drop or leave out some columns.",
        ),
        false if has_state(&error, &["2BP01", "0A000"]) => Error::new(
            Code::IncompatibleEdit,
            "A view or constraint in the database depends on a column that this changes.",
        ),
        false => error.into(),
    }
}
