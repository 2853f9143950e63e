//! The audit log, which triggers write.

mod store;

use self::store::Store;
use crate::{
    model::audit::{AuditEntry, ListAudit},
    queue::{
        access::{Access, Caller},
        prelude::*,
    },
};

pub struct Audit {
    access: Arc<Access>,
    store: Store,
}

impl Audit {
    pub(super) fn new(common: &Common, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self { store: Store { database: common.database.clone() }, access })
    }

    /// An admin of all workspaces also gets the entries that belong to no one of them.
    pub async fn list(&self, caller: &Caller, request: ListAudit) -> Result<Page<AuditEntry>> {
        let reach = self.access.span_or_all(caller, Scope::Admin).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let with_shared = caller.require_global_admin().is_ok();
        Ok(window.page(self.store.audit_log(&reach, with_shared, &request, &window).await?, |entry| {
            entry.entry_id
        }))
    }
}
