//! Specs.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{Signal, Store, Table};
use crate::{
    auth::{Reach, Tenant},
    model::{
        error::Result,
        id::{FileId, JobId, SpecId, WorkspaceId},
        json::Json,
        page::Window,
        spec::SpecStatus,
        table::{Column, ColumnEdit, FileOptions, Warning},
    },
};

/// The part of a spec that its author writes.
#[derive(Clone, sqlx::FromRow)]
pub struct Recipe {
    pub name: String,
    pub file_id: FileId,
    #[sqlx(json)]
    pub options: FileOptions,
    #[sqlx(json)]
    pub edits: Vec<ColumnEdit>,
    pub auto_load: bool,
}

#[derive(Clone, sqlx::FromRow)]
pub struct SpecRow {
    pub id: SpecId,
    pub workspace_id: WorkspaceId,
    #[sqlx(flatten)]
    pub recipe: Recipe,
    pub version: i64,
    pub revision: i32,
    pub status: SpecStatus,
    #[sqlx(json)]
    pub columns: Vec<Column>,
    #[sqlx(json)]
    pub warnings: Vec<Warning>,
    pub transformed: bool,
    pub table_name: String,
    /// Null until an analysis has made the table.
    pub sql: Option<String>,
    pub last_job_id: Option<JobId>,
    pub analysis_job_id: Option<JobId>,
    pub progress: i32,
    pub stage: Option<String>,
    pub status_message: Option<String>,
    pub error: Option<String>,
    pub error_details: Option<serde_json::Value>,
    pub analysis_started_at: Option<DateTime<Utc>>,
    pub analysis_ended_at: Option<DateTime<Utc>>,
    pub search_generation: Option<i32>,
    pub last_generation: i32,
    pub search_stale: bool,
    pub created_by: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    /// The database's clock.
    pub read_at: DateTime<Utc>,
}

impl SpecRow {
    /// The table as the last analysis left it.
    pub fn table(&self) -> Table<'_> {
        Table { name: &self.table_name, columns: &self.columns }
    }
}

macro_rules! select_spec {
    ($rest:literal) => {
        concat!(
            "select id, workspace_id, name, file_id, options, edits, auto_load, version, revision, status, columns, warnings,
                transformed, table_name, sql, last_job_id, analysis_job_id, progress, stage, status_message, error,
                error_details, analysis_started_at, analysis_ended_at, search_generation, last_generation, search_stale, created_by,
                created_at, updated_at, read_at ",
            $rest
        )
    };
}
pub(super) use select_spec;

impl Store {
    pub async fn spec(&self, reach: &Reach, id: SpecId) -> Result<Option<SpecRow>> {
        let query = sqlx::query_as(select_spec!(
            "from jobdock.spec_rows where id = $1 and jobdock.may_reach($2, workspace_id)"
        ));
        Ok(query.bind(id).bind(reach.ids()).fetch_optional(&self.pool).await?)
    }

    pub async fn specs(&self, tenant: Tenant, window: &Window<SpecId>) -> Result<Vec<SpecRow>> {
        let query = sqlx::query_as(select_spec!(
            "from jobdock.spec_rows where workspace_id = $1 and id < $2 order by id desc limit $3"
        ));
        let before = window.after.unwrap_or(SpecId(Uuid::max()));
        Ok(query.bind(tenant.id()).bind(before).bind(window.fetch()).fetch_all(&self.pool).await?)
    }

    pub async fn create_spec(&self, tenant: Tenant, recipe: &Recipe, created_by: &str) -> Result<SpecId> {
        // The id in the table's name means that no name is ever used twice.
        let query = sqlx::query_as::<_, (SpecId, _)>(
            "insert into jobdock.specs (id, workspace_id, name, file_id, options, edits, auto_load, created_by, table_name)
            select id, $1, $2, $3, $4::json, $5::json, $6, $7, concat_ws('_', 'data',
                nullif(btrim(left(regexp_replace(lower($2 collate \"C\"), '[^a-z0-9]+', '_', 'g'), 20), '_'), ''),
                replace(id::text, '-', ''))
            from jobdock.new_id() id
            returning id, array[jobdock.spec_changed(workspace_id, id)]",
        );
        let query =
            query.bind(tenant.id()).bind(&recipe.name).bind(recipe.file_id).bind(Json::of(&recipe.options));
        let query = query.bind(Json::of(&recipe.edits)).bind(recipe.auto_load).bind(created_by);
        Ok(self.transition_one(query).await?.0)
    }

    /// Returns the spec to draft. False if it has been edited since `revision`.
    pub async fn edit_spec(
        &self,
        tenant: Tenant,
        id: SpecId,
        revision: i32,
        recipe: &Recipe,
    ) -> Result<bool> {
        let query = sqlx::query_as::<_, (_,)>(
            "update jobdock.specs set name = $4, file_id = $5, options = $6::json, edits = $7::json, auto_load = $8,
                status = 'draft', revision = revision + 1, version = version + 1, updated_at = now(), error = null,
                error_details = null, analysis_job_id = null, analysis_started_at = null, analysis_ended_at = null
            where id = $1 and workspace_id = $2 and revision = $3
            returning array[jobdock.spec_changed(workspace_id, id)]",
        );
        let query = query.bind(id).bind(tenant.id()).bind(revision).bind(&recipe.name).bind(recipe.file_id);
        let query =
            query.bind(Json::of(&recipe.options)).bind(Json::of(&recipe.edits)).bind(recipe.auto_load);
        Ok(!self.transition(query).await?.is_empty())
    }

    pub async fn start_analysis(&self, tenant: Tenant, id: SpecId, actor: &str) -> Result<()> {
        self.apply(
            sqlx::query_as("select jobdock.start_analysis($1, $2, $3)")
                .bind(tenant.id())
                .bind(id)
                .bind(actor),
        )
        .await
    }

    pub async fn delete_spec(&self, tenant: Tenant, id: SpecId) -> Result<()> {
        let query = sqlx::query_as(
            "select jobdock.delete_specs(array(select id from jobdock.specs where id = $1 and workspace_id = $2))",
        );
        self.apply(query.bind(id).bind(tenant.id())).await?;
        self.announcer.signal(Signal::Cleanup);
        self.drop_orphan_tables().await
    }
}
