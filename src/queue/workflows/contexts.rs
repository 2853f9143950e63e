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
        workflow::{Dependencies, Feedback, JobOutcome, ListSteps, ReadOutcome, ReadOutcomeItems, Step},
    },
    queue::{access::Caller, jobs::Viewer, prelude::*},
};

const EVERY_ROLE: &[LinkRole] = &[LinkRole::Dependency, LinkRole::Child];

impl Workflows {
    pub async fn steps(&self, caller: &Caller, id: JobId, request: ListSteps) -> Result<Page<Step>> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Read).await?;
        row.require_workings_visible(caller.scopes_in(tenant.id()), "steps")?;
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let steps = self.store.steps(tenant, id, request.name.as_deref(), &window).await?;
        Ok(window.page(steps, |step| step.place))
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
                let is_shown =
                    row.job.is_held_from_above && caller.scopes_in(tenant.id()).has(Scope::Release);
                let mut outcome = self.outcome(if is_shown { row.for_its_workflow() } else { row }).await?;
                for file in outcome.output_files.iter_mut().filter(|_| is_shown) {
                    file.download_url = self.access.download_url(tenant.id(), file.file_id, Some(caller));
                }
                outcomes.push(outcome);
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
        let (tenant, batch) = self.linked_job(caller, id, for_job_id, &lease).await?;
        // Whatever a worker's own scopes, another job's hold stands.
        self.jobs.item_page(tenant, Scopes::READ, &batch.job, &ListItems { status, limit, cursor }).await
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
        let row = row.ok_or_else(|| Error::not_found("job among the job's dependencies and children"))?;
        Ok((tenant, row.for_its_workflow()))
    }

    pub(in crate::queue) async fn fill_contexts(
        &self,
        reach: &Reach,
        ids: &[JobId],
        jobs: &mut [ClaimedJob],
    ) -> Result<()> {
        let places: HashMap<_, _> = jobs.iter().enumerate().map(|(place, job)| (job.job_id, place)).collect();
        let mut last_orders = HashMap::default();
        for memory in self.store.memories(reach, ids).await? {
            let job = &mut jobs[places[&memory.job_id]];
            (job.steps, job.step_details) = (memory.steps, memory.step_details);
            if let Some(feedback) = memory.feedback {
                job.feedback = feedback.parse().map_err(Error::internal)?;
            }
            last_orders.extend(memory.has_links.then_some((memory.job_id, memory.settled_links)));
        }
        if last_orders.is_empty() {
            return Ok(());
        }
        let waiters = Vec::from_iter(last_orders.keys().copied());
        for mut row in self.store.outcomes(reach, &waiters, EVERY_ROLE, None).await? {
            let (job, step) = (&mut jobs[places[&row.waiter_id]], row.link_step.take());
            // It settled after the steps were read. A run must not see it without a timeout that came before it.
            if step.is_some() && row.settled_order > Some(last_orders[&row.waiter_id]) {
                (row.settled_order, row.succeeded, row.job.result) = (None, None, None);
            }
            let outcome = self.outcome(row.for_its_workflow()).await?;
            match step {
                Some(step) => drop(job.children.insert(step, outcome)),
                None => job.dependencies.push(outcome),
            }
        }
        Ok(())
    }

    async fn outcome(&self, row: OutcomeRow) -> Result<JobOutcome> {
        let (settled, is_hidden) = (row.settled_order.is_some(), row.job.is_held_from_above);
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
            degraded: job.degraded,
            total_items: job.total_items,
            success_items: job.success_items,
            failed_items: job.failed_items,
            rejected_items: job.rejected_items,
            result,
            error: row.refusal.filter(|_| !is_hidden).or(job.error),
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
