//! Applying what workers report.

mod checks;
mod store;
mod workflow_reports;

use foldhash::{HashMap, HashMapExt};
use futures_util::{StreamExt, TryStreamExt, stream};

pub use self::store::{Applied, apply_report};
use self::{
    checks::ReadReport,
    store::{Store, is_shareable},
    workflow_reports::Relatives,
};
use crate::{
    model::worker::{Action, Outcome, ReportResult, Reported, Reports},
    queue::{
        access::{Access, Caller, Waiter},
        commits::{Call, CheckedReport, ClaimRequest, Commits, ReportVerdict, Taken},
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
    workspace: WorkspaceId,
    job: JobId,
    lease: Uuid,
}

/// A statement changes a row once, so a job's second report goes into a second one of these.
#[derive(Default)]
struct OnDistinctJobs {
    /// Among the results. They go with `reports`, which share a statement.
    places: Vec<usize>,
    reports: Vec<(WorkspaceId, CheckedReport)>,
    alone: Vec<(usize, LoneReport)>,
}

struct LoneReport {
    workspace: WorkspaceId,
    report: CheckedReport,
    relatives: Option<Box<Relatives>>,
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
        commits: Arc<Commits>,
    ) -> Arc<Self> {
        let store = Store { database: common.database.clone(), commits };
        Arc::new(Self { common, access, jobs, workflows, store })
    }

    pub async fn report(&self, caller: &Caller, request: Reports) -> Result<Reported> {
        // Not counted against a request rate, or a workspace's own readers could make its leases lapse.
        let reach = self.access.reach(caller, Scope::Work).await?;
        Ok(Reported { results: self.take_reports(caller, &reach, request, None).await?.0 })
    }

    /// If the reports share a commit, the claim is made in it too, and then it also answers what that took.
    pub(super) async fn take_reports(
        &self,
        caller: &Caller,
        reach: &Reach,
        request: Reports,
        claim: Option<ClaimRequest>,
    ) -> Result<(Vec<ReportResult>, Option<Taken>)> {
        if request.reports.len() > MOST_REPORTS {
            return Err(Error::invalid("reports", format!("is over the limit of {MOST_REPORTS} reports")));
        }
        let mut reports: Vec<_> =
            request.reports.into_iter().map(|report| self.read_report(&report)).collect();
        if caller.types().is_limited() {
            Box::pin(self.refuse_other_types(caller, reach, &mut reports)).await?;
        }
        self.apply_reports(caller, reach, reports, request.wait, claim).await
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

    /// For the leases that name no workspace.
    async fn find_workspaces(&self, reports: &mut [Result<ReadReport, Box<ReportResult>>]) -> Result<()> {
        let unplaced = Vec::from_iter(reports.iter_mut().flatten().filter(|read| read.workspace.is_none()));
        if !unplaced.is_empty() {
            let ids = Vec::from_iter(unplaced.iter().map(|read| read.report.job_id));
            let found = HashMap::from_iter(Box::pin(self.store.workspaces_of(&ids)).await?);
            unplaced.into_iter().for_each(|read| read.workspace = found.get(&read.report.job_id).copied());
        }
        Ok(())
    }

    /// A report that has been refused already comes as its result.
    pub(super) async fn apply_reports(
        &self,
        caller: &Caller,
        reach: &Reach,
        mut reports: Vec<Result<ReadReport, Box<ReportResult>>>,
        wait: Option<Wait>,
        claim: Option<ClaimRequest>,
    ) -> Result<(Vec<ReportResult>, Option<Taken>)> {
        self.find_workspaces(&mut reports).await?;
        let mut results = Vec::with_capacity(reports.len());
        let mut heartbeats = Vec::new();
        let mut groups: Vec<OnDistinctJobs> = Vec::new();
        let mut last_group_of = HashMap::with_capacity(reports.len());
        for (place, report) in reports.into_iter().enumerate() {
            let ReadReport { workspace, report, relatives } = match report {
                Ok(report) => report,
                Err(refusal) => {
                    results.push(*refusal);
                    continue;
                }
            };
            results.push(ReportResult::of(Some(report.job_id), Outcome::LeaseLost));
            let Some(workspace) = workspace.filter(|workspace| reach.includes(*workspace)) else { continue };
            if report.action == Action::Heartbeat {
                heartbeats.push(Heartbeat { place, workspace, job: report.job_id, lease: report.lease });
            }
            let group = *last_group_of.entry(report.job_id).and_modify(|group| *group += 1).or_insert(0);
            groups.resize_with(groups.len().max(group + 1), OnDistinctJobs::default);
            if relatives.is_some() {
                groups[group].alone.push((place, LoneReport { workspace, report, relatives }));
            } else {
                groups[group].places.push(place);
                groups[group].reports.push((workspace, report));
            }
        }

        let topics = heartbeats.iter().map(|heartbeat| Topic::Job(heartbeat.job));
        let waiter = self.access.waiter(caller, topics, Wait::duration(wait));
        let mut claim = claim.filter(|_| groups.len() == 1 && groups[0].alone.is_empty());
        let mut taken = None;
        for group in groups {
            taken = self.apply_on_distinct_jobs(caller, group, claim.take(), &mut results).await?;
        }
        if wait.is_some() && !heartbeats.is_empty() && are_all_ok(&results) {
            Box::pin(self.hold_heartbeats(waiter, reach, &heartbeats, &mut results)).await?;
        }
        Ok((results, taken))
    }

    async fn apply_on_distinct_jobs(
        &self,
        caller: &Caller,
        OnDistinctJobs { places, reports, mut alone }: OnDistinctJobs,
        claim: Option<ClaimRequest>,
        results: &mut [ReportResult],
    ) -> Result<Option<Taken>> {
        let ids = Vec::from_iter(reports.iter().map(|(_, report)| report.job_id));
        let (mut verdicts, mut taken) = (Vec::new(), None);
        if !is_shareable(&reports) {
            let call = Call { reports, ..Call::default() };
            match Box::pin(self.store.report_alone(&call)).await {
                // One of them has undone them all, and must spoil no other.
                Err(error) if is_refusal(&error) => {
                    let lone = |(workspace, report)| LoneReport { workspace, report, relatives: None };
                    alone.extend(places.iter().copied().zip(call.reports.into_iter().map(lone)));
                }
                given => verdicts = given?,
            }
        } else if !reports.is_empty() {
            (verdicts, taken) = self.store.report_shared(reports, claim).await?;
        }
        for ((place, id), verdict) in places.into_iter().zip(ids).zip(verdicts) {
            results[place] = result_of(id, verdict);
        }
        if alone.is_empty() {
            return Ok(taken);
        }

        let apply = async |(place, report)| Ok::<_, Error>((place, self.apply_alone(caller, report).await?));
        let mut applied =
            stream::iter(alone).map(|placed| Box::pin(apply(placed))).buffer_unordered(ALONE_AT_ONCE);
        while let Some((place, result)) = applied.try_next().await? {
            results[place] = result;
        }
        Ok(taken)
    }

    /// Fails only if the server does. A refusal is the report's result.
    async fn apply_alone(&self, caller: &Caller, lone: LoneReport) -> Result<ReportResult> {
        let LoneReport { workspace, report, relatives } = lone;
        let job = report.job_id;
        let applied = match relatives {
            Some(relatives) => self.apply_with_relatives(caller, workspace, report, *relatives).await,
            None => {
                let call = Call { reports: vec![(workspace, report)], ..Call::default() };
                self.store.report_alone(&call).await.map(|verdicts| result_of(job, verdicts[0]))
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
        let (workspaces, ids): (Vec<_>, Vec<_>) =
            heartbeats.iter().map(|beat| (beat.workspace, beat.job)).unzip();
        waiter.shorten(self.store.shortest_lease(&workspaces, &ids).await? / 2);
        while are_all_ok(results) && waiter.woken().await? {
            let rows: HashMap<_, _> = self
                .jobs
                .rows
                .job_summaries(reach, &ids)
                .await?
                .into_iter()
                .map(|row| (row.id, row))
                .collect();
            for Heartbeat { place, job, lease, .. } in heartbeats {
                let held = rows
                    .get(job)
                    .filter(|row| row.status == JobStatus::Processing && row.lease == Some(*lease));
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
