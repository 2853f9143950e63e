//! Where the rows of a spec's table come from. See `origins.sql`.

use serde::Deserialize;

use super::{SpecRow, Store};
use crate::{
    model::{error::Result, id::FileId},
    tabular::model::table::OnBadRow,
};

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "origin", rename_all = "snake_case")]
pub enum RowOrigin {
    NoRows,
    OneFile(SoleLoad),
    Unknown,
}

/// It brought all the table's rows, and nobody has changed them since.
#[derive(Clone, Copy, Deserialize)]
pub struct SoleLoad {
    pub file_id: FileId,
    pub on_bad_row: OnBadRow,
    pub row_count: u64,
}

impl Store {
    pub async fn origin_of_rows(&self, spec: &SpecRow) -> Result<RowOrigin> {
        let (_turn, mut transaction) = self.begin_reading().await?;
        let query =
            sqlx::query_scalar::<_, sqlx::types::Json<RowOrigin>>("select jobdock.origin_of_rows($1, $2)");
        Ok(query.bind(spec.workspace_id).bind(spec.id).fetch_one(&mut *transaction).await?.0)
    }
}
