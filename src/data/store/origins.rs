//! Where the rows of a spec's table come from. See `origins.sql`.

use serde::Deserialize;
use sqlx::{AssertSqlSafe, types::Json};

use super::{SpecRow, Store, tables::altered};
use crate::{
    model::{error::Result, id::FileId},
    tabular::model::table::OnBadRow,
};

#[derive(Clone, Copy)]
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
        if spec.sql.is_none() {
            return Ok(RowOrigin::NoRows);
        }
        let sql = format!(
            "select (select count(*) from {}), jobdock.sole_load(spec) from jobdock.specs spec
            where workspace_id = $1 and id = $2",
            spec.table().qualified_name()
        );
        let (_turn, mut transaction) = self.begin_reading().await?;
        let query = sqlx::query_as::<_, (i64, Option<Json<SoleLoad>>)>(AssertSqlSafe(sql)).persistent(false);
        let query = query.bind(spec.workspace_id).bind(spec.id);
        Ok(match query.fetch_optional(&mut *transaction).await.map_err(altered)? {
            None | Some((0, _)) => RowOrigin::NoRows,
            // The trigger misses the load if it runs under an older snapshot, which can then only have added rows.
            Some((rows, Some(Json(load)))) if load.row_count == rows as u64 => RowOrigin::OneFile(load),
            Some(_) => RowOrigin::Unknown,
        })
    }

    /// The spec's own file if this one has the same bytes, so that it is read in the same way. Otherwise this one.
    pub async fn own_file_or(&self, spec: &SpecRow, file: FileId) -> Result<FileId> {
        let query = sqlx::query_scalar(
            "select own.id from jobdock.files own, jobdock.files other
            where (own.id, own.workspace_id) = ($2, $1) and (other.id, other.workspace_id) = ($3, $1)
                and own.sha256 = other.sha256",
        );
        let query = query.bind(spec.workspace_id).bind(spec.recipe.file_id).bind(file);
        Ok(query.fetch_optional(self.database.pool()).await?.unwrap_or(file))
    }

    /// Whether the table has the rows of a file with the same bytes.
    pub async fn has_loaded(&self, spec: &SpecRow, file: FileId) -> Result<bool> {
        let query = sqlx::query_scalar(
            "select exists (
                select from jobdock.spec_loads
                where (workspace_id, spec_id) = ($1, $2)
                    and sha256 = (select sha256 from jobdock.files where id = $3 and workspace_id = $1))",
        );
        Ok(query.bind(spec.workspace_id).bind(spec.id).bind(file).fetch_one(self.database.pool()).await?)
    }
}
