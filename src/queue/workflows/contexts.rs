//! What a job has from its earlier runs and from other jobs: steps, feedback and outcomes.

use foldhash::HashMap;

use super::{
    Workflows,
    store::{LinkRole, OutcomeRow},
};
use crate::{
    model::{
        job::Item,
        job_request::ListItems,
        worker::ClaimedJob,
        workflow::{Dependencies, Feedback, JobOutcome, ReadOutcome, ReadOutcomeItems, Step},
    },
    queue::{
        access::Caller,
        jobs::{Viewer, require_workings_visible},
        prelude::*,
    },
};

const EVERY_ROLE: &[LinkRole] = &[LinkRole::Dependency, LinkRole::Child];

impl Workflows {
    pub async fn steps(&self, caller: &Caller, id: JobId, request: PageRequest) -> Result<Page<Step>> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Read).await?;
        require_workings_visible(&row, caller.scopes_in(tenant.id()), "steps")?;
        let window = request.window()?;
        Ok(window.page(self.store.steps(tenant, id, &window).await?, |step| step.place))
    }

    /// A release job answers its source's, for the reviewer.
    pub async fn dependencies(&self, caller: &Caller, id: JobId) -> Result<Dependencies> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Read).await?;
        Ok(Dependencies { items: self.dependencies_of(caller, tenant, row.source_id.unwrap_or(id)).await? })
    }

    pub(in crate::queue) async fn dependencies_of(
        &self,
        caller: &Caller,
        tenant: Tenant,
        job: JobId,
    ) -> Result<Vec<JobOutcome>> {
        let mut outcomes = Vec::new();
        for row in self.store.outcomes(&tenant.into(), &[job], &[LinkRole::Dependency], None).await? {
            if caller.types().includes(&row.job.counted_type) {
                outcomes.push(self.outcome(row).await?);
            }
        }
        Ok(outcomes)
    }

    pub async fn read_outcome(&self, caller: &Caller, id: JobId, request: ReadOutcome) -> Result<JobOutcome> {
        let (_, row) = self.linked_job(caller, id, request.for_job_id, &request.lease).await?;
        self.outcome(row).await
    }

    pub async fn read_outcome_items(
        &self,
        caller: &Caller,
        id: JobId,
        request: ReadOutcomeItems,
    ) -> Result<Page<Item>> {
        let ReadOutcomeItems { for_job_id, lease, status, limit, cursor } = request;
        let (tenant, _) = self.linked_job(caller, id, for_job_id, &lease).await?;
        // Whatever a worker's own scopes, another job's hold stands.
        self.batches.item_page(tenant, Scopes::READ, id, &ListItems { status, limit, cursor }).await
    }

    async fn linked_job(
        &self,
        caller: &Caller,
        id: JobId,
        running: JobId,
        lease: &Name,
    ) -> Result<(Tenant, OutcomeRow)> {
        let (tenant, _) = self.jobs.find_leased(caller, running, lease).await?;
        let row = self.store.outcomes(&tenant.into(), &[running], EVERY_ROLE, Some(id)).await?.pop();
        Ok((tenant, row.ok_or_else(|| Error::not_found("job among the job's dependencies and children"))?))
    }

    pub(in crate::queue) async fn fill_contexts(
        &self,
        reach: &Reach,
        ids: &[JobId],
        jobs: &mut [ClaimedJob],
    ) -> Result<()> {
        let (memories, outcomes) = tokio::try_join!(
            self.store.memories(reach, ids),
            self.store.outcomes(reach, ids, EVERY_ROLE, None)
        )?;
        let places: HashMap<_, _> = jobs.iter().enumerate().map(|(place, job)| (job.job_id, place)).collect();
        for memory in memories {
            let job = &mut jobs[places[&memory.job_id]];
            job.steps = memory.steps;
            if let Some(feedback) = memory.feedback {
                job.feedback = feedback.parse().map_err(Error::internal)?;
            }
        }
        for mut row in outcomes {
            let (job, step) = (&mut jobs[places[&row.waiter_id]], row.link_step.take());
            let outcome = self.outcome(row).await?;
            match step {
                Some(step) => drop(job.children.insert(step, outcome)),
                None => job.dependencies.push(outcome),
            }
        }
        Ok(())
    }

    async fn outcome(&self, row: OutcomeRow) -> Result<JobOutcome> {
        let settled = row.settled_order.is_some();
        let Job { summary: job, result, .. } = if row.job.kind == JobKind::Batch && settled && !row.truncated
        {
            self.jobs
                .document(self.access.system_tenant(row.job.workspace_id).await?, Viewer::reader(), row.job)
                .await?
        } else {
            self.jobs.view(Viewer::reader(), row.job, None)
        };
        Ok(JobOutcome {
            job_id: job.job_id,
            job_type: job.job_type,
            reference: job.reference,
            status: job.status,
            settled,
            settled_order: row.settled_order,
            succeeded: row.succeeded.unwrap_or(false),
            result,
            error: row.refusal.or(job.error),
            error_details: row.refusal_details.or(job.error_details),
            output_files: job.output_files,
            decision: job.decision,
            truncated: row.truncated,
        })
    }

    pub(in crate::queue) async fn feedback_on(&self, tenant: Tenant, job: JobId) -> Result<Vec<Feedback>> {
        let notes =
            self.store.memories(&tenant.into(), &[job]).await?.pop().and_then(|memory| memory.feedback);
        notes.map_or(Ok(Vec::new()), |notes| notes.parse().map_err(Error::internal))
    }
}
