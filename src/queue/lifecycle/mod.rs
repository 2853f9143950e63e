//! How a job moves on without a report: cancel, retry, lapsed leases and the clock. The SQL here also has how every job
//! waits and ends.

mod cancel;
mod due_jobs;
mod leases;
mod retry;
mod store;

use std::sync::Arc;

use self::store::Store;
pub use self::{due_jobs::DueJobWaker, leases::LeaseReaper};
use crate::queue::{common::Common, jobs::Jobs, submit::Submits};

pub struct Lifecycle {
    jobs: Arc<Jobs>,
    submit: Arc<Submits>,
    store: Store,
}

impl Lifecycle {
    pub(super) fn new(common: &Common, jobs: Arc<Jobs>, submit: Arc<Submits>) -> Arc<Self> {
        Arc::new(Self { store: Store { database: common.database.clone() }, jobs, submit })
    }
}
