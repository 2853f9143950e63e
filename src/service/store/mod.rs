//! The queue's queries. The rules that must hold inside a transaction are functions in `sql/`.
//!
//! A query for a workspace's data takes proof that the caller may reach it. What spans all workspaces is in
//! [`upkeep`] and [`outbox`].

mod access;
mod cancel;
mod claims;
mod contexts;
mod files;
mod job_row;
mod job_transaction;
mod job_types;
mod jobs;
mod new_job;
mod outbox;
mod releases;
mod reports;
mod retry;
mod submit;
mod upkeep;
mod usage;
mod webhooks;
mod workers;
mod workflow_reports;
mod workspaces;

use std::sync::Arc;

use include_dir::{Dir, include_dir};

pub use self::{
    claims::ClaimedRow,
    contexts::{LinkRole, OutcomeRow},
    files::FileRow,
    job_row::JobRow,
    job_transaction::{JobTransaction, TransactionHandle},
    new_job::NewJob,
    outbox::DueDelivery,
    releases::Decider,
    reports::{CheckedReport, ReportVerdict},
    submit::{Admission, Submitted},
    upkeep::FollowUps,
    workflow_reports::WorkflowReport,
};
use crate::{
    database::{Coalescer, Database},
    model::{error::Result, id::JobId},
};

pub static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/service/store/sql");

pub struct Store {
    database: Arc<Database>,
    reads: Coalescer<JobId, Option<JobRow>>,
    submits: Coalescer<NewJob, (submit::Decided, NewJob)>,
}

impl Store {
    pub fn new(database: Arc<Database>) -> Self {
        let reads = database.coalescer(jobs::read_together);
        let submits = database.coalescer(submit::submit_together);
        Self { database, reads, submits }
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("select from jobdock.settings").execute(self.database.pool()).await?;
        Ok(())
    }
}
