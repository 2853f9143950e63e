//! The queue's queries. The rules that must hold inside a transaction are functions in `sql/`.
//!
//! A query for a workspace's data takes proof that the caller may reach it. What spans all workspaces is in
//! [`upkeep`], [`outbox`] and [`file_objects`].

mod access;
mod audit;
mod bulk;
mod cancel;
mod claims;
mod contexts;
mod file_objects;
mod files;
mod filters;
mod inspection;
mod job_row;
mod job_transaction;
mod job_types;
mod jobs;
mod new_job;
mod outbox;
mod releases;
mod reports;
mod retry;
mod schedules;
mod shared_reports;
mod submit;
mod upkeep;
mod usage;
mod webhooks;
mod workers;
mod workflow_reports;
mod workspaces;

use std::{sync::Arc, time::Duration};

pub use self::{
    bulk::BulkOrder,
    claims::{ClaimFilter, ClaimRequest, ClaimedRow, Shortfall},
    contexts::{LinkRole, OutcomeRow},
    files::FileRow,
    job_row::JobRow,
    job_transaction::{JobTransaction, TransactionHandle},
    new_job::NewJob,
    outbox::DueDelivery,
    releases::Decider,
    reports::{Applied, CheckedReport, ReportVerdict, WorkflowReport},
    schedules::{EditedSchedule, PlannedRun, ScheduleRow},
    submit::{Admission, Submitted},
    upkeep::{FollowUps, ReapRequest, Reaped},
    webhooks::SealedHeaders,
};
use crate::{
    database::{Coalescer, Database},
    model::{
        error::Result,
        id::{JobId, WorkspaceId},
    },
};

pub struct Store {
    database: Arc<Database>,
    reads: Coalescer<JobId, Option<JobRow>>,
    submits: Coalescer<NewJob, submit::Returned>,
    claims: Coalescer<ClaimRequest, claims::Taken>,
    reports: Coalescer<shared_reports::SharedReport, shared_reports::SharedVerdict>,
    /// The workspaces in which a submit has lately had to wait for a key. Theirs would hold up a shared statement.
    contested: moka::future::Cache<WorkspaceId, ()>,
}

impl Store {
    pub fn new(database: Arc<Database>) -> Self {
        Self {
            reads: database.coalescer(jobs::read_together),
            submits: database.coalescer(submit::submit_together),
            claims: database.coalescer(claims::claim_together),
            reports: database.coalescer(shared_reports::report_together),
            contested: moka::future::Cache::builder().time_to_live(Duration::from_secs(10)).build(),
            database,
        }
    }

    pub async fn is_read_only(&self) -> Result<bool> {
        let query = sqlx::query_scalar("select current_setting('transaction_read_only')::boolean");
        Ok(query.fetch_one(self.database.pool()).await?)
    }
}
