//! Submitting jobs and batches.

mod input_checks;
mod new_batch;
mod store;

use self::store::Store;
pub use self::{
    input_checks::{InputChecker, Submitter},
    new_batch::{NewBatch, in_item},
    store::Submitted,
};
use crate::{
    model::{
        job_request::{SubmitBatch, SubmitJob},
        job_type::two_gates,
    },
    queue::{
        access::{Access, Caller},
        commits::Commits,
        common::Span,
        files::Files,
        job_types::JobTypes,
        jobs::{JobRow, Jobs},
        new_jobs::{Admission, Fingerprint, NewJob},
        prelude::*,
    },
};

pub struct Submission {
    pub job: Job,
    /// False if an earlier request with the same idempotency or dedupe key made it.
    pub created: bool,
}

pub(super) struct Stored {
    row: JobRow,
    created: bool,
}

/// Ends a submit's span with how it went.
fn ending(span: Span, stored: Result<Stored>) -> Result<Stored> {
    // The code alone, since a message may quote the input.
    stored
        .inspect(|stored| span.note_job(stored.row.id))
        .inspect_err(|error| span.fail(&error.code.to_string()))
}

/// Another workspace's job answers as an unknown one does.
fn unknown_dependency(after: &[JobId], missing: JobId) -> Error {
    let field = format!("after[{}]", after.iter().take_while(|id| **id != missing).count());
    Error::on_field(Code::NotFound, &field, format!("names {missing}, which is not a job in this workspace"))
}

pub struct Submits {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    jobs: Arc<Jobs>,
    files: Arc<Files>,
    store: Store,
}

impl Submits {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        jobs: Arc<Jobs>,
        files: Arc<Files>,
        commits: Arc<Commits>,
    ) -> Arc<Self> {
        let store = Store::new(&common.database, jobs.rows.clone(), commits);
        Arc::new(Self { common, access, job_types, jobs, files, store })
    }

    pub async fn submit_job(&self, caller: &Caller, mut request: SubmitJob) -> Result<Submission> {
        let tenant = self.access.tenant(caller, Scope::Write).await?;
        let known = self.job_types.known_type(caller.types(), &request.job_type, "type").await?;
        let wait = request.wait.take();
        let fingerprint = request.idempotency_key.as_ref().map_or(Ok(None), |_| Fingerprint::of(&request))?;
        let after = request.after.take().unwrap_or_default();
        let options = request.take_options();
        let mut job = NewJob::new(tenant, &request.job_type, caller.subject(), request.input, options);
        job.input_file_ids = request.input_file_ids;
        job.deduplicate(request.dedupe)?;
        job.depend_on(after.clone(), request.on_dependency_failure)?;
        (job.idempotency_key, job.fingerprint) = (request.idempotency_key, fingerprint);

        let span = job.join_trace(&self.common.settings.traces, caller.traceparent.as_deref());
        let checked = self.check_job(Submitter::Caller(caller), tenant, &known, &mut job).await;
        let stored = match checked.and(self.check_dependency_types(caller, tenant, &after).await) {
            Ok(()) => self.admitted(tenant, self.store.submit(tenant, job).await?, &after).await,
            Err(refusal) => self.replayed_despite(refusal, job).await,
        };
        let stored = ending(span, stored)?;
        self.submission(caller, tenant, stored, wait).await
    }

    pub async fn submit_batch(&self, caller: &Caller, mut request: SubmitBatch) -> Result<Submission> {
        let tenant = self.access.tenant(caller, Scope::Write).await?;
        let known = self.job_types.known_type(caller.types(), &request.job_type, "type").await?;
        let wait = request.wait.take();
        let fingerprint = request.idempotency_key.as_ref().map_or(Ok(None), |_| Fingerprint::of(&request))?;
        let after = request.after.take().unwrap_or_default();
        let options = request.take_options();
        let mut made = self.new_batch(
            tenant,
            &request.job_type,
            caller.subject(),
            request.items,
            request.on_error,
            options,
        )?;
        made.deduplicate(request.dedupe)?;
        let NewBatch { mut batch, mut items } = made;
        batch.depend_on(after.clone(), request.on_dependency_failure)?;
        (batch.idempotency_key, batch.fingerprint) = (request.idempotency_key, fingerprint);

        let span = batch.join_trace(&self.common.settings.traces, caller.traceparent.as_deref());
        let checked = self.check_jobs(Submitter::Caller(caller), tenant, &known, &mut items, in_item).await;
        let stored = match checked.and(self.check_dependency_types(caller, tenant, &after).await) {
            Ok(()) => {
                batch.size = items.iter().map(|item| item.size).sum();
                self.admitted(tenant, self.store.submit_batch(batch, &items).await?, &after).await
            }
            Err(refusal) => self.replayed_despite(refusal, batch).await,
        };
        let stored = ending(span, stored)?;
        drop(items);
        self.submission(caller, tenant, stored, wait).await
    }

    /// A request that was accepted once gets its job again, even if its type or spec has changed since.
    async fn replayed_despite(&self, refusal: Error, job: NewJob) -> Result<Stored> {
        if job.idempotency_key.is_none() {
            return Err(refusal);
        }
        Ok(Stored { row: self.store.replayed_job(&job).await?.ok_or(refusal)?, created: false })
    }

    /// Turns a refusal by the database into an error.
    pub(super) async fn admitted(
        &self,
        tenant: Tenant,
        submitted: Submitted,
        after: &[JobId],
    ) -> Result<Stored> {
        match (submitted.admission, submitted.job) {
            (Admission::Mismatch, _) => Err(Error::on_field(
                Code::IdempotencyMismatch,
                "idempotencyKey",
                "has been used for a different request",
            )),
            (Admission::Full, _) => {
                let own = self.access.workspace_by_id(tenant.id()).await?.max_pending_jobs;
                let most = own.unwrap_or(self.common.limits().max_pending_jobs.into());
                Err(Error::new(
                    Code::TooManyPending,
                    format!("The workspace may have {most} pending jobs (maxPendingJobs)."),
                ))
            }
            (Admission::Gone, _) => Err(Error::not_found("workspace")),
            (Admission::TwoGates, _) => Err(two_gates()),
            (Admission::HeldDependency, _) => Err(Error::on_field(
                Code::Held,
                "after",
                "names a job that is held with a job above it. Name that one instead",
            )),
            (Admission::UnknownDependency, _) => {
                let missing = Box::pin(self.store.missing_dependency(tenant, after)).await?;
                Err(missing.map_or_else(Error::unavailable, |id| unknown_dependency(after, id)))
            }
            (admission, Some(row)) => Ok(Stored { row, created: admission == Admission::Created }),
            // The job of this key expired in the same instant.
            (_, None) => Err(Error::unavailable()),
        }
    }

    /// The database checks that they exist. This is for a caller to which some types do not.
    async fn check_dependency_types(&self, caller: &Caller, tenant: Tenant, after: &[JobId]) -> Result<()> {
        if after.is_empty() || !caller.types().is_limited() {
            return Ok(());
        }
        let allowed = Box::pin(self.jobs.rows.jobs_of_types(&tenant.into(), caller.types(), after)).await?;
        after.iter().find(|id| !allowed.contains(id)).map_or(Ok(()), |id| Err(unknown_dependency(after, *id)))
    }

    pub(super) async fn submission(
        &self,
        caller: &Caller,
        tenant: Tenant,
        Stored { mut row, created }: Stored,
        wait: Option<Wait>,
    ) -> Result<Submission> {
        if wait.is_some() {
            let id = row.id;
            drop(row);
            row = Box::pin(self.jobs.await_ending(caller, tenant, id, Wait::duration(wait))).await?;
        }
        Ok(Submission { job: self.jobs.document_for(caller, tenant, row).await?, created })
    }
}
