//! The tables that specs load: their SQL, and reading their rows.

use futures_util::{TryStreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, PgTransaction, Row, postgres::PgRow};
use tokio::time::timeout;

use super::{Search, SpecRow, Store};
use crate::{
    budget::Share,
    database::{ConnectionPermit, has_state},
    queue::prelude::*,
    tabular::model::table::Column,
};

/// What makes `::text` give the one spelling that the readers of stored values know.
pub(super) const SPELLING: &str = "set local timezone = 'UTC'; set local datestyle = 'ISO'";
/// What one statement reads or writes of a table, so that its snapshot is soon gone.
pub const ROWS_PER_STEP: i64 = 20_000;
const PAGE_BYTES: usize = 1 << 20;
/// An undefined table or column, or a changed result type: the table was altered under the reader.
const ALTERED: [&str; 3] = ["42P01", "42703", "0A000"];

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub name: &'a str,
    pub columns: &'a [Column],
}

impl<'a> Table<'a> {
    pub fn qualified_name(&self) -> String {
        format!("\"jobdock\".{}", quote(self.name))
    }

    /// The columns that are not dropped.
    pub fn kept(&self) -> impl Iterator<Item = &'a Column> + use<'a> {
        self.columns.iter().filter(|column| !column.drop)
    }

    pub fn create_sql(&self) -> String {
        let columns: String =
            self.kept().map(|column| format!(",\n  {} {}", quote(&column.name), column.kind.sql())).collect();
        format!(
            "CREATE TABLE {} (\n  \"_row\" bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY{columns}\n);",
            self.qualified_name()
        )
    }

    pub(super) fn column_list(&self) -> String {
        self.kept().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
    }

    /// Selects [`Cells`]. Columns are not qualified: `t.count` would read as `count(t)` once it is renamed.
    pub(super) fn select_sql(&self) -> String {
        let cells: String = self.kept().map(|column| format!(", {}::text", quote(&column.name))).collect();
        format!("select _row{cells} from {}", self.qualified_name())
    }
}

/// A loaded row, with each kept column as text.
pub struct Cells(pub(super) PgRow);

impl Cells {
    pub fn row_number(&self) -> i64 {
        self.0.get(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        (1..self.0.len()).map(|index| self.0.get_unchecked(index))
    }
}

impl Store {
    pub(super) async fn begin_reading(&self) -> Result<((Share, ConnectionPermit), PgTransaction<'static>)> {
        let reader = timeout(Duration::from_secs(10), self.table_readers.take_one(Payer::current())).await;
        let reader = reader.map_err(|_| Error::unavailable())?;
        let begin = format!("begin read only; {SPELLING}; set local lock_timeout = '3s'");
        let (permit, transaction) = self.database.pool().begin(AssertSqlSafe(begin)).await?;
        Ok(((reader, permit), transaction))
    }

    /// A page of rows, or of those that match `search`, and how many of them fit the page's size.
    pub async fn rows(
        &self,
        table: Table<'_>,
        search: Option<&Search>,
        window: &Window<i64>,
    ) -> Result<(Vec<Cells>, usize)> {
        let matches = search.map_or("$3::text is null".into(), |search| search.condition(3, "$1"));
        let sql = format!("{} where _row > $1 and {matches} order by _row limit $2", table.select_sql());
        let (_permit, mut transaction) = self.begin_reading().await?;
        let query = sqlx::query(AssertSqlSafe(sql)).bind(window.after.unwrap_or(0)).bind(window.fetch());
        let query = query.bind(search.map(|search| &search.words));
        read_page(query.persistent(false).fetch(&mut *transaction), |_| None).await
    }

    /// Shows each loaded value of a column to `find`, until it has something to say.
    pub async fn find_value(
        &self,
        spec: &SpecRow,
        column: &Column,
        mut find: impl FnMut(&str) -> Option<String>,
    ) -> Result<Option<String>> {
        let name = quote(&column.name);
        let sql = format!(
            "select _row, {name}::text from {} where _row > $1 order by _row limit {ROWS_PER_STEP}",
            spec.table().qualified_name()
        );
        let mut next_page = Some(i64::MIN);
        while let Some(after) = next_page.take() {
            let (_permit, mut transaction) = self.begin_reading().await?;
            let query = sqlx::query(AssertSqlSafe(sql.as_str())).bind(after).persistent(false);
            let mut values = query.fetch(&mut *transaction);
            while let Some(row) = values.try_next().await.map_err(altered)? {
                next_page = Some(row.get(0));
                if let Some(found) = row.get::<Option<&str>, _>(1).and_then(&mut find) {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }
}

/// Gives the rows, and how many of them fit a page's size. `explain` knows the errors that only this statement can have.
pub(super) async fn read_page(
    mut found: BoxStream<'_, sqlx::Result<PgRow>>,
    explain: impl Fn(&sqlx::Error) -> Option<Error>,
) -> Result<(Vec<Cells>, usize)> {
    let refusal = |error| explain(&error).unwrap_or_else(|| altered(error));
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(row) = found.try_next().await.map_err(refusal)?.map(Cells) {
        let fitting = rows.len();
        let overflows = bytes > PAGE_BYTES;
        let row_bytes = row.iter().flatten().map(str::len).sum::<usize>();
        bytes += row_bytes;
        // In the answer, each cell comes with its column's name.
        budget::charge(3 * row_bytes + 128 * row.0.len())?;
        rows.push(row);
        if overflows {
            return Ok((rows, fitting));
        }
    }
    Ok((rows, usize::MAX))
}

pub(super) fn altered(error: sqlx::Error) -> Error {
    match has_state(&error, &ALTERED) {
        true => Error::new(Code::SpecChanged, "The spec's table has just changed. Try again."),
        false => error.into(),
    }
}
