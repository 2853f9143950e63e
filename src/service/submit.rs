//! Submitting jobs and batches.

use serde_json::json;

use super::{
    Caller, Service,
    fingerprint::Fingerprint,
    store::{Admission, JobRow, NewJob, Submitted},
};
use crate::{
    auth::Tenant,
    model::{
        access::Scope,
        error::{Code, Error, Result},
        job::Job,
        job_request::{SubmitBatch, SubmitJob},
        json::Json,
        scalar::Wait,
    },
};

pub struct Submission {
    pub job: Job,
    /// False if an earlier request with the same idempotency key made it.
    pub created: bool,
}

pub(super) struct Stored {
    row: JobRow,
    created: bool,
}

impl Service {
    pub async fn submit_job(&self, caller: &Caller, mut request: SubmitJob) -> Result<Submission> {
        let tenant = self.tenant(caller, Scope::Write).await?;
        let known = self.known_type(&request.job_type, "type").await?;
        let wait = request.wait.take();
        let fingerprint = request.idempotency_key.as_ref().and_then(|_| Fingerprint::of(&request));
        let mut job =
            NewJob::new(tenant, &request.job_type, caller.subject(), request.input.unwrap_or_default());
        job.input_file_ids = request.input_file_ids;
        job.reference = request.reference;
        job.metadata = request.metadata;
        job.run_at = request.run_at;
        job.start_by = request.start_by;
        job.priority = request.priority.map_or(0, |priority| priority.0);
        job.requires_release = request.requires_release.unwrap_or(false);
        job.idempotency_key = request.idempotency_key;
        job.fingerprint = fingerprint;

        let stored = match self
            .check_jobs(caller, tenant, &known, std::slice::from_mut(&mut job), |_, error| error)
            .await
        {
            Ok(()) => self.admitted(tenant, self.store.submit(job).await?).await?,
            Err(refusal) => self.replayed_despite(refusal, &job).await?,
        };
        self.submission(caller, tenant, stored, wait).await
    }

    pub async fn submit_batch(&self, caller: &Caller, mut request: SubmitBatch) -> Result<Submission> {
        let tenant = self.tenant(caller, Scope::Write).await?;
        let known = self.known_type(&request.job_type, "type").await?;
        let most = self.limits().max_batch_items as usize;
        if request.items.is_empty() {
            return Err(Error::invalid("items", "must have at least one item"));
        } else if request.items.len() > most {
            return Err(Error::on_field(
                Code::LimitExceeded,
                "items",
                format!("is over the limit of {most} items (JOBDOCK_MAX_BATCH_ITEMS)"),
            ));
        }
        if let Some(metadata) = &request.metadata {
            metadata.check_object("metadata", self.limits().annotation())?;
        }
        let wait = request.wait.take();
        let fingerprint = request.idempotency_key.as_ref().and_then(|_| Fingerprint::of(&request));
        let held = request.requires_release.unwrap_or(false);
        let mut items = Vec::with_capacity(request.items.len());
        for item in request.items {
            let mut job =
                NewJob::new(tenant, &request.job_type, caller.subject(), item.input.unwrap_or_default());
            job.input_file_ids = item.input_file_ids;
            job.reference = item.reference;
            job.metadata = item.metadata.or_else(|| request.metadata.clone());
            job.run_at = item.run_at.or(request.run_at);
            job.start_by = item.start_by.or(request.start_by);
            job.priority = item.priority.or(request.priority).map_or(0, |priority| priority.0);
            job.requires_release = held || item.requires_release.unwrap_or(false);
            items.push(job);
        }
        let options = json!({"type": request.job_type, "onError": request.on_error.unwrap_or_default(), "requiresRelease": held});
        let mut batch = NewJob::new(tenant, "batch", caller.subject(), Json::of(&options));
        batch.reference = request.reference;
        batch.metadata = request.metadata;
        batch.run_at = request.run_at;
        batch.priority = request.priority.map_or(0, |priority| priority.0);
        batch.idempotency_key = request.idempotency_key;
        batch.fingerprint = fingerprint;

        let place = |index, error: Error| error.within(&format!("items[{index}]"));
        let stored = match self.check_jobs(caller, tenant, &known, &mut items, place).await {
            Ok(()) => {
                batch.size = items.iter().map(|item| item.size).sum();
                self.admitted(tenant, self.store.submit_batch(batch, &items).await?).await?
            }
            Err(refusal) => self.replayed_despite(refusal, &batch).await?,
        };
        drop(items);
        self.submission(caller, tenant, stored, wait).await
    }

    /// A request that was accepted once gets its job again, even if its type or spec has changed since.
    async fn replayed_despite(&self, refusal: Error, job: &NewJob) -> Result<Stored> {
        if job.idempotency_key.is_none() {
            return Err(refusal);
        }
        Ok(Stored { row: self.store.replayed_job(job).await?.ok_or(refusal)?, created: false })
    }

    /// Turns a refusal by the database into an error.
    pub(super) async fn admitted(&self, tenant: Tenant, submitted: Submitted) -> Result<Stored> {
        match (submitted.admission, submitted.job) {
            (Admission::Mismatch, _) => Err(Error::on_field(
                Code::IdempotencyMismatch,
                "idempotencyKey",
                "has been used for a different request",
            )),
            (Admission::Full, _) => {
                let own = self.workspace_by_id(tenant.id()).await?.max_pending_jobs;
                let most = own.unwrap_or(self.limits().max_pending_jobs.into());
                Err(Error::new(
                    Code::TooManyPending,
                    format!("The workspace may have {most} pending jobs (maxPendingJobs)."),
                ))
            }
            (Admission::Gone, _) => Err(Error::not_found("workspace")),
            (admission, Some(row)) => Ok(Stored { row, created: admission == Admission::Created }),
            // The job of this key expired in the same instant.
            (_, None) => Err(Error::unavailable()),
        }
    }

    pub(super) async fn submission(
        &self,
        caller: &Caller,
        tenant: Tenant,
        Stored { mut row, created }: Stored,
        wait: Option<Wait>,
    ) -> Result<Submission> {
        if wait.is_some() {
            row = Box::pin(self.await_ending(caller, tenant, row.id, Wait::duration(wait))).await?;
        }
        Ok(Submission { job: self.job_for(caller, tenant, row).await?, created })
    }
}
