//! Deciding on held results, and on jobs that wait for approval.

use super::{
    Reviews,
    store::{Decider, Ruling},
};
use crate::{
    model::{
        decision::{Decide, ListReleases, Verdict},
        job_fields::Picked,
    },
    queue::{access::Caller, jobs::JobRow, prelude::*, submit::Submission},
};

impl Reviews {
    pub async fn list_releases(
        &self,
        caller: &Caller,
        request: ListReleases,
    ) -> Result<Page<Picked<JobSummary>>> {
        let reach = self.access.span(caller, Scope::Release).await?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let rows = self
            .store
            .undecided_jobs(&reach, caller.types(), request.gate.unwrap_or_default(), &window)
            .await?;
        self.jobs.summary_page(caller, window.page(rows, |row| row.id), request.fields.as_ref()).await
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
            Verdict::Release => self.store.release(ruling, request).await?,
            Verdict::Reject => self.store.reject(ruling).await?,
            Verdict::RequestChanges => {
                ruling.note.ok_or_else(|| Error::invalid("note", "must say what to change"))?;
                return self.store.ask_for_changes(ruling).await;
            }
        }
        Ok((row.release_id.unwrap_or(row.id), false))
    }

    async fn check_edits(&self, tenant: Tenant, row: &JobRow, request: &Decide) -> Result<()> {
        for (field, edit) in [("result", request.edited_result()), ("input", request.edited_input())] {
            let Some(edit) = edit else { continue };
            if request.decision != Verdict::Release {
                return Err(Error::invalid(field, "goes only with a release"));
            }
            edit.check(field, self.common.limits().payload())?;
        }
        if request.decision == Verdict::Release {
            self.refuse_null_edit(tenant, row, request).await?;
        } else if request.files.is_some() {
            return Err(Error::invalid("files", "goes only with a release"));
        }
        match request.edited_input() {
            Some(input) if row.requires_approval => self.check_edited_input(tenant, row, input).await,
            _ => Ok(()),
        }
    }

    /// Whoever sends a null may mean to blank the value, or to leave it alone. Neither can be taken for granted.
    async fn refuse_null_edit(&self, tenant: Tenant, row: &JobRow, request: &Decide) -> Result<()> {
        let (field, edit) =
            if row.requires_approval { ("input", &request.input) } else { ("result", &request.result) };
        let Some(None) = edit else { return Ok(()) };
        let source = self.jobs.reread(tenant, row.source_id.unwrap_or(row.id)).await?;
        if !row.requires_approval && source.status.is_terminal() && source.result.is_none() {
            return Ok(());
        }
        Err(Error::invalid(
            field,
            format!(
                "cannot be null. Leave it out to let the {field} through as it is, or send what replaces it"
            ),
        ))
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
