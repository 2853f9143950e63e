//! Acting on all the jobs that match a filter.

mod store;

use std::collections::BTreeMap;

use serde_json::json;

use self::store::{BulkOrder, Store};
use crate::{
    model::bulk::{ActInBulk, BulkOutcome, MOST_IN_ONE_CALL, MOST_LISTED},
    queue::{
        access::{Access, Caller},
        jobs::Jobs,
        prelude::*,
    },
};

pub struct Bulk {
    access: Arc<Access>,
    jobs: Arc<Jobs>,
    store: Store,
}

impl Bulk {
    pub(super) fn new(common: &Common, access: Arc<Access>, jobs: Arc<Jobs>) -> Arc<Self> {
        Arc::new(Self { store: Store { database: common.database.clone() }, access, jobs })
    }

    /// Repeating a call that was cut off does no harm, as it skips what is done.
    pub async fn act(&self, caller: &Caller, request: ActInBulk) -> Result<BulkOutcome> {
        let scope = request.action.scope();
        caller.require(scope)?;
        request.check()?;
        let ActInBulk { action, filter, job_ids, note, dry_run, list_ids, cursor } = request;
        let filter = filter.unwrap_or_default();
        let caller = &caller.clone().within(filter.workspace_id.clone())?;
        let reach = match job_ids {
            Some(_) => self.access.span_or_all(caller, scope).await?,
            None => self.access.span(caller, scope).await?,
        };
        let conditions = &filter.conditions(caller.types()).among(job_ids.as_deref());
        let cursor = Window::new(None, cursor.as_deref())?.after;
        if list_ids == Some(true) {
            let part = self.store.next_in_bulk(&reach, conditions, cursor, MOST_LISTED).await?;
            let outcome = part.outcome();
            return Ok(BulkOutcome { job_ids: Some(part.job_ids), ..outcome });
        } else if dry_run == Some(true) {
            let matched = self.jobs.counts(&reach, conditions, &[]).await?.iter().map(|all| all.count).sum();
            return Ok(BulkOutcome { matched, ..BulkOutcome::default() });
        }

        let part = self.store.next_in_bulk(&reach, conditions, cursor, MOST_IN_ONE_CALL).await?;
        let mut by_workspace: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (workspace, job) in part.workspace_ids.iter().zip(&part.job_ids) {
            by_workspace.entry(*workspace).or_default().push(*job);
        }
        let (actor, note) = (caller.subject(), note.as_deref().filter(|note| !note.trim().is_empty()));
        let mut changed = 0;
        for (workspace, jobs) in by_workspace {
            let tenant = caller.tenant_in(workspace, scope)?;
            // Written first, so that no job is changed without an entry.
            let named = job_ids.is_some().then_some(&jobs);
            let details =
                json!({"filter": filter.given(), "jobIds": named, "matched": jobs.len(), "note": note});
            self.store.add_to_audit_log(tenant, actor, &format!("bulk.{action}"), details).await?;
            let may_release = caller.scopes_in(workspace).has(Scope::Release);
            let order = BulkOrder { action, conditions, actor, note, may_release };
            changed += self.store.act_in_bulk(tenant, &jobs, &order).await?;
        }
        let done = match &job_ids {
            Some(ids) => Some(self.store.count_done(&reach, caller, action, ids).await?),
            None => None,
        };
        let outcome = part.outcome();
        Ok(BulkOutcome { changed, skipped: outcome.matched - changed, done, ..outcome })
    }
}
