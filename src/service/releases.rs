//! Deciding on held jobs.

use super::{Caller, Service};
use crate::model::{
    access::Scope,
    error::{Error, Result},
    id::JobId,
    job::{Job, JobSummary, ReleaseStatus},
    job_request::{Decide, Verdict},
    page::{Page, PageRequest},
};

impl Service {
    pub async fn list_releases(&self, caller: &Caller, request: PageRequest) -> Result<Page<JobSummary>> {
        let tenant = self.tenant(caller, Scope::Release).await?;
        let window = request.window()?;
        let rows = self.store.undecided_jobs(tenant, &window).await?;
        Ok(window.page(rows, |row| row.id).map(|row| self.summary_for(caller, row)))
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
