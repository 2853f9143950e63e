//! Applying what workers report.

mod checks;
mod store;
mod workflow_reports;

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};

use self::store::{CheckedReport, Store};
pub use self::{
    checks::ReadReport,
    store::{Applied, ReportVerdict, apply_reports},
};
use crate::{
    model::worker::{Action, Outcome, ReportResult, Reported, Reports},
    queue::{
        access::{Access, Caller, Waiter},
        jobs::Jobs,
        prelude::*,
        workflows::Workflows,
    },
};

const MOST_REPORTS: usize = 1_000;
/// Each takes a connection, and one call must not take them all.
const ALONE_AT_ONCE: usize = 4;

struct Heartbeat {
    /// Among the results.
    place: usize,
    job: JobId,
    lease: Option<Uuid>,
}

/// A statement changes a row once, so a job's second report goes into a second one of these.
#[derive(Default)]
struct OnDistinctJobs {
    /// Among the results. They go with `reports`, which share a statement.
    places: Vec<usize>,
    reports: Vec<CheckedReport>,
    alone: Vec<(usize, ReadReport)>,
}

pub struct Reporting {
    common: Arc<Common>,
    access: Arc<Access>,
    jobs: Arc<Jobs>,
    workflows: Arc<Workflows>,
    store: Store,
}

impl Reporting {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        jobs: Arc<Jobs>,
        workflows: Arc<Workflows>,
    ) -> Arc<Self> {
        let store = Store::new(&common.database, jobs.rows.clone());
        Arc::new(Self { common, access, jobs, workflows, store })
    }

    pub async fn report(&self, caller: &Caller, request: Reports) -> Result<Reported> {
        // Not counted against a request rate, or a workspace's own readers could make its leases lapse.
        let reach = self.access.reach(caller, Scope::Work).await?;
        Ok(Reported { results: self.take_reports(caller, &reach, request).await? })
    }

    pub(super) async fn take_reports(
        &self,
        caller: &Caller,
        reach: &Reach,
        request: Reports,
    ) -> Result<Vec<ReportResult>> {
        if request.reports.len() > MOST_REPORTS {
            return Err(Error::invalid("reports", format!("is over the limit of {MOST_REPORTS} reports")));
        }
        let mut reports: Vec<_> =
            request.reports.into_iter().map(|report| self.read_report(&report)).collect();
        if caller.types().is_limited() {
            Box::pin(self.refuse_other_types(caller, reach, &mut reports)).await?;
        }
        self.apply_reports(caller, reach, reports, request.wait).await
    }

    /// A job of a type that the caller may not use answers as an unknown one does.
    async fn refuse_other_types(
        &self,
        caller: &Caller,
        reach: &Reach,
        reports: &mut [Result<ReadReport, Box<ReportResult>>],
    ) -> Result<()> {
        let ids: Vec<_> = reports.iter().flatten().map(|read| read.report.job_id).collect();
        let allowed = self.jobs.rows.jobs_of_types(reach, caller.types(), &ids).await?;
        for report in reports {
            if let Some(id) =
                report.as_ref().ok().map(|read| read.report.job_id).filter(|id| !allowed.contains(id))
            {
                *report = Err(ReportResult::of(Some(id), Outcome::LeaseLost).into());
            }
        }
        Ok(())
    }

    /// A report that has been refused already comes as its result.
    pub(super) async fn apply_reports(
        &self,
        caller: &Caller,
        reach: &Reach,
        reports: Vec<Result<ReadReport, Box<ReportResult>>>,
        wait: Option<Wait>,
    ) -> Result<Vec<ReportResult>> {
        let mut results = Vec::with_capacity(reports.len());
        let mut heartbeats = Vec::new();
        let mut groups: Vec<OnDistinctJobs> = Vec::new();
        let mut last_group_of = HashMap::new();
        for (place, report) in reports.into_iter().enumerate() {
            let ReadReport { report, relatives } = match report {
                Ok(report) => report,
                Err(refusal) => {
                    results.push(*refusal);
                    continue;
                }
            };
            results.push(ReportResult::of(Some(report.job_id), Outcome::Ok));
            if report.action == Action::Heartbeat {
                heartbeats.push(Heartbeat { place, job: report.job_id, lease: report.lease });
            }
            let group = *last_group_of.entry(report.job_id).and_modify(|group| *group += 1).or_insert(0);
            groups.resize_with(groups.len().max(group + 1), OnDistinctJobs::default);
            if relatives.is_some() {
                groups[group].alone.push((place, ReadReport { report, relatives }));
            } else {
                groups[group].places.push(place);
                groups[group].reports.push(report);
            }
        }

        let topics = heartbeats.iter().map(|heartbeat| Topic::Job(heartbeat.job));
        let waiter = self.access.waiter(caller, topics, Wait::duration(wait));
        for group in groups {
            self.apply_on_distinct_jobs(caller, reach, group, &mut results).await?;
        }
        if wait.is_some() && !heartbeats.is_empty() && are_all_ok(&results) {
            Box::pin(self.hold_heartbeats(waiter, reach, &heartbeats, &mut results)).await?;
        }
        Ok(results)
    }

    async fn apply_on_distinct_jobs(
        &self,
        caller: &Caller,
        reach: &Reach,
        OnDistinctJobs { places, reports, mut alone }: OnDistinctJobs,
        results: &mut [ReportResult],
    ) -> Result<()> {
        if !reports.is_empty() {
            match self.store.report(reach, &reports).await {
                Ok(verdicts) => {
                    for ((place, report), verdict) in places.into_iter().zip(&reports).zip(verdicts) {
                        results[place] = result_of(report.job_id, verdict);
                    }
                }
                // One of them has undone them all, and must spoil no other.
                Err(error) if is_refusal(&error) => alone.extend(
                    places
                        .into_iter()
                        .zip(reports.into_iter().map(|report| ReadReport { report, relatives: None })),
                ),
                Err(error) => return Err(error),
            }
        }

        let apply =
            async |(place, report)| Ok::<_, Error>((place, self.apply_alone(caller, reach, report).await?));
        let mut applied =
            stream::iter(alone).map(|placed| Box::pin(apply(placed))).buffer_unordered(ALONE_AT_ONCE);
        while let Some((place, result)) = applied.try_next().await? {
            results[place] = result;
        }
        Ok(())
    }

    /// Fails only if the server does. A refusal is the report's result.
    async fn apply_alone(&self, caller: &Caller, reach: &Reach, read: ReadReport) -> Result<ReportResult> {
        let job = read.report.job_id;
        let applied = match read.relatives {
            Some(relatives) => self.apply_with_relatives(caller, reach, read.report, *relatives).await,
            None => {
                self.store.report(reach, &[read.report]).await.map(|verdicts| result_of(job, verdicts[0]))
            }
        };
        match applied {
            Err(refusal) if is_refusal(&refusal) => Ok(ReportResult::invalid(Some(job), refusal)),
            applied => applied,
        }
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
            let rows: HashMap<_, _> = self
                .jobs
                .rows
                .job_summaries(reach, &ids)
                .await?
                .into_iter()
                .map(|row| (row.id, row))
                .collect();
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

fn is_refusal(error: &Error) -> bool {
    error.code.status() < 500 && !error.will_pass()
}

fn are_all_ok(results: &[ReportResult]) -> bool {
    results.iter().all(|result| result.outcome == Outcome::Ok)
}

pub(super) fn result_of(job: JobId, verdict: ReportVerdict) -> ReportResult {
    let invalid = |code, why: &str| ReportResult::invalid(Some(job), Error::new(code, why));
    match verdict {
        ReportVerdict::Ok | ReportVerdict::Repeated => ReportResult::of(Some(job), Outcome::Ok),
        ReportVerdict::CancelRequested => ReportResult::of(Some(job), Outcome::CancelRequested),
        ReportVerdict::LeaseLost => ReportResult::of(Some(job), Outcome::LeaseLost),
        ReportVerdict::RequeueAfterCommit => {
            invalid(Code::AlreadyCommitted, "A job cannot be requeued after commit. Complete it, or fail it.")
        }
        ReportVerdict::SuspendAfterCommit => {
            invalid(Code::AlreadyCommitted, "A job cannot suspend after commit. Complete it, or fail it.")
        }
        ReportVerdict::CancelledUnasked => {
            invalid(Code::NotCancelled, "Nobody asked to cancel this job. Fail it, or requeue it.")
        }
    }
}
