//! Running an ended job again, as a new one.

use super::Lifecycle;
use crate::{
    model::job_request::RetryJob,
    queue::{access::Caller, prelude::*, submit::Submission},
};

impl Lifecycle {
    pub async fn retry(&self, caller: &Caller, id: JobId, request: RetryJob) -> Result<Submission> {
        let (tenant, _) = self.jobs.find(caller, id, Scope::Write).await?;
        if !caller.scopes_in(tenant.id()).has(Scope::Release) && self.store.uses_held_file(tenant, id).await?
        {
            return Err(Error::new(
                Code::Held,
                "The job reads a file that is held, so retrying it needs the release scope.",
            ));
        }
        let submitted = self.store.retry(tenant, id, caller.subject(), &request).await?;
        let stored = self.submit.admitted(tenant, submitted, &[]).await?;
        // So that a claim made right after finds it. If this fails, the background loop does it.
        let _ = self.submit.check_waiting_inputs().await;
        self.submit.submission(caller, tenant, stored, None).await
    }
}
