//! The audit log, which triggers write.

use crate::{
    model::audit::{AuditEntry, ListAudit},
    queue::{
        access::{Access, Caller},
        prelude::*,
    },
};

pub struct Audit {
    access: Arc<Access>,
    database: Arc<Database>,
}

impl Audit {
    pub(super) fn new(common: &Common, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self { database: common.database.clone(), access })
    }

    /// An admin of all workspaces also gets the entries that belong to no one of them.
    pub async fn list(&self, caller: &Caller, request: ListAudit) -> Result<Page<AuditEntry>> {
        let reach = self.access.span_or_all(caller, Scope::Admin).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let with_shared = caller.require_global_admin().is_ok();
        let query = sqlx::query_as::<_, AuditEntry>(
            "select id, nullif(workspace_id, jobdock.nil_id()) as workspace_id, at, actor, action, target, before, after
             from jobdock.read_audit_log($1, $2, $3, $4, $5, $6, $7)",
        );
        let query = query.bind(reach.ids()).bind(with_shared).bind(&request.actor).bind(&request.action);
        let query = query.bind(&request.target).bind(window.after).bind(window.fetch());
        Ok(window.page(query.fetch_all(self.database.pool()).await?, |entry| entry.entry_id))
    }
}
