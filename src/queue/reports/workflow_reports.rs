//! Reports that save steps, start children, ask for callbacks or suspend. Each is applied whole or not at all.

use std::collections::BTreeSet;

use super::{Reporting, result_of};
use crate::{
    model::{
        job_request::Until,
        step_details::StepDetails,
        worker::{Action, Outcome, Report, ReportResult},
        workflow::Child,
    },
    queue::{
        access::Caller,
        commits::{CheckedDetails, CheckedReport, WorkflowReport},
        prelude::*,
        workflows::NewChildren,
    },
};

/// What a report says about other jobs and services. It needs the job's row to be checked, and has an answer.
pub struct Relatives {
    children: Option<Vec<Child>>,
    cancel_children: BTreeSet<Name>,
    callbacks: Option<BTreeSet<Name>>,
}

impl Relatives {
    pub fn take_from(report: &mut Report) -> Option<Box<Self>> {
        names_relatives(report).then(|| {
            Box::new(Self {
                children: report.children.take(),
                cancel_children: report.cancel_children.take().into_iter().flatten().collect(),
                callbacks: report.callbacks.take().map(BTreeSet::from_iter),
            })
        })
    }
}

fn names_relatives(report: &Report) -> bool {
    report.children.is_some() || report.cancel_children.is_some() || report.callbacks.is_some()
}

impl Reporting {
    /// `None` for a plain report. The [`Relatives`] are filled in later.
    pub(super) fn take_workflow_part(&self, report: &mut Report) -> Result<Option<Box<WorkflowReport>>> {
        for (field, is_given, action, name) in [
            ("retryAfterSeconds", report.retry_after_seconds.is_some(), Action::Fail, "fail"),
            ("waitFor", report.wait_for.is_some(), Action::Suspend, "suspend"),
            ("waitMode", report.wait_mode.is_some(), Action::Suspend, "suspend"),
            ("delaySeconds", report.delay_seconds.is_some(), Action::Suspend, "suspend"),
            ("runAt", report.run_at.is_some(), Action::Suspend, "suspend"),
        ] {
            if is_given && report.action != action {
                return Err(Error::invalid(field, format!("goes only with the action {name}")));
            }
        }
        let is_plain = report.action != Action::Suspend
            && report.retry_after_seconds.is_none()
            && report.steps.is_none()
            && report.step_details.is_none()
            && !names_relatives(report);
        if is_plain {
            return Ok(None);
        }

        self.check_workflow_limits(report)?;
        let (step_names, step_values): (Vec<_>, _) = report.steps.take().into_iter().flatten().unzip();
        let details = report.step_details.take().unwrap_or_default();
        // Most steps have no detail but their duration, which is stored with the value at no further cost.
        let step_durations = step_names.iter().map(|name| details.get(name)?.whole_milliseconds()).collect();
        let details = details.into_iter().filter(|(_, details)| details.steers_replay());
        let step_details =
            details.map(|(name, details)| self.check_details(name, details)).collect::<Result<_>>()?;
        let wait_for: BTreeSet<_> = report.wait_for.take().into_iter().flatten().collect();
        Ok(Some(Box::new(WorkflowReport {
            step_names,
            step_values,
            step_durations,
            step_details,
            callbacks: Vec::new(),
            children: Vec::new(),
            items: Vec::new(),
            wait_for: wait_for.into_iter().collect(),
            wakes_at_first: report.wait_mode == Some(Until::Any),
            delay: report.delay_seconds.or(report.retry_after_seconds),
            wake_at: report.run_at,
        })))
    }

    fn check_details(&self, name: Name, details: StepDetails) -> Result<CheckedDetails> {
        let (limits, field) = (self.common.limits(), |part| format!("stepDetails.{}.{part}", name.0));
        let failure = details.failure.as_ref().map(Json::of);
        if let Some(failure) = &failure {
            failure.check(&field("failure"), limits.step())?;
        }
        if let Some(metrics) =
            details.annotations.as_ref().and_then(|annotations| annotations.metrics.as_ref())
        {
            metrics.check_object(&field("annotations.metrics"), limits.annotation())?;
        }
        Ok(CheckedDetails {
            name,
            settled_order: details.order,
            timeout_seconds: details.timeout_seconds,
            failure,
            is_handled: details.handled,
            annotations: details.annotations.as_ref().map(Json::of),
            duration_ms: details.whole_milliseconds(),
        })
    }

    /// The database counts what the job has already. This refuses early what is too much by itself.
    fn check_workflow_limits(&self, report: &Report) -> Result<()> {
        let limits = self.common.limits();
        let distinct = |names: &Option<Vec<Name>>| BTreeSet::from_iter(names.iter().flatten()).len();
        let (most_steps, most_children) =
            ((limits.max_steps, "JOBDOCK_MAX_STEPS"), (limits.max_children, "JOBDOCK_MAX_CHILDREN"));
        for (field, count, (most, setting)) in [
            ("steps", report.steps.as_ref().map_or(0, |steps| steps.len()), most_steps),
            ("stepDetails", report.step_details.as_ref().map_or(0, |details| details.len()), most_steps),
            ("callbacks", distinct(&report.callbacks), most_steps),
            ("cancelChildren", distinct(&report.cancel_children), most_children),
            ("children", report.children.as_ref().map_or(0, Vec::len), most_children),
        ] {
            if count > most as usize {
                let rule = format!("is over the limit of {most} ({setting})");
                return Err(Error::on_field(Code::LimitExceeded, field, rule));
            }
        }
        let mut steps = report.steps.iter().flatten();
        steps.try_for_each(|(name, value)| value.check(&format!("steps.{}", name.0), limits.step()))
    }

    pub(super) async fn apply_with_relatives(
        &self,
        caller: &Caller,
        workspace: WorkspaceId,
        mut report: CheckedReport,
        relatives: Relatives,
    ) -> Result<ReportResult> {
        let id = report.job_id;
        let tenant = caller.tenant_in(workspace, Scope::Work)?;
        let job = self.jobs.rows.job(&tenant.into(), id).await?.filter(|job| job.lease == Some(report.lease));
        let Some(job) = job else { return Ok(ReportResult::of(Some(id), Outcome::LeaseLost)) };

        self.workflows.require_children(tenant, id, &relatives.cancel_children).await?;
        let names_children = relatives.children.is_some();
        let NewChildren { children, items } = self
            .workflows
            .new_children(tenant, caller.types(), &job, relatives.children.unwrap_or_default())
            .await?;
        let steps: Vec<_> = children.iter().map(|child| child.options()?.step.clone()).collect();
        if let Some(workflow) = &mut report.workflow {
            (workflow.children, workflow.items) = (children, items);
            workflow.callbacks = relatives.callbacks.iter().flatten().cloned().collect();
        }
        let applied = self.store.report_with_relatives(tenant, &report).await?;

        let mut result = result_of(id, applied.verdicts[0]);
        if !matches!(result.outcome, Outcome::Ok | Outcome::CancelRequested) {
            return Ok(result);
        }
        self.workflows.cancel_children(tenant, id, &relatives.cancel_children).await?;
        result.children = names_children.then(|| {
            let named = steps.into_iter().zip(applied.child_ids.unwrap_or_default());
            named.filter_map(|(step, id)| Some((step?.0, id?))).collect()
        });
        result.callbacks = relatives.callbacks.map(|names| {
            let named = names.into_iter().zip(applied.callback_places.unwrap_or_default());
            named
                .filter_map(|(name, place)| Some((name.0, self.workflows.callback_url(tenant, id, place?))))
                .collect()
        });
        Ok(result)
    }
}
