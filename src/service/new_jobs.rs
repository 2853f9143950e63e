//! From a request to the jobs that it asks for. Their input is checked in `input_checks`.

use serde_json::json;

use super::{Service, store::NewJob};
use crate::{
    auth::Tenant,
    model::{
        error::{Code, Error, Result},
        id::JobId,
        job::OnDependencyFailure,
        job_request::{SubmitBatch, SubmitJob},
        json::Json,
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
    depend_on(&mut job, request.after, request.on_dependency_failure)?;
    Ok(job)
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
            job.metadata = item.metadata.or_else(|| request.metadata.clone());
            job.run_at = item.run_at.or(request.run_at);
            job.start_by = item.start_by.or(request.start_by);
            job.priority = item.priority.or(request.priority).map_or(0, |priority| priority.0);
            job.requires_release = held || item.requires_release.unwrap_or(false);
            if gated || item.requires_approval == Some(true) {
                job.options_mut().requires_approval = true;
            }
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
        if let Some(metadata) = &request.metadata {
            metadata.check_object("metadata", self.limits().annotation())?;
        }
        Ok(())
    }
}

pub(super) fn in_item(index: usize, error: Error) -> Error {
    error.within(&format!("items[{index}]"))
}
