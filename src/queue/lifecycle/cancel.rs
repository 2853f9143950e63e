//! Cancelling a job or a batch.

use super::Lifecycle;
use crate::{
    model::job::{CancelAnswer, Cancellation},
    queue::{access::Caller, prelude::*},
};

/// How long a cancel waits for the worker to stop.
const WAIT_FOR_WORKER: Duration = Duration::from_secs(2);

impl Lifecycle {
    pub async fn cancel(&self, caller: &Caller, id: JobId) -> Result<Cancellation> {
        caller.require_any(&[Scope::Write, Scope::Release])?;
        let (_, row) = self.jobs.find(caller, id, Scope::Read).await?;
        // Cancelling a release job is a decision about the held result.
        let scope = if row.kind == JobKind::Release { Scope::Release } else { Scope::Write };
        let tenant = caller.tenant_in(row.workspace_id, scope)?;
        drop(row);

        let answer = self.store.cancel(tenant, id, caller.subject()).await?;
        let wait = if answer == CancelAnswer::Pending { WAIT_FOR_WORKER } else { Duration::ZERO };
        let row = self.jobs.await_ending(caller, tenant, id, wait).await?;
        let cancel = match (answer, row.status) {
            (CancelAnswer::Pending, JobStatus::Cancelled) => CancelAnswer::Accepted,
            (CancelAnswer::Pending, status) if status.is_terminal() => CancelAnswer::TooLate,
            (answer, _) => answer,
        };
        Ok(Cancellation { cancel, job: self.jobs.document_for(caller, tenant, row).await? })
    }
}
