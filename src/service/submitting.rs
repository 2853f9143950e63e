//! Submitting jobs and batches.

use aws_lc_rs::digest;
use serde::Serialize;
use serde_json::json;

use super::{Caller, Service};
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
    store::{Admission, JobRow, NewJob, Submitted},
};

pub struct Submission {
    pub job: Job,
    /// False if an earlier request with the same idempotency key made it.
    pub created: bool,
}

/// The same for two requests that differ only in spacing or in the order of keys.
fn fingerprint(request: &impl Serialize) -> Option<Vec<u8>> {
    let mut value = serde_json::to_value(request).ok()?;
    value.sort_all_objects();
    Some(digest::digest(&digest::SHA256, value.to_string().as_bytes()).as_ref().to_vec())
}

impl Service {
    pub async fn submit_job(&self, caller: &Caller, mut request: SubmitJob) -> Result<Submission> {
        let tenant = self.tenant(caller, Scope::Write).await?;
        let known = self.known_type(&request.job_type, "type").await?;
        let wait = request.wait.take();
        let fingerprint = request.idempotency_key.as_ref().and_then(|_| fingerprint(&request));
        let mut job =
            NewJob::new(tenant, &request.job_type, caller.subject(), request.input.unwrap_or_default());
        job.input_file_ids = request.input_file_ids;
        (job.reference, job.metadata) = (request.reference, request.metadata);
        (job.run_at, job.start_by) = (request.run_at, request.start_by);
        job.priority = request.priority.map_or(0, |priority| priority.0);
        job.requires_release = request.requires_release.unwrap_or(false);
        (job.idempotency_key, job.fingerprint) = (request.idempotency_key, fingerprint);

        let stored = match self
            .check_jobs(caller, tenant, &known, std::slice::from_mut(&mut job), |_, error| error)
            .await
        {
            Ok(()) => self.admitted(tenant, self.store.submit(job).await?).await?,
            Err(refusal) => self.replayed_despite(refusal, &job).await?,
        };
        self.answer(caller, tenant, stored, wait).await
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
        let fingerprint = request.idempotency_key.as_ref().and_then(|_| fingerprint(&request));
        let held = request.requires_release.unwrap_or(false);
        let mut items = Vec::with_capacity(request.items.len());
        for item in request.items {
            let mut job =
                NewJob::new(tenant, &request.job_type, caller.subject(), item.input.unwrap_or_default());
            job.input_file_ids = item.input_file_ids;
            (job.reference, job.metadata) =
                (item.reference, item.metadata.or_else(|| request.metadata.clone()));
            (job.run_at, job.start_by) = (item.run_at.or(request.run_at), item.start_by.or(request.start_by));
            job.priority = item.priority.or(request.priority).map_or(0, |priority| priority.0);
            job.requires_release = held || item.requires_release.unwrap_or(false);
            items.push(job);
        }
        let options = json!({"type": request.job_type, "onError": request.on_error.unwrap_or_default(), "requiresRelease": held});
        let mut batch = NewJob::new(tenant, "batch", caller.subject(), Json::of(&options));
        (batch.reference, batch.metadata, batch.run_at) =
            (request.reference, request.metadata, request.run_at);
        batch.priority = request.priority.map_or(0, |priority| priority.0);
        (batch.idempotency_key, batch.fingerprint) = (request.idempotency_key, fingerprint);

        let place = |index, error: Error| error.within(&format!("items[{index}]"));
        let stored = match self.check_jobs(caller, tenant, &known, &mut items, place).await {
            Ok(()) => {
                batch.size = items.iter().map(|item| item.size).sum();
                self.admitted(tenant, self.store.submit_batch(batch, &items).await?).await?
            }
            Err(refusal) => self.replayed_despite(refusal, &batch).await?,
        };
        drop(items);
        self.answer(caller, tenant, stored, wait).await
    }

    /// A request that was accepted once gets its job again, even if its type or spec has changed since.
    async fn replayed_despite(&self, refusal: Error, job: &NewJob) -> Result<(JobRow, bool)> {
        if job.idempotency_key.is_none() {
            return Err(refusal);
        }
        Ok((self.store.replayed_job(job).await?.ok_or(refusal)?, false))
    }

    /// The job, and whether it is new.
    pub(super) async fn admitted(&self, tenant: Tenant, submitted: Submitted) -> Result<(JobRow, bool)> {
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
            (admission, Some(row)) => Ok((row, admission == Admission::Created)),
            // The job of this key expired in the same instant.
            (_, None) => Err(Error::unavailable()),
        }
    }

    pub(super) async fn answer(
        &self,
        caller: &Caller,
        tenant: Tenant,
        (mut row, created): (JobRow, bool),
        wait: Option<Wait>,
    ) -> Result<Submission> {
        if wait.is_some() {
            row = Box::pin(self.await_ending(caller, tenant, row.id, Wait::duration(wait))).await?;
        }
        Ok(Submission { job: self.job_for(caller, tenant, row).await?, created })
    }
}
