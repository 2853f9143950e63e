//! From the children in a report to the jobs that they ask for, and cancelling them again.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt, HashSet};

use super::Workflows;
use crate::{
    model::{job_options::JobOptions, workflow::Child},
    queue::{
        jobs::JobRow,
        new_jobs::NewJob,
        prelude::*,
        submit::{NewBatch, Submitter, in_item},
    },
};

#[derive(Default)]
pub struct NewChildren {
    /// One for each step.
    pub children: Vec<NewJob>,
    pub items: Vec<NewJob>,
}

impl Workflows {
    pub(in crate::queue) async fn new_children(
        &self,
        tenant: Tenant,
        allowed: &AllowedTypes,
        parent: &JobRow,
        requests: Vec<Child>,
    ) -> Result<NewChildren> {
        let mut made = NewChildren::default();
        if requests.is_empty() {
            return Ok(made);
        }
        let steps: Vec<&str> = requests.iter().map(|request| &*request.step).collect();
        let started = HashSet::from_iter(self.store.started_steps(tenant, parent.id, &steps).await?);
        let mut kinds = HashMap::new();
        for (index, request) in requests.into_iter().enumerate() {
            let place = |error: Error| error.within(&format!("children[{index}]"));
            let (step, job_type, is_batch) =
                (request.step.clone(), request.job_type.clone(), request.items.is_some());
            match kinds.insert(step.0.clone(), (job_type.clone(), is_batch)) {
                Some(earlier) if earlier == (job_type.clone(), is_batch) => continue,
                Some(_) => {
                    return Err(place(Error::on_field(
                        Code::StepConflict,
                        "step",
                        "is used twice, with different types",
                    )));
                }
                None => {}
            }

            // A replay must not fail because a file or a schema has changed since the child was started.
            let (mut child, mut items) = if started.contains(&*step) {
                let stored_type = if is_batch { "batch" } else { &job_type };
                (
                    NewJob::new(tenant, stored_type, &parent.created_by, None, JobOptions::default()),
                    Vec::new(),
                )
            } else {
                self.new_child(tenant, allowed, parent, request).await.map_err(place)?
            };
            let options = child.options_mut();
            options.spawned_by = Some(parent.id);
            options.hold_parent = parent.has_held_output().then_some(parent.id);
            options.step = Some(step);
            options.item_type = is_batch.then_some(job_type);
            made.children.push(child);
            for item in &mut items {
                item.options_mut().item_of = Some(made.children.len());
            }
            made.items.append(&mut items);
        }
        Ok(made)
    }

    /// Gives the child, and its items if it is a batch.
    async fn new_child(
        &self,
        tenant: Tenant,
        allowed: &AllowedTypes,
        parent: &JobRow,
        mut request: Child,
    ) -> Result<(NewJob, Vec<NewJob>)> {
        let known = self.job_types.known_type(allowed, &request.job_type, "type").await?;
        let mut options = request.take_options();
        options.metadata = self.inherit(parent, options.metadata)?;
        let (submitter, created_by) = (Submitter::Parent(parent), &parent.created_by);

        let (mut child, items) = if let Some(mut items) = request.items {
            if request.input.is_some() || request.input_file_ids.is_some() {
                return Err(Error::invalid(
                    "items",
                    "cannot go with input or inputFileIds, which belong on each item",
                ));
            }
            for (index, item) in items.iter_mut().enumerate().filter(|(_, item)| item.metadata.is_some()) {
                item.metadata =
                    self.inherit(parent, item.metadata.take()).map_err(|error| in_item(index, error))?;
            }
            let NewBatch { mut batch, mut items } = self.submit.new_batch(
                tenant,
                &request.job_type,
                created_by,
                items,
                request.on_error,
                options,
            )?;
            self.submit.check_jobs(submitter, tenant, &known, &mut items, in_item).await?;
            batch.size = items.iter().map(|item| item.size).sum();
            (batch, items)
        } else if request.on_error.is_some() {
            return Err(Error::invalid("onError", "goes only with items"));
        } else {
            let mut job = NewJob::new(tenant, &request.job_type, created_by, request.input, options);
            job.input_file_ids = request.input_file_ids;
            self.submit.check_job(submitter, tenant, &known, &mut job).await?;
            (job, Vec::new())
        };
        child.depend_on_steps(request.after.unwrap_or_default(), request.on_dependency_failure)?;
        child.options_mut().detached = request.detached.unwrap_or(false);
        if let Some(traceparent) = &parent.traceparent {
            child.join_trace(&self.common.settings.traces, Some(traceparent));
        }
        Ok((child, items))
    }

    /// Lays a child's own metadata over its parent's.
    fn inherit(&self, parent: &JobRow, own: Option<Json>) -> Result<Option<Json>> {
        if let Some(own) = &own {
            own.check_object("metadata", self.common.limits().annotation())?;
        }
        let parents = &parent.metadata;
        // A copy here, one in the statement's arguments, and one on its way out.
        budget::charge(parents.as_ref().map_or(0, |metadata| 3 * metadata.text().len()))?;
        let (Some(parents), Some(own)) = (parents, &own) else { return Ok(own.or_else(|| parents.clone())) };
        let keys = |metadata: &Json| metadata.parse::<BTreeMap<String, Json>>().map_err(Error::internal);
        let mut merged = keys(parents)?;
        merged.extend(keys(own)?);
        Ok(Some(Json::of(&merged)))
    }

    pub(in crate::queue) async fn require_children(
        &self,
        tenant: Tenant,
        parent: JobId,
        steps: &BTreeSet<Name>,
    ) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let steps: Vec<&str> = steps.iter().map(|step| &**step).collect();
        let started = BTreeSet::from_iter(self.store.started_steps(tenant, parent, &steps).await?);
        steps.into_iter().find(|step| !started.contains(*step)).map_or(Ok(()), |stranger| {
            let rule = format!("names {stranger:?}, which is not a child of this job");
            Err(Error::on_field(Code::UnknownStep, "cancelChildren", rule))
        })
    }

    /// Each in a transaction of its own, since none may wait for a second family.
    pub(in crate::queue) async fn cancel_children(
        &self,
        tenant: Tenant,
        parent: JobId,
        steps: &BTreeSet<Name>,
    ) -> Result<()> {
        for step in steps {
            self.store.cancel_child(tenant, parent, step).await?;
        }
        Ok(())
    }
}
