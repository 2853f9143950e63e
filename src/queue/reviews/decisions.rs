//! Deciding on held results, and on jobs that wait for approval.

use super::{
    Reviews,
    store::{Decider, Ruling},
};
use crate::{
    model::decision::{Decide, ListReleases, Verdict},
    queue::{access::Caller, jobs::JobRow, prelude::*, submit::Submission},
};

impl Reviews {
    pub async fn list_releases(&self, caller: &Caller, request: ListReleases) -> Result<Page<JobSummary>> {
        let reach = self.access.span(caller, Scope::Release).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let rows = self
            .store
            .undecided_jobs(&reach, caller.types(), request.gate.unwrap_or_default(), &window)
            .await?;
        self.jobs.summary_page(caller, window.page(rows, |row| row.id)).await
    }

    /// Takes the id of the release job or of its source. It answers the release job, or the job that a request for
    /// changes has made.
    pub async fn decide(&self, caller: &Caller, id: JobId, request: Decide) -> Result<Submission> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Release).await?;
        let decider = Decider { name: caller.subject(), via: None };
        let (answer, created) = self.decide_as(decider, tenant, &row, &request).await?;
        let job = self.jobs.document_for(caller, tenant, self.jobs.reread(tenant, answer).await?).await?;
        Ok(Submission { job, created })
    }

    /// Gives the job to answer, and whether it is new.
    pub(super) async fn decide_as(
        &self,
        decider: Decider<'_>,
        tenant: Tenant,
        row: &JobRow,
        request: &Decide,
    ) -> Result<(JobId, bool)> {
        self.check_edits(tenant, row, request).await?;
        let ruling = Ruling { tenant, job: row.id, decider, note: request.remark() };
        match request.decision {
            Verdict::Release => {
                self.store.release(ruling, request.result.as_ref(), request.input.as_ref()).await?
            }
            Verdict::Reject => self.store.reject(ruling).await?,
            Verdict::RequestChanges => {
                ruling.note.ok_or_else(|| Error::invalid("note", "must say what to change"))?;
                return self.store.ask_for_changes(ruling).await;
            }
        }
        Ok((row.release_id.unwrap_or(row.id), false))
    }

    async fn check_edits(&self, tenant: Tenant, row: &JobRow, request: &Decide) -> Result<()> {
        for (field, edit) in [("result", &request.result), ("input", &request.input)] {
            let Some(edit) = edit else { continue };
            if request.decision != Verdict::Release {
                return Err(Error::invalid(field, "goes only with a release"));
            }
            edit.check(field, self.common.limits().payload())?;
        }
        match &request.input {
            Some(input) if row.requires_approval => self.check_edited_input(tenant, row, input).await,
            _ => Ok(()),
        }
    }

    async fn check_edited_input(&self, tenant: Tenant, row: &JobRow, input: &Json) -> Result<()> {
        let source = self.jobs.reread(tenant, row.source_id.unwrap_or(row.id)).await?;
        let known = self.job_types.known_type(&AllowedTypes::ALL, &source.job_type, "type").await?;
        if known.job_type.built_in {
            return Err(Error::invalid(
                "input",
                "of a built-in job cannot be edited. Reject it, and submit another",
            ));
        }
        known.check_input(input)
    }
}
