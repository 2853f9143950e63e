//! Reporting.

use crate::{
    database::{Query, TransitionRow, locked},
    model::worker::Action,
    queue::{
        commits::{Call, CheckedReport, ClaimRequest, Commits, PATIENCE, ReportVerdict, Taken},
        prelude::*,
    },
};

/// Past any of these, a call would hold up the others that share its statement.
const MOST_SHARED_REPORTS: usize = 32;
const MOST_SHARED_LOG_LINES: usize = 32;
const MOST_SHARED_BYTES: usize = 16 << 10;

/// Another server's reports on the same batch hold its lock for a millisecond or two.
const SHARED_TRIES: usize = 5;
const PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(1);

#[derive(Default, sqlx::FromRow)]
pub struct Applied {
    pub verdicts: Vec<ReportVerdict>,
    /// Of the children that the reports name, in order. One that was not started has none.
    pub child_ids: Option<Vec<Option<JobId>>>,
    /// The same for their callbacks.
    pub callback_places: Option<Vec<Option<i32>>>,
}

pub fn apply_report<Row: TransitionRow>(tenant: Tenant, report: &CheckedReport) -> Query<'_, Row> {
    sqlx::query_as(
        "select verdicts, child_ids, callback_places, changes from jobdock.apply_reports($1, array[$2])",
    )
    .bind(tenant.id())
    .bind(report)
}

/// A failure or a cancel can abort a whole batch, and a workflow report can be refused, so those are never shared.
pub fn is_shareable(reports: &[(WorkspaceId, CheckedReport)]) -> bool {
    let is_small = |report: &CheckedReport| {
        let logs = report.logs.as_deref().unwrap_or_default();
        let payloads = [&report.result, &report.metrics].into_iter().flatten().map(Json::text);
        let texts = payloads.chain(logs.iter().map(String::as_str)).chain(report.status_message.as_deref());
        logs.len() <= MOST_SHARED_LOG_LINES
            && report.failed_ids.is_none()
            && report.workflow.is_none()
            && texts.map(str::len).sum::<usize>() <= MOST_SHARED_BYTES
    };
    reports.len() <= MOST_SHARED_REPORTS
        && reports.iter().all(|(_, report)| {
            matches!(report.action, Action::Heartbeat | Action::Commit | Action::Complete) && is_small(report)
        })
}

pub struct Store {
    pub database: Arc<Database>,
    pub commits: Arc<Commits>,
}

impl Store {
    /// The reports are on distinct jobs. One that keeps meeting a lock waits for it on a connection of its own. The claim
    /// is made only if it can share the first commit.
    pub async fn report_shared(
        &self,
        reports: Vec<(WorkspaceId, CheckedReport)>,
        claim: Option<ClaimRequest>,
    ) -> Result<(Vec<ReportVerdict>, Option<Taken>)> {
        let (mut call, mut answer) = self.commits.share(Call { reports, claim, ..Call::default() }).await?;
        let (mut verdicts, taken) = (answer.verdicts.clone(), answer.taken.take());
        let mut tries = 1;
        while verdicts.contains(&None) {
            let left =
                call.reports.into_iter().zip(&answer.verdicts).filter(|(_, verdict)| verdict.is_none());
            call = Call { reports: left.map(|(report, _)| report).collect(), ..Call::default() };
            if answer.was_blocked || tries == SHARED_TRIES {
                answer.verdicts = Box::pin(self.report_alone(&call)).await?.into_iter().map(Some).collect();
            } else {
                tokio::time::sleep(PAUSE_FOR_A_LOCK).await;
                (call, answer) = self.commits.share(call).await?;
            }
            for (open, verdict) in verdicts.iter_mut().filter(|open| open.is_none()).zip(&answer.verdicts) {
                *open = *verdict;
            }
            tries += 1;
        }
        Ok((verdicts.into_iter().flatten().collect(), taken))
    }

    /// Reports may have to wait for a lock. If a worker for many workspaces sends a few, they use the connections of
    /// their job's workspace, so that its other reports do not wait behind them.
    pub async fn report_alone(&self, call: &Call) -> Result<Vec<ReportVerdict>> {
        let payer = match call.reports.len() <= MOST_SHARED_REPORTS {
            true => Payer::Workspace(call.reports[0].0),
            false => Payer::current(),
        };
        let answer =
            self.commits.alone(self.database.pool().permit_for(payer).await?, call, PATIENCE).await?;
        answer.verdicts.into_iter().collect::<Option<_>>().ok_or_else(locked)
    }

    pub async fn report_with_relatives(&self, tenant: Tenant, report: &CheckedReport) -> Result<Applied> {
        let permit = self.database.pool().permit_for(Payer::Workspace(tenant.id())).await?;
        Ok(self
            .database
            .transition_with(permit, apply_report(tenant, report))
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// Of those that exist.
    pub async fn workspaces_of(&self, jobs: &[JobId]) -> Result<Vec<(JobId, WorkspaceId)>> {
        let query = sqlx::query_as("select unnest(job_ids), workspace from jobdock.by_workspace($1)");
        Ok(query.bind(jobs).fetch_all(self.database.pool()).await?)
    }

    /// Among these running jobs, each of which goes with a workspace.
    pub async fn shortest_lease(&self, workspaces: &[WorkspaceId], jobs: &[JobId]) -> Result<Duration> {
        let query = sqlx::query_scalar("select jobdock.shortest_lease($1, $2)").bind(workspaces).bind(jobs);
        let seconds: Option<i32> = query.fetch_one(self.database.pool()).await?;
        Ok(Duration::from_secs(seconds.unwrap_or(0) as u64))
    }
}
