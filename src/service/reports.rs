//! Applying what workers report.

use std::collections::HashMap;

use uuid::Uuid;

use super::{
    Caller, Service,
    store::{CheckedReport, ReportVerdict},
    waiter::Waiter,
};
use crate::{
    auth::Reach,
    database::Topic,
    model::{
        access::Scope,
        error::{Error, Result},
        id::JobId,
        job::JobStatus,
        scalar::Wait,
        worker::{Action, Outcome, ReportResult, Reported, Reports},
    },
};

const MOST_REPORTS: usize = 1_000;

struct Heartbeat {
    /// Among the results.
    place: usize,
    job: JobId,
    lease: Option<Uuid>,
}

/// Reports on distinct jobs. A statement changes a row once, so a job's second report goes into a second round.
#[derive(Default)]
struct Round {
    places: Vec<usize>,
    reports: Vec<CheckedReport>,
}

impl Service {
    pub async fn report(&self, caller: &Caller, request: Reports) -> Result<Reported> {
        // Not counted against a request rate, or a workspace's own readers could make its leases lapse.
        let reach = self.reach(caller, Scope::Work).await?;
        if request.reports.len() > MOST_REPORTS {
            return Err(Error::invalid("reports", format!("is over the limit of {MOST_REPORTS} reports")));
        }
        let reports = request.reports.into_iter().map(|report| self.read_report(&report)).collect();
        Ok(Reported { results: self.apply_reports(caller, &reach, reports, request.wait).await? })
    }

    /// A report that has been refused already comes as its result.
    pub(super) async fn apply_reports(
        &self,
        caller: &Caller,
        reach: &Reach,
        reports: Vec<Result<CheckedReport, ReportResult>>,
        wait: Option<Wait>,
    ) -> Result<Vec<ReportResult>> {
        let mut results = Vec::with_capacity(reports.len());
        let mut heartbeats = Vec::new();
        let mut rounds: Vec<Round> = Vec::new();
        let mut last_round_of = HashMap::new();
        for (place, report) in reports.into_iter().enumerate() {
            let report = match report {
                Ok(report) => report,
                Err(refusal) => {
                    results.push(refusal);
                    continue;
                }
            };
            results.push(ReportResult { job_id: Some(report.job_id), outcome: Outcome::Ok, error: None });
            if report.action == Action::Heartbeat {
                heartbeats.push(Heartbeat { place, job: report.job_id, lease: report.lease });
            }
            let round = *last_round_of.entry(report.job_id).and_modify(|round| *round += 1).or_insert(0);
            rounds.resize_with(rounds.len().max(round + 1), Round::default);
            rounds[round].places.push(place);
            rounds[round].reports.push(report);
        }

        let topics = heartbeats.iter().map(|heartbeat| Topic::Job(heartbeat.job));
        let waiter = self.waiter(caller, topics, Wait::duration(wait));
        for Round { places, reports } in rounds {
            for (place, verdict) in places.into_iter().zip(self.store.report(reach, &reports).await?) {
                (results[place].outcome, results[place].error) = outcome_of(verdict);
            }
        }
        if wait.is_some() && !heartbeats.is_empty() && are_all_ok(&results) {
            Box::pin(self.hold_heartbeats(waiter, reach, &heartbeats, &mut results)).await?;
        }
        Ok(results)
    }

    /// Holds the answer until one of the jobs is cancelled or lost, for half the shortest lease at most.
    async fn hold_heartbeats(
        &self,
        mut waiter: Waiter<'_>,
        reach: &Reach,
        heartbeats: &[Heartbeat],
        results: &mut [ReportResult],
    ) -> Result<()> {
        let ids: Vec<_> = heartbeats.iter().map(|heartbeat| heartbeat.job).collect();
        waiter.shorten(self.store.shortest_lease(reach, &ids).await? / 2);
        while are_all_ok(results) && waiter.woken().await? {
            let rows: HashMap<_, _> =
                self.store.job_summaries(reach, &ids).await?.into_iter().map(|row| (row.id, row)).collect();
            for Heartbeat { place, job, lease } in heartbeats {
                let held =
                    rows.get(job).filter(|row| row.status == JobStatus::Processing && row.lease == *lease);
                results[*place].outcome = match held {
                    None => Outcome::LeaseLost,
                    Some(row) if row.cancel_requested_at.is_some() => Outcome::CancelRequested,
                    Some(_) => Outcome::Ok,
                };
            }
        }
        Ok(())
    }
}

fn are_all_ok(results: &[ReportResult]) -> bool {
    results.iter().all(|result| result.outcome == Outcome::Ok)
}

fn outcome_of(verdict: ReportVerdict) -> (Outcome, Option<String>) {
    let invalid = |why: &str| (Outcome::Invalid, Some(why.to_owned()));
    match verdict {
        ReportVerdict::Ok | ReportVerdict::Repeated => (Outcome::Ok, None),
        ReportVerdict::CancelRequested => (Outcome::CancelRequested, None),
        ReportVerdict::LeaseLost => (Outcome::LeaseLost, None),
        ReportVerdict::RequeueAfterCommit => {
            invalid("A job cannot be requeued after commit. Complete it, or fail it.")
        }
        ReportVerdict::CancelledUnasked => {
            invalid("Nobody asked to cancel this job. Fail it, or requeue it.")
        }
    }
}
