//! Reading jobs.

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Store, announcer::Announcer};
use crate::{
    auth::{Reach, Tenant},
    model::{
        error::Result,
        id::{FileId, JobId, SpecId, WorkspaceId},
        job::{JobStatus, LogEntry, OutputFile, ReleaseStatus, WebhookStatus},
        job_request::{ListJobs, Statuses},
        json::Json,
        page::Window,
    },
};

/// A job as it is stored, held data included. It is not serializable: the service makes the document.
#[derive(Clone, sqlx::FromRow)]
pub struct JobRow {
    pub id: JobId,
    pub workspace_id: WorkspaceId,
    #[sqlx(rename = "type")]
    pub job_type: String,
    pub status: JobStatus,
    pub awaits_decision: bool,
    pub version: i64,
    pub created_by: String,
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub metadata: Option<Json>,
    pub input: Option<Json>,
    pub input_file_ids: Option<Vec<FileId>>,
    pub size: i64,
    pub priority: i32,
    pub attempt: i32,
    pub max_attempts: i32,
    pub worker: Option<String>,
    pub lease: Option<Uuid>,
    pub stage: Option<String>,
    pub progress: i32,
    pub status_message: Option<String>,
    pub total_items: Option<i64>,
    pub processed_items: Option<i64>,
    pub success_items: Option<i64>,
    pub failed_items: Option<i64>,
    pub result: Option<Json>,
    #[sqlx(json(nullable))]
    pub output_files: Option<Vec<OutputFile>>,
    pub metrics: Option<Json>,
    pub degraded: bool,
    pub error: Option<String>,
    pub error_details: Option<serde_json::Value>,
    pub failed_ids: Option<Vec<String>>,
    pub credits: Option<f64>,
    pub parent_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    pub spec_revision: Option<i32>,
    pub release_id: Option<JobId>,
    pub source_id: Option<JobId>,
    pub retry_of: Option<JobId>,
    pub release_status: Option<ReleaseStatus>,
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
    pub decision_note: Option<String>,
    pub webhook_status: Option<WebhookStatus>,
    pub webhook_expected: bool,
    pub run_at: Option<DateTime<Utc>>,
    pub start_by: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    pub cancel_requested_at: Option<DateTime<Utc>>,
    /// The database's clock.
    pub read_at: DateTime<Utc>,
}

/// Selects a [`JobRow`]. A `summary` leaves out the two payloads, which may be large.
macro_rules! select_job {
    (summary $rest:literal) => { select_job!(@ "null::json as input, null::json as result", $rest) };
    ($rest:literal) => { select_job!(@ "input, result", $rest) };
    (@ $payloads:literal, $rest:literal) => {
        concat!(
            "select id, workspace_id, type, status, version, created_by, ref, metadata, input_file_ids, size,
                priority, attempt, max_attempts, worker, lease, stage, progress, status_message, total_items,
                processed_items, success_items, failed_items, output_files, metrics, degraded, error, error_details,
                failed_ids, credits, parent_id, spec_id, spec_revision, release_id, source_id, retry_of, release_status,
                decided_by, decided_at, decision_note, webhook_status, webhook_expected, run_at, start_by, created_at,
                updated_at, started_at, ended_at, cancel_requested_at, awaits_decision, read_at, ",
            $payloads, " ", $rest
        )
    };
}
pub(super) use select_job;

#[derive(sqlx::FromRow)]
pub struct ItemRow {
    pub item_index: i32,
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub id: JobId,
    pub status: JobStatus,
    pub result: Option<Json>,
    pub error: Option<String>,
    pub release_id: Option<JobId>,
    pub release_status: Option<ReleaseStatus>,
    /// It is past the page's size, and only shows that another page follows.
    pub overflows: bool,
}

/// A place for each id, empty if there is no such job.
fn in_order(ids: &[JobId], rows: Vec<JobRow>) -> impl Iterator<Item = Option<JobRow>> {
    let found: HashMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();
    ids.iter().map(move |id| found.get(id).cloned())
}

pub(super) fn read_together<'a>(
    connection: &'a mut PgConnection,
    _: &'a Announcer,
    ids: Vec<JobId>,
) -> BoxFuture<'a, Result<Vec<Option<JobRow>>>> {
    Box::pin(async move {
        let query = sqlx::query_as(select_job!("from jobdock.read_jobs($1)")).bind(&ids);
        let rows = query.fetch_all(connection).await?;
        Ok(in_order(&ids, rows).collect())
    })
}

impl Store {
    pub async fn job(&self, reach: &Reach, id: JobId) -> Result<Option<JobRow>> {
        Ok(self.reads.call(id).await?.filter(|row| reach.includes(row.workspace_id)))
    }

    /// Those that exist, oldest first.
    pub async fn jobs(&self, tenant: Tenant, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!("from jobdock.read_jobs($1) where workspace_id = $2"));
        Ok(query.bind(ids).bind(tenant.id()).fetch_all(&self.pool).await?)
    }

    /// Those that exist, in the order given.
    pub async fn job_summaries(&self, reach: &Reach, ids: &[JobId]) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(
            select_job!(summary "from jobdock.read_jobs($1) where jobdock.may_reach($2, workspace_id)"),
        );
        Ok(in_order(ids, query.bind(ids).bind(reach.ids()).fetch_all(&self.pool).await?).flatten().collect())
    }

    pub async fn list_jobs(
        &self,
        tenant: Tenant,
        filter: &ListJobs,
        window: &Window<JobId>,
    ) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(
            select_job!(summary "from jobdock.list_jobs($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"),
        )
        .bind(tenant.id())
        .bind(Statuses::or_all(&filter.status))
        .bind(&filter.job_type)
        .bind(&filter.reference)
        .bind(filter.spec_id)
        .bind(filter.parent_job_id)
        .bind(filter.created_after)
        .bind(filter.created_before)
        .bind(window.after)
        .bind(window.fetch());
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Release jobs whose source has completed, oldest first.
    pub async fn undecided_jobs(&self, tenant: Tenant, window: &Window<JobId>) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!(summary
            "from jobdock.read_jobs(array(
                select job_id from jobdock.pending_jobs
                where awaits = 'decision' and workspace_id = $1 and job_id > $2 order by job_id limit $3))"
        ));
        let after = window.after.unwrap_or(JobId(Uuid::nil()));
        Ok(query.bind(tenant.id()).bind(after).bind(window.fetch()).fetch_all(&self.pool).await?)
    }

    pub async fn items(
        &self,
        tenant: Tenant,
        batch: JobId,
        statuses: &[JobStatus],
        window: &Window<i32>,
    ) -> Result<Vec<ItemRow>> {
        let query = sqlx::query_as(
            "select item_index, ref, id, status, result, error, release_id, release_status, overflows
            from jobdock.read_items($1, $2, $3, $4, $5)",
        );
        let query = query.bind(tenant.id()).bind(batch).bind(statuses).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(&self.pool).await?)
    }

    pub async fn log(&self, tenant: Tenant, job: JobId, window: &Window<i32>) -> Result<Vec<LogEntry>> {
        let query = sqlx::query_as(
            "select entry, at, attempt, kind, actor, message from jobdock.log_entries
            where workspace_id = $1 and job_id = $2 and entry > $3 order by entry limit $4",
        );
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(&self.pool).await?)
    }
}
