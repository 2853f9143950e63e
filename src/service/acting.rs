//! What people do to a job: cancel, retry, release and reject.

use std::time::Duration;

use super::{Caller, Service, Submission};
use crate::model::{
    access::Scope,
    error::{Code, Error, Result},
    id::JobId,
    job::{CancelAnswer, Cancellation, Job, JobStatus, ReleaseStatus},
    job_request::{Decide, RetryJob, Verdict},
};

/// How long a cancel waits for the worker to stop.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

impl Service {
    pub async fn cancel_job(&self, caller: &Caller, id: JobId) -> Result<Cancellation> {
        caller
            .require(Scope::Write)
            .or_else(|refusal| caller.require(Scope::Release).map_err(|_| refusal))?;
        let (_, row) = self.find_job(caller, id, Scope::Read).await?;
        // Cancelling a release job is a decision about the held result.
        let scope = if row.source_id.is_some() { Scope::Release } else { Scope::Write };
        let tenant = caller.tenant_in(row.workspace_id, scope)?;

        let answer = self.store.cancel(tenant, id, caller.subject()).await?;
        let patience = if answer == CancelAnswer::Pending { CANCEL_PATIENCE } else { Duration::ZERO };
        let row = self.await_ending(caller, tenant, id, patience).await?;
        let cancel = match (answer, row.status) {
            (CancelAnswer::Pending, JobStatus::Cancelled) => CancelAnswer::Accepted,
            (CancelAnswer::Pending, status) if status.is_terminal() => CancelAnswer::TooLate,
            (answer, _) => answer,
        };
        Ok(Cancellation { cancel, job: self.job_for(caller, tenant, row).await? })
    }

    pub async fn retry_job(&self, caller: &Caller, id: JobId, request: RetryJob) -> Result<Submission> {
        let (tenant, _) = self.find_job(caller, id, Scope::Write).await?;
        if !caller.scopes_in(tenant.id()).has(Scope::Release) && self.store.uses_held_file(tenant, id).await?
        {
            return Err(Error::new(
                Code::Held,
                "The job reads a file that is held, so retrying it needs the release scope.",
            ));
        }
        let submitted =
            self.store.retry(tenant, id, caller.subject(), request.idempotency_key.as_deref()).await?;
        let stored = self.admitted(tenant, submitted).await?;
        // So that a claim made right after finds it. If this fails, the background loop does it.
        let _ = self.check_waiting_inputs().await;
        self.answer(caller, tenant, stored, None).await
    }

    /// Takes the id of the release job or of its source, and answers the release job.
    pub async fn decide(&self, caller: &Caller, id: JobId, request: Decide) -> Result<Job> {
        let (tenant, row) = self.find_job(caller, id, Scope::Release).await?;
        let (decision, note) = match request.decision {
            Verdict::Release => (ReleaseStatus::Released, request.note.or(request.reason)),
            Verdict::Reject if request.result.is_some() => {
                return Err(Error::invalid("result", "goes only with a release"));
            }
            Verdict::Reject => (ReleaseStatus::Rejected, request.reason.or(request.note)),
        };
        if let Some(result) = &request.result {
            result.check("result", self.limits().payload())?;
        }
        let note = note.as_deref().filter(|note| !note.trim().is_empty());
        self.store.decide(tenant, id, decision, caller.subject(), note, request.result.as_ref()).await?;
        let release = self.reread_job(tenant, row.release_id.unwrap_or(id)).await?;
        self.job_for(caller, tenant, release).await
    }
}
