//! The audit log. The rules are in `sql/functions/audit.sql`.

use super::Store;
use crate::{
    auth::{Reach, Tenant},
    model::{
        audit::{AuditEntry, ListAudit},
        error::Result,
        id::AuditEntryId,
        json::Json,
        page::Window,
    },
};

impl Store {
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
