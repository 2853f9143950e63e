//! Small reports of different callers share a statement and a commit.

use foldhash::HashSet;
use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::{CheckedReport, ReportVerdict, Store};
use crate::{database::Announcer, model::worker::Action, queue::prelude::*};

/// Past any of these, a call would hold up the others that share its statement.
pub(super) const MOST_REPORTS: usize = 32;
const MOST_WORKSPACES: usize = 32;
const MOST_LOG_LINES: usize = 32;
const MOST_BYTES: usize = 16 << 10;

/// Another server's reports on the same batch hold its lock for a millisecond or two.
const TRIES: usize = 5;
const PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(1);

pub(super) struct SharedReport {
    report: CheckedReport,
    /// The workspaces that its caller may reach, as an SQL array. `None` for all.
    reach: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum SharedVerdict {
    Given(ReportVerdict),
    /// Its family is locked, or another report on its job is in the same statement.
    Busy,
    /// The statement met a lock that it could not skip.
    Blocked,
}

/// A failure or a cancel can abort a whole batch, and a workflow report can be refused, so those are never shared.
pub(super) fn are_shareable(reach: &Reach, reports: &[CheckedReport]) -> bool {
    let is_small = |report: &CheckedReport| {
        let logs = report.logs.as_deref().unwrap_or_default();
        let payloads = [&report.result, &report.metrics].into_iter().flatten().map(Json::text);
        let texts = payloads.chain(logs.iter().map(String::as_str)).chain(report.status_message.as_deref());
        logs.len() <= MOST_LOG_LINES
            && report.failed_ids.is_none()
            && report.workflow.is_none()
            && texts.map(str::len).sum::<usize>() <= MOST_BYTES
    };
    reports.len() <= MOST_REPORTS
        && reach.ids().is_none_or(|ids| ids.len() <= MOST_WORKSPACES)
        && reports.iter().all(|report| {
            matches!(report.action, Action::Heartbeat | Action::Commit | Action::Complete) && is_small(report)
        })
}

pub(super) fn report_together<'a>(
    connection: &'a mut PgConnection,
    announcer: &'a Announcer,
    shared: Vec<SharedReport>,
) -> BoxFuture<'a, Result<Vec<SharedVerdict>>> {
    Box::pin(async move {
        let mut verdicts = vec![SharedVerdict::Busy; shared.len()];
        let mut jobs = HashSet::default();
        let (places, (reports, reaches)): (Vec<_>, (Vec<_>, Vec<_>)) = (shared.into_iter().enumerate())
            .filter(|(_, shared)| jobs.insert(shared.report.job_id))
            .map(|(place, shared)| (place, (shared.report, shared.reach)))
            .unzip();
        let query = sqlx::query_as::<_, (Vec<Option<ReportVerdict>>,)>(
            "select verdicts, changes from jobdock.apply_shared_reports($1, $2)",
        );
        let Some(answer) = announcer.transition(query.bind(reports).bind(reaches), connection).await? else {
            return Ok(vec![SharedVerdict::Blocked; verdicts.len()]);
        };
        for (place, verdict) in places.into_iter().zip(answer.into_iter().flat_map(|(given,)| given)) {
            verdicts[place] = verdict.map_or(SharedVerdict::Busy, SharedVerdict::Given);
        }
        Ok(verdicts)
    })
}

impl Store {
    /// A report that keeps meeting a lock waits for it on a connection of its own.
    pub(super) async fn report_shared(&self, reach: &Reach, report: &CheckedReport) -> Result<ReportVerdict> {
        let ids = reach.ids().map(|ids| ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(","));
        for _ in 0..TRIES {
            let shared =
                SharedReport { report: report.clone(), reach: ids.as_ref().map(|ids| format!("{{{ids}}}")) };
            match self.reports.write(shared).await? {
                SharedVerdict::Given(verdict) => return Ok(verdict),
                SharedVerdict::Busy => tokio::time::sleep(PAUSE_FOR_A_LOCK).await,
                SharedVerdict::Blocked => break,
            }
        }
        Ok(Box::pin(self.report_alone(reach, std::slice::from_ref(report))).await?.verdicts[0])
    }
}
