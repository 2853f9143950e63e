//! Reports that save steps, start children or suspend. The rules are in `sql/functions/workflow_reports.sql`.

use super::{CheckedReport, NewJob, ReportVerdict, Store};
use crate::{
    auth::{Reach, Tenant},
    database::{Change, Changes},
    model::{
        error::Result,
        id::JobId,
        json::Json,
        scalar::{Name, Seconds, Time},
    },
};

pub struct WorkflowReport {
    pub report: CheckedReport,
    pub step_names: Vec<Name>,
    pub step_values: Vec<Json>,
    pub callbacks: Vec<Name>,
    pub children: Vec<NewJob>,
    /// Of the children that are batches.
    pub items: Vec<NewJob>,
    pub wait_for: Vec<Name>,
    pub wakes_at_first: bool,
    /// Until a suspended job wakes, or until the attempt after a failure.
    pub delay: Option<Seconds>,
    pub wake_at: Option<Time>,
}

/// The three lists go together.
#[derive(Default)]
pub struct StepReports<'a> {
    pub reports: Vec<CheckedReport>,
    pub names: Vec<&'a str>,
    pub values: Vec<&'a str>,
}

#[derive(sqlx::FromRow)]
pub struct Applied {
    pub verdict: ReportVerdict,
    /// Goes with `children`. A child that was not started has none.
    pub child_ids: Option<Vec<Option<JobId>>>,
    /// Goes with `callbacks`.
    pub callback_places: Option<Vec<Option<i32>>>,
    changes: Option<Vec<Change>>,
}

impl Changes for Applied {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

impl Store {
    pub async fn report_workflow(&self, tenant: Tenant, report: &WorkflowReport) -> Result<Applied> {
        let query = sqlx::query_as(
            "select verdict, child_ids, callback_places, changes from jobdock.apply_workflow_report(
                report => $1, allowed => array[$2], step_names => $3, step_values => $4, callback_names => $5,
                children => $6, items => $7, wait_for => $8, wakes_at_first => $9,
                delay => make_interval(secs => $10), wake_at => $11)",
        )
        .bind(&report.report)
        .bind(tenant.id())
        .bind(&report.step_names)
        .bind(Vec::from_iter(report.step_values.iter().map(Json::text)))
        .bind(&report.callbacks)
        .bind(&report.children)
        .bind(&report.items)
        .bind(&report.wait_for)
        .bind(report.wakes_at_first)
        .bind(report.delay)
        .bind(report.wake_at);
        self.database.transition_one(query).await
    }

    /// Each heartbeat saves one step, and they are on distinct jobs. One without a verdict has changed nothing, and
    /// needs [`Store::report_workflow`].
    pub async fn report_steps(
        &self,
        reach: &Reach,
        heartbeats: &StepReports<'_>,
    ) -> Result<Vec<Option<ReportVerdict>>> {
        let query =
            sqlx::query_as("select verdicts, changes from jobdock.apply_step_reports($1, $2, $3, $4)")
                .bind(&heartbeats.reports)
                .bind(&heartbeats.names)
                .bind(&heartbeats.values)
                .bind(reach.ids());
        let (verdicts, _) = self.database.transition_one(query).await?;
        Ok(verdicts)
    }

    pub async fn cancel_child(&self, tenant: Tenant, parent: JobId, step: &str) -> Result<()> {
        let query = sqlx::query_as("select jobdock.cancel_child($1, $2, $3)");
        self.database.apply(query.bind(tenant.id()).bind(parent).bind(step)).await
    }

    /// Those of these steps that have started a child.
    pub async fn started_steps(&self, tenant: Tenant, parent: JobId, steps: &[&str]) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("select jobdock.started_steps($1, $2, $3)");
        Ok(query.bind(tenant.id()).bind(parent).bind(steps).fetch_all(self.database.pool()).await?)
    }

    pub async fn answer_callback(&self, tenant: Tenant, job: JobId, place: i32, answer: &Json) -> Result<()> {
        let query = sqlx::query_as("select jobdock.answer_callback($1, $2, $3, $4::json)");
        self.database.apply(query.bind(tenant.id()).bind(job).bind(place).bind(answer)).await
    }
}
