//! How a job moves on without a report: cancel, retry and the clock. The SQL has how every job waits and ends.

mod cancel;
mod due_jobs;
mod retry;
mod store;

use std::sync::Arc;

pub use self::due_jobs::DueJobWaker;
use self::store::Store;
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
