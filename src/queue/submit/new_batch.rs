//! From a request for a batch to its jobs. Their input is checked in `input_checks`.

use serde_json::json;

use super::Submits;
use crate::{
    model::{
        job_options::JobOptions,
        job_request::{BatchItem, Dedupe, OnError},
    },
    queue::{new_jobs::NewJob, prelude::*},
};

pub struct NewBatch {
    pub batch: NewJob,
    pub items: Vec<NewJob>,
}

impl NewBatch {
    pub fn deduplicate(&mut self, dedupe: Option<Dedupe>) -> Result<()> {
        let Some(dedupe) = dedupe else { return Ok(()) };
        if dedupe.debounce_seconds.is_some() {
            return Err(Error::invalid("dedupe.debounceSeconds", "cannot be used on a batch"));
        }
        let gates = self.items.iter().map(|item| (item.requires_release, item.asks_for_approval()));
        self.batch.options_mut().item_gates = gates.collect();
        self.batch.deduplicate(Some(dedupe))
    }
}

impl Submits {
    pub(in crate::queue) fn new_batch(
        &self,
        tenant: Tenant,
        job_type: &str,
        created_by: &str,
        items: Vec<BatchItem>,
        on_error: Option<OnError>,
        mut options: JobOptions,
    ) -> Result<NewBatch> {
        self.check_batch(&items, &options)?;
        // An item that has no metadata gets its batch's when it is stored, which spares a copy for each.
        let own_options = JobOptions {
            reference: options.reference.take(),
            metadata: options.metadata.take(),
            priority: options.priority,
            run_at: options.run_at,
            ..JobOptions::default()
        };
        let (held, gated) = (options.requires_release == Some(true), options.requires_approval == Some(true));
        let mut input =
            json!({"type": job_type, "onError": on_error.unwrap_or_default(), "requiresRelease": held});
        if gated {
            input["requiresApproval"] = true.into();
        }

        let new_item = |mut item: BatchItem| {
            // An item cannot get around its batch's gate.
            item.requires_release.take_if(|_| held);
            item.requires_approval.take_if(|_| gated);
            item.fill_options_from(&options);
            let mut job = NewJob::new(tenant, job_type, created_by, item.input.take(), item.take_options());
            job.input_file_ids = item.input_file_ids;
            job
        };
        Ok(NewBatch {
            batch: NewJob::new(tenant, "batch", created_by, Some(Json::of(&input)), own_options),
            items: items.into_iter().map(new_item).collect(),
        })
    }

    fn check_batch(&self, items: &[BatchItem], options: &JobOptions) -> Result<()> {
        let most = self.common.limits().max_batch_items as usize;
        if items.is_empty() {
            return Err(Error::invalid("items", "must have at least one item"));
        } else if items.len() > most {
            let rule = format!("is over the limit of {most} items (JOBDOCK_MAX_BATCH_ITEMS)");
            return Err(Error::on_field(Code::LimitExceeded, "items", rule));
        }
        let limit = self.common.limits().annotation();
        options.metadata.as_ref().map_or(Ok(()), |metadata| metadata.check_object("metadata", limit))
    }
}

pub fn in_item(index: usize, error: Error) -> Error {
    error.within(&format!("items[{index}]"))
}
