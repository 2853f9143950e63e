//! Reading and searching a spec's loaded rows.

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{
    Data,
    model::spec::{ReadRows, Rows},
    store::{Cells, Table},
    tabular,
};
use crate::{
    model::{
        access::Scope,
        error::{Code, Error, Result},
        id::SpecId,
        json::Json,
        page::Window,
    },
    service::Caller,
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
        match self.read_rows_once(caller, id, &request).await {
            // A new search generation or new columns came between reading the spec and reading its table.
            Err(error) if error.code == Code::SpecChanged => self.read_rows_once(caller, id, &request).await,
            rows => rows,
        }
    }

    async fn read_rows_once(&self, caller: &Caller, id: SpecId, request: &ReadRows) -> Result<Rows> {
        let (_, spec) = self.find_spec(caller, id, Scope::Read).await?;
        let search = request.q.as_deref();
        if spec.sql.is_none() {
            return Err(Error::new(
                Code::SpecNotReady,
                "The spec has no table yet. Analyze it, and wait for it.",
            ));
        } else if search.is_some() && spec.search_generation.is_none() {
            return Err(Error::new(
                Code::NotIndexed,
                "The spec has no search index. Submit a data_index job for it first.",
            ));
        }
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let (rows, fitting) = self.store.rows(&spec, search, &window).await?;
        let page = window
            .page_cut_at(rows, fitting, Cells::row_number)
            .map(|cells| Json::of(&Row(spec.table(), cells)));
        Ok(Rows {
            items: page.items,
            next_cursor: page.next_cursor,
            generation: search.and(spec.search_generation),
            stale: search.map(|_| spec.search_stale),
        })
    }
}

struct Row<'a>(Table<'a>, Cells);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(table, cells) = self;
        let mut row = serializer.serialize_map(None)?;
        row.serialize_entry("_row", &cells.row_number())?;
        for (column, cell) in table.kept().zip(cells.iter()) {
            row.serialize_entry(&column.name, &cell.map(|stored| tabular::json_value(column.kind, stored)))?;
        }
        row.end()
    }
}
