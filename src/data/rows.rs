//! Reading, searching and querying a spec's loaded rows.

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{
    Data,
    documents::{missing_load, open_warnings},
    model::{
        plan::{Output, ROW_NUMBER},
        query::QueryRows,
        spec::{Answers, ReadRows, Rows},
    },
    planner,
    store::{Cells, Search, SpecRow, Table},
};
use crate::{
    queue::{Caller, prelude::*},
    tabular,
};

impl Data {
    pub async fn search_rows(&self, caller: &Caller, id: SpecId, request: ReadRows) -> Result<Rows> {
        match request.q {
            Some(_) => self.read_rows(caller, id, request).await,
            None => {
                self.find_spec(caller, id, Scope::Read).await.and(Err(Error::invalid("q", "is required")))
            }
        }
    }

    pub async fn read_rows(&self, caller: &Caller, id: SpecId, request: ReadRows) -> Result<Rows> {
        again_if_spec_changed(|| self.read_rows_once(caller, id, &request)).await
    }

    async fn read_rows_once(&self, caller: &Caller, id: SpecId, request: &ReadRows) -> Result<Rows> {
        let spec = self.spec_with_table(caller, id).await?;
        let search = request.q.as_deref().map(|words| Search::new(&spec, words)).transpose()?;
        let search = search.as_ref();
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let (rows, fitting) = self.store.rows(spec.table(), search, &window).await?;
        let page = window
            .page_cut_at(rows, fitting, Cells::row_number)
            .map(|cells| Json::of(&Row(spec.table(), cells)));
        Ok(Rows {
            items: page.items,
            next_cursor: page.next_cursor,
            generation: search.and(spec.search_generation),
            stale: search.map(|_| spec.search_stale),
            search_columns: search.and(spec.search_columns()),
        })
    }

    pub async fn query_rows(&self, caller: &Caller, id: SpecId, request: QueryRows) -> Result<Answers> {
        again_if_spec_changed(|| self.query_rows_once(caller, id, request.clone())).await
    }

    async fn query_rows_once(&self, caller: &Caller, id: SpecId, request: QueryRows) -> Result<Answers> {
        let spec = self.spec_with_table(caller, id).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let plan = planner::plan(spec.table(), request)?;
        let search = plan.search.as_deref().map(|words| Search::new(&spec, words)).transpose()?;
        let warning = self.missing_load(caller, &spec).await?;
        let mut warnings = open_warnings(&spec);
        // That one is about a load still to come, which will say for itself what it has left out.
        warnings.retain(|warning| warning.code != tabular::BAD_ROWS);
        warnings.retain(|warning| warning.column.as_ref().is_none_or(|name| plan.uses(name)));
        let time_limit = Duration::from_secs(self.service.common.settings.limits.max_query_seconds.into());
        let (items, fitting) =
            self.store.query(spec.table(), &plan, search.as_ref(), &window, time_limit).await?;
        let page = window.page_cut_at(items, fitting, Cells::row_number);
        let page = page.map(|cells| Json::of(&Item(&plan.outputs, cells)));
        Ok(Answers { items: page.items, next_cursor: page.next_cursor, warning, warnings })
    }

    async fn missing_load(&self, caller: &Caller, spec: &SpecRow) -> Result<Option<String>> {
        let failed =
            spec.failed_load_id.zip(spec.failed_load_status).map(|(id, status)| missing_load(id, status));
        let Some(id) = spec.last_job_id else { return Ok(failed) };
        match self.service.jobs.get(caller, id, None).await {
            Ok(load) if !load.terminal => Ok(Some(missing_load(id, load.status))),
            Err(error) if error.code != Code::NotFound => Err(error),
            _ => Ok(failed),
        }
    }

    async fn spec_with_table(&self, caller: &Caller, id: SpecId) -> Result<SpecRow> {
        let (_, spec) = self.find_spec(caller, id, Scope::Read).await?;
        let no_table =
            || Error::new(Code::SpecNotReady, "The spec has no table yet. Analyze it, and wait for it.");
        spec.sql.is_some().then_some(spec).ok_or_else(no_table)
    }
}

/// A new search generation or new columns can come between reading a spec and reading its table.
async fn again_if_spec_changed<T, Reading>(read: impl Fn() -> Reading) -> Result<T>
where
    Reading: Future<Output = Result<T>>,
{
    match read().await {
        Err(error) if error.code == Code::SpecChanged => read().await,
        answer => answer,
    }
}

struct Row<'a>(Table<'a>, Cells);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table, cells) = self;
        let mut row = serializer.serialize_map(None)?;
        row.serialize_entry(ROW_NUMBER, &cells.row_number())?;
        for (column, cell) in table.kept().zip(cells.iter()) {
            row.serialize_entry(&column.name, &cell.map(|stored| tabular::json_value(column.kind, stored)))?;
        }
        row.end()
    }
}

struct Item<'a>(&'a [Output], Cells);

impl Serialize for Item<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(outputs, cells) = self;
        serializer.collect_map(outputs.iter().zip(cells.iter()).map(|(Output { key, term }, cell)| {
            (key, cell.map(|stored| tabular::json_value(term.kind(), stored)))
        }))
    }
}
