//! Dependencies, steps, children and callbacks.

mod callbacks;
mod children;
mod contexts;
mod graph;
mod related_jobs;
mod store;
mod timeline;

use std::sync::Arc;

use self::store::Store;
pub use self::{children::NewChildren, related_jobs::RelatedJobsUpdater};
use crate::queue::{access::Access, common::Common, job_types::JobTypes, jobs::Jobs, submit::Submits};

pub struct Workflows {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    jobs: Arc<Jobs>,
    submit: Arc<Submits>,
    store: Store,
}

impl Workflows {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        jobs: Arc<Jobs>,
        submit: Arc<Submits>,
    ) -> Arc<Self> {
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, jobs, submit, store })
    }
}
