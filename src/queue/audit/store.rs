//! The audit log.

use crate::{
    model::{
        audit::{AuditEntry, ListAudit},
        id::AuditEntryId,
    },
    queue::prelude::*,
};

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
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
        let query = query.bind(&filter.target).bind(window.after).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }
}
