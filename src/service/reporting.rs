//! What workers report.

use std::collections::HashMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::{Caller, Service, waiting::Waiter};
use crate::{
    auth::Reach,
    model::{
        access::Scope,
        arguments::from_part,
        error::{Error, Result},
        id::JobId,
        job::JobStatus,
        json::Json,
        scalar::Wait,
        worker::{Action, Outcome, Report, ReportResult, Reported, Reports},
    },
    store::{ReportRow, Topic, Verdict},
};

const MOST_REPORTS: usize = 1_000;
const MOST_FAILED_IDS: usize = 1_000;

/// A heartbeat's place among the results, its job and its lease.
type Beat = (usize, JobId, Option<Uuid>);

impl Service {
    pub async fn report(&self, caller: &Caller, request: Reports) -> Result<Reported> {
        // Not counted against a request rate, or a workspace's own readers could make its leases lapse.
        let reach = self.reach(caller, Scope::Work).await?;
        if request.reports.len() > MOST_REPORTS {
            return Err(Error::invalid("reports", format!("is over the limit of {MOST_REPORTS} reports")));
        }
        let mut results = Vec::with_capacity(request.reports.len());
        let mut beats: Vec<Beat> = Vec::new();
        // A statement changes a row once, so a job's second report goes into a second round.
        let mut rounds: Vec<(Vec<usize>, Vec<ReportRow>)> = Vec::new();
        let mut reports_on = HashMap::new();
        for (place, report) in request.reports.into_iter().enumerate() {
            match self.check_report(&report) {
                Err(refusal) => {
                    let job_id = report
                        .parse::<HashMap<String, Json>>()
                        .ok()
                        .and_then(|report| report.get("jobId")?.parse().ok());
                    results.push(ReportResult {
                        job_id,
                        outcome: Outcome::Invalid,
                        error: Some(refusal.message),
                    });
                }
                Ok(row) => {
                    results.push(ReportResult {
                        job_id: Some(row.job_id),
                        outcome: Outcome::Ok,
                        error: None,
                    });
                    beats.extend((row.action == Action::Heartbeat).then_some((place, row.job_id, row.lease)));
                    let round = *reports_on.entry(row.job_id).and_modify(|seen| *seen += 1).or_insert(0);
                    rounds.resize_with(rounds.len().max(round + 1), Default::default);
                    rounds[round].0.push(place);
                    rounds[round].1.push(row);
                }
            }
        }

        let waiter = self.waiter(
            caller,
            beats.iter().map(|(_, job, _)| Topic::Job(*job)),
            Wait::duration(request.wait),
        );
        for (places, rows) in rounds {
            for (place, verdict) in places.into_iter().zip(self.store.report(&reach, &rows).await?) {
                (results[place].outcome, results[place].error) = outcome_of(verdict);
            }
        }
        if request.wait.is_some()
            && !beats.is_empty()
            && results.iter().all(|result| result.outcome == Outcome::Ok)
        {
            Box::pin(self.hold_heartbeats(waiter, &reach, &beats, &mut results)).await?;
        }
        Ok(Reported { results })
    }

    async fn hold_heartbeats(
        &self,
        mut waiter: Waiter<'_>,
        reach: &Reach,
        beats: &[Beat],
        results: &mut [ReportResult],
    ) -> Result<()> {
        let ids: Vec<_> = beats.iter().map(|(_, job, _)| *job).collect();
        waiter.shorten(self.store.shortest_lease(reach, &ids).await? / 2);
        while results.iter().all(|result| result.outcome == Outcome::Ok) && waiter.woken().await? {
            let rows: HashMap<_, _> =
                self.store.job_summaries(reach, &ids).await?.into_iter().map(|row| (row.id, row)).collect();
            for (place, job, lease) in beats {
                results[*place].outcome = match rows
                    .get(job)
                    .filter(|row| row.status == JobStatus::Processing && row.lease == *lease)
                {
                    None => Outcome::LeaseLost,
                    Some(row) if row.cancel_requested_at.is_some() => Outcome::CancelRequested,
                    Some(_) => Outcome::Ok,
                };
            }
        }
        Ok(())
    }

    pub fn check_report(&self, report: &Json) -> Result<ReportRow> {
        let report: Report = from_part("report", report)?;
        if let Some(result) = &report.result {
            if report.action != Action::Complete {
                return Err(Error::invalid("result", "goes only with the action complete"));
            }
            result.check("result", self.limits().payload())?;
        }
        if let Some(metrics) = &report.metrics {
            metrics.check_object("metrics", self.limits().annotation())?;
        }
        let (error, error_details) = match report.action {
            Action::Fail => {
                let given = report
                    .error_details
                    .map(|details| details.check_object("errorDetails", self.limits().annotation()));
                let mut details = given.transpose()?.unwrap_or_else(|| json!({}));
                if details["code"] == Value::Null {
                    details["code"] = "worker_failed".into();
                }
                let error = report.error.map_or("The worker reported a failure.".into(), |error| error.0);
                (Some(error), Some(Json::of(&details)))
            }
            Action::Requeue => (Some("The worker handed the job back.".into()), None),
            _ => (None, None),
        };
        Ok(ReportRow {
            job_id: report.job_id,
            // A lease is opaque to workers, so one that is malformed is merely not the job's.
            lease: report.lease.parse().ok(),
            action: report.action,
            stage: report.stage,
            progress: report.progress.map(|percent| percent.0 as i32),
            status_message: report.status_message,
            total_items: report.total_items,
            processed_items: report.processed_items,
            success_items: report.success_items,
            failed_items: report.failed_items,
            logs: report
                .logs
                .filter(|lines| !lines.is_empty())
                .map(|lines| lines.into_iter().map(|line| line.0).collect()),
            result: report.result,
            metrics: report.metrics,
            degraded: report.degraded.unwrap_or(false),
            credits: report.credits_charged,
            error,
            error_details,
            failed_ids: report.failed_ids.map(|ids| ids.into_iter().take(MOST_FAILED_IDS).collect()),
            retry: report.retry.unwrap_or(true),
        })
    }
}

fn outcome_of(verdict: Verdict) -> (Outcome, Option<String>) {
    let invalid = |why: &str| (Outcome::Invalid, Some(why.to_owned()));
    match verdict {
        Verdict::Ok | Verdict::Repeated => (Outcome::Ok, None),
        Verdict::CancelRequested => (Outcome::CancelRequested, None),
        Verdict::LeaseLost => (Outcome::LeaseLost, None),
        Verdict::RequeueAfterCommit => {
            invalid("A job cannot be requeued after commit. Complete it, or fail it.")
        }
        Verdict::CancelledUnasked => invalid("Nobody asked to cancel this job. Fail it, or requeue it."),
    }
}
