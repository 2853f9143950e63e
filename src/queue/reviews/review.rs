//! All that a person needs in order to decide on one job.

use super::Reviews;
use crate::{
    model::{differences, link::Review, markdown},
    queue::{access::Caller, jobs::JobRow, prelude::*},
};

/// Taking a value apart and comparing its words needs some copies of it.
const COPIES: usize = 16;

pub(super) fn require_gate(job: &JobRow) -> Result<()> {
    let refusal = "This job has no release job, as it has neither requiresRelease nor requiresApproval. For a batch, use \
        each item's releaseJobId.";
    job.release_status.map(drop).ok_or_else(|| Error::new(Code::NotReleasable, refusal))
}

impl Reviews {
    /// Takes the id of the release job or of its source.
    pub async fn get(&self, caller: &Caller, id: JobId) -> Result<Review> {
        let (tenant, mut job) = self.jobs.find(caller, id, Scope::Release).await?;
        require_gate(&job)?;
        if let Some(source) = job.source_id {
            job = self.jobs.reread(tenant, source).await?;
        }
        self.review(caller, tenant, job, caller.subject().into()).await
    }

    /// `subject` is who decides, with the rights of `caller`.
    pub(super) async fn review(
        &self,
        caller: &Caller,
        tenant: Tenant,
        source: JobRow,
        subject: String,
    ) -> Result<Review> {
        let (source, can_decide) = self.standing_at_gate(tenant, source).await?;
        let dependencies = self.workflows.dependencies_of(caller, tenant, source.id).await?;
        let input_files = self.files.input_files_of(caller, tenant, &source).await?;
        let feedback = self.workflows.feedback_on(tenant, source.id).await?;
        let known = self.job_types.known_type(&AllowedTypes::ALL, &source.job_type, "type").await?;
        let is_start = source.requires_approval;
        let job = self.jobs.document_for(caller, tenant, source).await?;

        let reviewed = if is_start { job.input.as_ref() } else { job.result.as_ref() };
        let earlier = feedback.last().filter(|_| !is_start && job.terminal).map(|last| last.result.as_ref());
        let bytes: usize =
            [reviewed, earlier.flatten()].iter().flatten().map(|value| value.text().len()).sum();
        let _copies = budget::reserve(COPIES * bytes)?;
        let markdown = reviewed.map(markdown::find_in).unwrap_or_default();
        let changes = earlier.map(|earlier| differences::between(earlier, reviewed));
        let can_edit = !(is_start && known.job_type.built_in);
        Ok(Review {
            subject,
            via: None,
            job,
            can_decide,
            can_edit,
            schema: known.job_type.input_schema.clone().filter(|_| is_start),
            input_files,
            dependencies,
            feedback,
            changes,
            markdown,
        })
    }

    /// The job, and whether it can be decided, as both were at one moment. Read apart, they could offer a decision
    /// on a result that is not shown.
    async fn standing_at_gate(&self, tenant: Tenant, mut source: JobRow) -> Result<(JobRow, bool)> {
        let phase = |job: &JobRow| (job.id, job.status, job.release_status);
        let ids = Vec::from_iter([source.id].into_iter().chain(source.release_id));
        loop {
            let latest = self.jobs.rows.job_summaries(&tenant.into(), &ids).await?;
            if latest.first().map(phase) == Some(phase(&source)) {
                let awaits = latest.get(1).and_then(|release| release.awaits);
                return Ok((source, awaits.is_some_and(|reason| reason.public_name() == "decision")));
            }
            source = self.jobs.reread(tenant, source.id).await?;
        }
    }
}
