//! Reporting. The rules are in `sql/functions/reports.sql`.

use std::time::Duration;

use futures_util::future::try_join_all;
use uuid::Uuid;

use super::{
    Store,
    shared_reports::{MOST_REPORTS, are_shareable},
};
use crate::{
    auth::Reach,
    budget::Payer,
    database::{Change, Query},
    model::{
        error::Result,
        id::JobId,
        json::Json,
        scalar::{Count, Credits, Name, Note},
        worker::Action,
    },
};

/// The composite type `report`. Older servers send it too, so its fields never change.
#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "jobdock.report")]
pub struct CheckedReport {
    pub job_id: JobId,
    pub lease: Option<Uuid>,
    pub action: Action,
    pub stage: Option<Name>,
    pub progress: Option<i32>,
    pub status_message: Option<Note>,
    pub total_items: Option<Count>,
    pub processed_items: Option<Count>,
    pub success_items: Option<Count>,
    pub failed_items: Option<Count>,
    pub logs: Option<Vec<String>>,
    pub result: Option<Json>,
    pub metrics: Option<Json>,
    pub degraded: bool,
    pub credits: Option<Credits>,
    pub error: Option<String>,
    pub error_details: Option<Json>,
    pub failed_ids: Option<Vec<Name>>,
    pub retry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum ReportVerdict {
    Ok,
    /// The same report has closed this attempt before.
    Repeated,
    CancelRequested,
    LeaseLost,
    RequeueAfterCommit,
    SuspendAfterCommit,
    CancelledUnasked,
}

pub(super) fn apply_reports<'q>(
    reach: &'q Reach,
    reports: &'q [CheckedReport],
) -> Query<'q, (Vec<ReportVerdict>, Option<Vec<Change>>)> {
    sqlx::query_as("select verdicts, changes from jobdock.apply_reports($1, $2)")
        .bind(reports)
        .bind(reach.ids())
}

impl Store {
    /// The reports must be on distinct jobs.
    pub async fn report(&self, reach: &Reach, reports: &[CheckedReport]) -> Result<Vec<ReportVerdict>> {
        if are_shareable(reach, reports) {
            return try_join_all(reports.iter().map(|report| self.report_shared(reach, report))).await;
        }
        self.report_alone(reach, reports).await
    }

    pub(super) async fn report_alone(
        &self,
        reach: &Reach,
        reports: &[CheckedReport],
    ) -> Result<Vec<ReportVerdict>> {
        let permit = self.database.pool().permit_for(self.payer_of(reports).await?).await?;
        let answer = self.database.transition_with(permit, apply_reports(reach, reports)).await?;
        Ok(answer.into_iter().flat_map(|(verdicts, _)| verdicts).collect())
    }

    /// Reports may have to wait for a lock. If a worker for many workspaces sends a few, they use the connections of
    /// their job's workspace, so that its other reports do not wait behind them.
    async fn payer_of(&self, reports: &[CheckedReport]) -> Result<Payer> {
        let payer = Payer::current();
        if matches!(payer, Payer::Workspace(_)) || reports.len() > MOST_REPORTS {
            return Ok(payer);
        }
        let job = self.reads.read(reports[0].job_id).await?;
        Ok(job
            .filter(|job| job.lease == reports[0].lease)
            .map_or(payer, |job| Payer::Workspace(job.workspace_id)))
    }

    /// The shortest lease among these running jobs.
    pub async fn shortest_lease(&self, reach: &Reach, jobs: &[JobId]) -> Result<Duration> {
        let query = sqlx::query_scalar("select jobdock.shortest_lease($1, $2)").bind(jobs).bind(reach.ids());
        let seconds: Option<i32> = query.fetch_one(self.database.pool()).await?;
        Ok(Duration::from_secs(seconds.unwrap_or(0) as u64))
    }
}
