//! Cancelling a job or a batch.

use std::time::Duration;

use super::{Caller, Service};
use crate::model::{
    access::Scope,
    error::Result,
    id::JobId,
    job::{CancelAnswer, Cancellation, JobStatus},
    job_state::JobKind,
};

/// How long a cancel waits for the worker to stop.
const WAIT_FOR_WORKER: Duration = Duration::from_secs(2);

impl Service {
    pub async fn cancel_job(&self, caller: &Caller, id: JobId) -> Result<Cancellation> {
        caller.require_any(&[Scope::Write, Scope::Release])?;
        let (_, row) = self.find_job(caller, id, Scope::Read).await?;
        // Cancelling a release job is a decision about the held result.
        let scope = if row.kind == JobKind::Release { Scope::Release } else { Scope::Write };
        let tenant = caller.tenant_in(row.workspace_id, scope)?;
        drop(row);

        let answer = self.store.cancel(tenant, id, caller.subject()).await?;
        let wait = if answer == CancelAnswer::Pending { WAIT_FOR_WORKER } else { Duration::ZERO };
        let row = self.await_ending(caller, tenant, id, wait).await?;
        let cancel = match (answer, row.status) {
            (CancelAnswer::Pending, JobStatus::Cancelled) => CancelAnswer::Accepted,
            (CancelAnswer::Pending, status) if status.is_terminal() => CancelAnswer::TooLate,
            (answer, _) => answer,
        };
        Ok(Cancellation { cancel, job: self.job_for(caller, tenant, row).await? })
    }
}
