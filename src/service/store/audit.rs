//! The audit log. The rules are in `sql/functions/audit.sql`.

use sqlx::{FromRow, PgTransaction, postgres::PgRow};

use super::Store;
use crate::{
    auth::{Reach, Tenant},
    database::{ConnectionPermit, Query},
    model::{
        audit::{AuditEntry, ListAudit},
        error::Result,
        id::AuditEntryId,
        json::Json,
        page::Window,
    },
};

impl Store {
    /// What this transaction changes is logged in the name of `actor`.
    pub(super) async fn begin_as(&self, actor: &str) -> Result<(ConnectionPermit, PgTransaction<'static>)> {
        let (permit, mut transaction) = self.database.pool().begin("begin").await?;
        sqlx::query("select set_config('jobdock.actor', $1, true)")
            .bind(actor)
            .execute(&mut *transaction)
            .await?;
        Ok((permit, transaction))
    }

    /// The same for one statement, which answers at most one row.
    pub(super) async fn run_as<Row>(&self, actor: &str, query: Query<'_, Row>) -> Result<Option<Row>>
    where
        Row: for<'row> FromRow<'row, PgRow> + Send + Unpin,
    {
        let (_permit, mut transaction) = self.begin_as(actor).await?;
        let row = query.fetch_all(&mut *transaction).await?.pop();
        transaction.commit().await?;
        Ok(row)
    }

    pub async fn add_to_audit_log(
        &self,
        tenant: Tenant,
        actor: &str,
        action: &str,
        details: Json,
    ) -> Result<()> {
        let query =
            sqlx::query("select jobdock.add_to_audit_log($1, $2, $3, target => null, after => $4::json)");
        query.bind(tenant.id()).bind(actor).bind(action).bind(details).execute(self.database.pool()).await?;
        Ok(())
    }

    /// `with_shared` adds the entries that belong to no one workspace.
    pub async fn audit_log(
        &self,
        reach: &Reach,
        with_shared: bool,
        filter: &ListAudit,
        window: &Window<AuditEntryId>,
    ) -> Result<Vec<AuditEntry>> {
        let query = sqlx::query_as(
            "select id, nullif(workspace_id, jobdock.nil_id()) as workspace_id, at, actor, action, target, before, after
            from jobdock.read_audit_log($1, $2, $3, $4, $5, $6, $7)",
        );
        let query = query.bind(reach.ids()).bind(with_shared).bind(&filter.actor).bind(&filter.action);
        Ok(query
            .bind(&filter.target)
            .bind(window.after)
            .bind(window.fetch())
            .fetch_all(self.database.pool())
            .await?)
    }
}
