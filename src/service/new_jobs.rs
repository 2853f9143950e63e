//! From a request to the jobs that it asks for. Their input is checked in `input_checks`.

use serde_json::json;

use super::{
    Service,
    store::{DedupeOptions, NewJob},
};
use crate::{
    auth::Tenant,
    model::{
        error::{Code, Error, Result},
        id::JobId,
        job::OnDependencyFailure,
        job_request::{Dedupe, DedupeUntil, SubmitBatch, SubmitJob},
        json::Json,
        scalar::{Attempts, Name, TimeoutSeconds},
    },
};

const MOST_DEPENDENCIES: usize = 1_000;

pub(super) fn new_job(tenant: Tenant, created_by: &str, request: SubmitJob) -> Result<NewJob> {
    let mut job = NewJob::new(tenant, &request.job_type, created_by, request.input.unwrap_or_default());
    job.input_file_ids = request.input_file_ids;
    job.reference = request.reference;
    job.metadata = request.metadata;
    job.run_at = request.run_at;
    job.start_by = request.start_by;
    job.priority = request.priority.map_or(0, |priority| priority.0);
    job.requires_release = request.requires_release.unwrap_or(false);
    job.idempotency_key = request.idempotency_key;
    if request.requires_approval == Some(true) {
        job.options_mut().requires_approval = true;
    }
    set_keys(&mut job, request.concurrency_key, request.rate_key);
    lower_limits(&mut job, request.max_attempts, request.timeout_seconds);
    deduplicate(&mut job, request.dedupe)?;
    depend_on(&mut job, request.after, request.on_dependency_failure)?;
    Ok(job)
}

fn set_keys(job: &mut NewJob, concurrency_key: Option<Name>, rate_key: Option<Name>) {
    if concurrency_key.is_some() || rate_key.is_some() {
        let options = job.options_mut();
        (options.concurrency_key, options.rate_key) = (concurrency_key, rate_key);
    }
}

fn lower_limits(job: &mut NewJob, max_attempts: Option<Attempts>, timeout_seconds: Option<TimeoutSeconds>) {
    if max_attempts.is_some() || timeout_seconds.is_some() {
        let options = job.options_mut();
        (options.max_attempts, options.timeout_seconds) = (max_attempts, timeout_seconds);
    }
}

fn deduplicate(job: &mut NewJob, dedupe: Option<Dedupe>) -> Result<()> {
    let Some(Dedupe { key, until, debounce_seconds, max_wait_seconds }) = dedupe else { return Ok(()) };
    let until = until.unwrap_or_default();
    if debounce_seconds.is_none() && max_wait_seconds.is_some() {
        return Err(Error::invalid("dedupe.maxWaitSeconds", "goes only with debounceSeconds"));
    } else if debounce_seconds.is_some() && until == DedupeUntil::Ended {
        return Err(Error::invalid(
            "dedupe.until",
            "cannot be ended with debounceSeconds, as the input of a job that has started cannot be replaced",
        ));
    }
    if debounce_seconds.is_some() && (job.run_at.is_some() || job.start_by.is_some()) {
        return Err(Error::invalid(
            "dedupe.debounceSeconds",
            "sets the start, so it cannot go with runAt or startBy",
        ));
    }
    job.options_mut().dedupe = Some(DedupeOptions { key, until, debounce_seconds, max_wait_seconds });
    Ok(())
}

fn depend_on(
    job: &mut NewJob,
    after: Option<Vec<JobId>>,
    on_failure: Option<OnDependencyFailure>,
) -> Result<()> {
    let Some(after) = after.filter(|after| !after.is_empty()) else { return Ok(()) };
    check_dependency_count(after.len())?;
    let options = job.options_mut();
    options.after = after;
    options.on_dependency_failure = Some(on_failure.unwrap_or_default());
    Ok(())
}

pub(super) fn check_dependency_count(count: usize) -> Result<()> {
    if count > MOST_DEPENDENCIES {
        return Err(Error::on_field(
            Code::LimitExceeded,
            "after",
            format!("is over the limit of {MOST_DEPENDENCIES} jobs"),
        ));
    }
    Ok(())
}

impl Service {
    /// Gives the batch and its items.
    pub(super) fn new_batch(
        &self,
        tenant: Tenant,
        created_by: &str,
        request: SubmitBatch,
    ) -> Result<(NewJob, Vec<NewJob>)> {
        self.check_batch(&request)?;
        let held = request.requires_release.unwrap_or(false);
        let gated = request.requires_approval.unwrap_or(false);
        let mut items = Vec::with_capacity(request.items.len());
        for item in request.items {
            let mut job = NewJob::new(tenant, &request.job_type, created_by, item.input.unwrap_or_default());
            job.input_file_ids = item.input_file_ids;
            job.reference = item.reference;
            // Without any, it gets its batch's when it is stored.
            job.metadata = item.metadata;
            job.run_at = item.run_at.or(request.run_at);
            job.start_by = item.start_by.or(request.start_by);
            job.priority = item.priority.or(request.priority).map_or(0, |priority| priority.0);
            job.requires_release = held || item.requires_release.unwrap_or(false);
            if gated || item.requires_approval == Some(true) {
                job.options_mut().requires_approval = true;
            }
            set_keys(
                &mut job,
                item.concurrency_key.or_else(|| request.concurrency_key.clone()),
                item.rate_key.or_else(|| request.rate_key.clone()),
            );
            lower_limits(
                &mut job,
                item.max_attempts.or(request.max_attempts),
                item.timeout_seconds.or(request.timeout_seconds),
            );
            items.push(job);
        }

        let mut input = json!({"type": request.job_type, "onError": request.on_error.unwrap_or_default(), "requiresRelease": held});
        if gated {
            input["requiresApproval"] = true.into();
        }
        let mut batch = NewJob::new(tenant, "batch", created_by, Json::of(&input));
        batch.reference = request.reference;
        batch.metadata = request.metadata;
        batch.run_at = request.run_at;
        batch.priority = request.priority.map_or(0, |priority| priority.0);
        batch.idempotency_key = request.idempotency_key;
        if request.dedupe.is_some() {
            let gates = items.iter().map(|item| (item.requires_release, item.asks_for_approval()));
            batch.options_mut().item_gates = gates.collect();
        }
        deduplicate(&mut batch, request.dedupe)?;
        depend_on(&mut batch, request.after, request.on_dependency_failure)?;
        Ok((batch, items))
    }

    fn check_batch(&self, request: &SubmitBatch) -> Result<()> {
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
        if request.dedupe.as_ref().is_some_and(|dedupe| dedupe.debounce_seconds.is_some()) {
            return Err(Error::invalid("dedupe.debounceSeconds", "cannot be used on a batch"));
        }
        if let Some(metadata) = &request.metadata {
            metadata.check_object("metadata", self.limits().annotation())?;
        }
        Ok(())
    }
}

pub(super) fn in_item(index: usize, error: Error) -> Error {
    error.within(&format!("items[{index}]"))
}
