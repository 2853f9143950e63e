//! Claims and reports.

use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use uuid::Uuid;

use super::{Changes, Query, Store, change::Change};
use crate::{
    auth::{Reach, Tenant},
    model::{
        error::Result,
        id::JobId,
        json::Json,
        scalar::{Count, Credits, Name, Note},
        worker::{Action, ClaimedJob, Worker},
    },
};

/// A report that has been checked.
#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.report")]
pub struct ReportRow {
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
pub enum Verdict {
    Ok,
    /// The same report has closed this attempt before.
    Repeated,
    CancelRequested,
    LeaseLost,
    RequeueAfterCommit,
    CancelledUnasked,
}

#[derive(sqlx::FromRow)]
struct ClaimedRow {
    #[sqlx(flatten)]
    job: ClaimedJob,
    changes: Option<Vec<Change>>,
}

impl Changes for ClaimedRow {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

pub(super) fn apply_reports<'q>(
    reach: &'q Reach,
    reports: &'q [ReportRow],
) -> Query<'q, (Vec<Verdict>, Option<Vec<Change>>)> {
    sqlx::query_as("select verdicts, changes from jobdock.apply_reports($1, $2)")
        .bind(reports)
        .bind(reach.ids())
}

/// Alternates between workspaces, for workers that run their jobs one after another.
fn in_turns(jobs: impl Iterator<Item = ClaimedJob>) -> Vec<ClaimedJob> {
    let mut places = HashMap::new();
    let mut placed: Vec<_> = jobs
        .map(|job| (*places.entry(job.workspace_id).and_modify(|place| *place += 1).or_insert(0), job))
        .collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, job)| job).collect()
}

impl Store {
    pub async fn claim(
        &self,
        reach: &Reach,
        types: &[String],
        most: i32,
        lease_seconds: i32,
        worker: &str,
    ) -> Result<Vec<ClaimedJob>> {
        let query = sqlx::query_as::<_, ClaimedRow>(
            "select job_id, workspace_id, type, input, coalesce(input_file_ids, '{}') as input_file_ids, attempt,
                lease::text, lease_expires_at, changes
            from jobdock.claim($1, $2, $3, $4, $5)",
        );
        let rows = self
            .transition(query.bind(types).bind(reach.ids()).bind(most).bind(lease_seconds).bind(worker))
            .await?;
        Ok(in_turns(rows.into_iter().map(|row| row.job)))
    }

    /// The reports must be on distinct jobs.
    pub async fn report(&self, reach: &Reach, reports: &[ReportRow]) -> Result<Vec<Verdict>> {
        Ok(self.transition_one(apply_reports(reach, reports)).await?.0)
    }

    /// The shortest lease among these running jobs.
    pub async fn shortest_lease(&self, reach: &Reach, jobs: &[JobId]) -> Result<Duration> {
        let seconds: Option<i32> = sqlx::query_scalar(
            "select min(lease_seconds) from jobdock.read_jobs($1) job join jobdock.running_jobs running
                on running.workspace_id operator(jobdock.===) job.workspace_id and running.job_id = job.id
            where jobdock.may_reach($2, job.workspace_id)",
        )
        .bind(jobs)
        .bind(reach.ids())
        .fetch_one(&self.pool)
        .await?;
        Ok(Duration::from_secs(seconds.unwrap_or(0) as u64))
    }

    pub async fn note_worker(
        &self,
        reach: &Reach,
        subject: &str,
        name: &str,
        types: &[String],
    ) -> Result<()> {
        sqlx::query(
            "insert into jobdock.workers (token_subject, name, scope_hash, types, workspace_ids, last_seen_at)
            values ($1, $2, md5($3::text[]::text || coalesce($4::uuid[]::text, '')), $3, $4, now())
            on conflict (token_subject, name, scope_hash) do update set last_seen_at = now()",
        )
        .bind(subject)
        .bind(name)
        .bind(types)
        .bind(reach.ids())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn workers(&self, tenant: Tenant, after: Option<&str>, most: i32) -> Result<Vec<Worker>> {
        let query = sqlx::query_as(
            "with sightings as (
                select name as worker, unnest(types) as type, 0 as running, last_seen_at from jobdock.workers
                where jobdock.may_reach(workspace_ids, $1) and last_seen_at > now() - interval '5 minutes'
                union all
                select job.worker, job.type, 1, lease_expires_at - make_interval(secs => lease_seconds)
                from jobdock.running_jobs running join jobdock.jobs job on job.id = running.job_id
                where running.workspace_id = $1 and lease_seconds is not null
            )
            select worker, array_agg(distinct type) as types, sum(running) as running, max(last_seen_at) as last_seen_at
            from sightings where $2::text is null or worker > $2
            group by worker order by worker limit $3",
        );
        Ok(query.bind(tenant.id()).bind(after).bind(most).fetch_all(&self.pool).await?)
    }
}
