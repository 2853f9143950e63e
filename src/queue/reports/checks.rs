//! Checking one report, before any is applied.

use std::collections::HashMap;

use serde_json::Value;

use super::{Reporting, workflow_reports::Relatives};
use crate::{
    model::{
        arguments::from_part,
        lease::Lease,
        scalar::Text,
        worker::{Action, Report, ReportResult},
    },
    queue::{commits::CheckedReport, prelude::*},
};

const MOST_FAILED_IDS: usize = 1_000;
const LONGEST_TRACEBACK: usize = 8_000;
/// As in `append_log`.
const OVERHEAD_OF_A_LINE: i64 = 16;

pub struct ReadReport {
    /// As its lease names it.
    pub workspace: Option<WorkspaceId>,
    pub report: CheckedReport,
    pub relatives: Option<Box<Relatives>>,
}

impl Reporting {
    /// A report that is not valid gets its result here, and spoils no other.
    pub(super) fn read_report(&self, report: &Json) -> Result<ReadReport, Box<ReportResult>> {
        let read = from_part("report", report).and_then(|mut report| {
            let workflow = self.take_workflow_part(&mut report)?;
            let relatives = Relatives::take_from(&mut report);
            let checked = self.check_report(report)?;
            Ok(ReadReport { report: CheckedReport { workflow, ..checked.report }, relatives, ..checked })
        });
        read.map_err(|refusal| {
            let fields = report.parse::<HashMap<String, Json>>().unwrap_or_default();
            let job_id = fields.get("jobId").and_then(|id| id.parse().ok());
            Box::new(ReportResult::invalid(job_id, refusal))
        })
    }

    pub(in crate::queue) fn check_report(&self, report: Report) -> Result<ReadReport> {
        if let Some(result) = &report.result {
            if report.action != Action::Complete {
                return Err(Error::invalid("result", "goes only with the action complete"));
            }
            result.check("result", self.common.limits().payload())?;
        }
        if report.traceback.is_some() && report.action != Action::Fail {
            return Err(Error::invalid("traceback", "goes only with the action fail"));
        }
        if let Some(metrics) = &report.metrics {
            metrics.check_object("metrics", self.common.limits().annotation())?;
        }
        let (error, error_details) = match report.action {
            Action::Fail => {
                let given = report.error_details.unwrap_or_default();
                given.check_object("errorDetails", self.common.limits().annotation())?;
                let mut details: Value = given.parse().map_err(Error::internal)?;
                if details["code"] == Value::Null {
                    details["code"] = "worker_failed".into();
                }
                let error = report.error.map_or("The worker reported a failure.".into(), |error| error.0);
                (Some(error), Some(Json::of(&details)))
            }
            Action::Requeue => (Some("The worker handed the job back.".into()), None),
            _ => (None, None),
        };
        // A lease is opaque to workers, so one that is malformed is merely not the job's.
        let lease = Lease::parse(&report.lease).unwrap_or_default();
        let report = CheckedReport {
            job_id: report.job_id,
            lease: lease.id,
            action: report.action,
            stage: report.stage,
            progress: report.progress.map(|percent| percent.0 as i32),
            status_message: report.status_message,
            total_items: report.total_items,
            processed_items: report.processed_items,
            success_items: report.success_items,
            failed_items: report.failed_items,
            logs: report.logs.filter(|lines| !lines.is_empty()).map(|lines| self.lines_that_may_fit(lines)),
            result: report.result,
            metrics: report.metrics,
            degraded: report.degraded,
            credits: report.credits_charged,
            error,
            error_details,
            traceback: report.traceback.map(|text| text.chars().take(LONGEST_TRACEBACK).collect()),
            failed_ids: report.failed_ids.map(|ids| ids.into_iter().take(MOST_FAILED_IDS).collect()),
            retry: report.retry.unwrap_or(true),
            workflow: None,
        };
        Ok(ReadReport { workspace: lease.workspace, report, relatives: None })
    }

    /// Those that an empty log would keep, and one more, by which `append_log` knows that the rest were dropped.
    fn lines_that_may_fit(&self, lines: Vec<Text>) -> Vec<String> {
        let mut room = self.common.limits().max_log_bytes;
        let begins_within_the_limit = |line: &String| {
            let has_room = room >= 0;
            room -= line.len() as i64 + OVERHEAD_OF_A_LINE;
            has_room
        };
        lines.into_iter().map(|line| line.0).take_while(begins_within_the_limit).collect()
    }
}
