//! People in the loop: releasing a result, approving a start, and asking for changes.

mod decisions;
mod review;
mod review_links;
mod store;

use std::sync::Arc;

use self::store::Store;
use crate::queue::{
    access::Access, common::Common, files::Files, job_types::JobTypes, jobs::Jobs, workflows::Workflows,
};

pub struct Reviews {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    jobs: Arc<Jobs>,
    files: Arc<Files>,
    workflows: Arc<Workflows>,
    store: Store,
}

impl Reviews {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        jobs: Arc<Jobs>,
        files: Arc<Files>,
        workflows: Arc<Workflows>,
    ) -> Arc<Self> {
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, jobs, files, workflows, store })
    }
}
