//! Giving a spec's table new columns. It keeps its name, its grants, and whatever else someone has added in SQL.

use super::{Copy, SpecRow, Table, TableWriter, tables::quote};
use crate::queue::prelude::*;

impl TableWriter {
    /// A type may change only if the table has no rows.
    pub async fn alter_columns(&mut self, old: Table<'_>, new: Table<'_>) -> Result<()> {
        let (mut changes, mut renames) = (Vec::new(), Vec::new());
        for (index, column) in old.kept().enumerate() {
            let present = quote(&column.name);
            let Some(next) = new.kept().find(|next| next.same_source(column)) else {
                changes.push(format!("drop column {present}"));
                continue;
            };
            if next.kind != column.kind {
                changes.push(format!("alter column {present} type {} using null", next.kind.sql()));
            }
            if next.name != column.name {
                // By way of a third name, so that two columns can swap theirs.
                let passing = quote(&format!("_renaming {index}"));
                changes.push(format!("rename column {present} to {passing}"));
                renames.push(format!("rename column {passing} to {}", quote(&next.name)));
            }
        }
        let added = new.kept().filter(|column| !old.kept().any(|present| present.same_source(column)));
        let additions =
            added.map(|column| format!("add column {} {}", quote(&column.name), column.kind.sql()));
        self.alter(old, changes.into_iter().chain(renames).chain(additions).collect()).await
    }

    async fn alter(&mut self, table: Table<'_>, changes: Vec<String>) -> Result<()> {
        let name = table.qualified_name();
        self.execute(changes.iter().map(|change| format!("alter table {name} {change};")).collect()).await
    }

    /// Empties the table, gives it the new columns, and begins the COPY that fills it again. With `numbered`, each row
    /// begins with its `_row`, and otherwise they count from 1 again.
    ///
    /// A transaction with an older snapshot no longer finds the old rows. The new ones are frozen, so it sees those.
    pub async fn refill(&mut self, old: Table<'_>, new: Table<'_>, numbered: bool) -> Result<Copy<'_>> {
        let numbers = if numbered { "continue" } else { "restart" };
        self.execute(format!("truncate {} {numbers} identity", old.qualified_name())).await?;
        self.alter_columns(old, new).await?;
        Copy::begin(self.transaction.connection(), new, numbered, ", freeze").await
    }

    /// The names of the columns that someone has added in SQL.
    pub async fn own_columns(&mut self, spec: &SpecRow) -> Result<Vec<String>> {
        let sql =
            "select jobdock.own_columns(spec) from jobdock.specs spec where workspace_id = $1 and id = $2";
        let query = sqlx::query_scalar(sql).bind(spec.workspace_id).bind(spec.id);
        Ok(query.fetch_optional(self.transaction.connection()).await?.unwrap_or_default())
    }

    /// Rows that are only written again are no news to a trigger, which might change or repeat them. Gives the clauses
    /// that enable each as it was.
    pub async fn disable_triggers(&mut self, table: Table<'_>) -> Result<Vec<String>> {
        let query = sqlx::query_as::<_, (String, String)>(
            "select format('disable trigger %I', tgname),
                format('enable %s trigger %I', case tgenabled when 'A' then 'always' end, tgname)
            from pg_trigger
            where tgrelid = $1::regclass and not tgisinternal and tgenabled in ('O', 'A')
                and tgname <> 'note_changed_rows'",
        );
        let triggers = query.bind(table.qualified_name()).fetch_all(self.transaction.connection()).await?;
        let (disabling, enabling) = triggers.into_iter().unzip();
        self.alter(table, disabling).await?;
        Ok(enabling)
    }

    pub async fn enable_triggers(&mut self, table: Table<'_>, enabling: Vec<String>) -> Result<()> {
        // A table cannot be altered while deferred checks are waiting.
        self.execute("set constraints all immediate".into()).await?;
        self.alter(table, enabling).await
    }
}
