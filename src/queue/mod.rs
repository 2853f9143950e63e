//! The queue: one folder for each feature, with its rules, its private queries (`store`), its SQL and its background
//! task. A feature owns its state, and uses only those that are made before it in [`Service::new`]. One that has only
//! a few short queries does without a store.
//!
//! A use case takes a [`Caller`], authorizes, validates, and asks its store. A query for a workspace's data takes proof
//! that the caller may reach it.

mod access;
mod audit;
mod batches;
mod built_in_worker;
mod bulk;
mod claims;
mod commits;
mod common;
mod events;
mod files;
mod job_types;
mod jobs;
mod keys_and_rates;
mod leases;
mod lifecycle;
mod new_jobs;
pub mod prelude;
mod progress_links;
mod readiness;
mod reports;
mod retention;
mod reviews;
mod schedules;
mod sql;
mod submit;
mod usage;
mod webhooks;
mod workers;
mod workflows;

use std::sync::Arc;

pub use self::{
    access::Caller,
    built_in_worker::{BUILT_IN_WORKER, JobTransaction, TransactionHandle},
    common::{Common, Settings, TRACEPARENT, Traces},
    events::{EventStream, StreamEvent},
    files::{Bucket, Download, IncomingFile, MovedFile},
    job_types::{Binding, BuiltInRequest, BuiltIns, KnownType, NeededFile},
    sql::SQL,
    submit::Submission,
    webhooks::WebhookSecret,
};
use self::{
    access::{Access, KeyRefresher},
    audit::Audit,
    batches::Batches,
    built_in_worker::BuiltInWorker,
    bulk::Bulk,
    claims::{CapWatcher, Claims},
    commits::Commits,
    events::{Events, ReadingsExpirer},
    files::{Files, ObjectRemover},
    job_types::JobTypes,
    jobs::Jobs,
    keys_and_rates::{KeysAndRates, WaitlistAdvancer},
    leases::LeaseReaper,
    lifecycle::{DueJobWaker, Lifecycle},
    progress_links::ProgressLinks,
    readiness::{Readiness, UpgradeWatcher},
    reports::Reporting,
    retention::ExpiredDataRemover,
    reviews::Reviews,
    schedules::{Scheduler, Schedules},
    submit::{InputChecker, Submits},
    usage::Statistics,
    webhooks::{Deliverer, DeliveryWaker, EventSpreader, Webhooks},
    workers::Workers,
    workflows::{RelatedJobsUpdater, Workflows},
};
use crate::auth::Oidc;

/// The one service layer, which REST, MCP and the command line all call.
pub struct Service {
    pub common: Arc<Common>,
    pub access: Arc<Access>,
    pub audit: Arc<Audit>,
    pub job_types: Arc<JobTypes>,
    pub workers: Arc<Workers>,
    pub keys_and_rates: Arc<KeysAndRates>,

    pub jobs: Arc<Jobs>,
    pub files: Arc<Files>,
    pub submit: Arc<Submits>,
    pub workflows: Arc<Workflows>,
    pub reports: Arc<Reporting>,
    pub claims: Arc<Claims>,
    pub lifecycle: Arc<Lifecycle>,
    pub bulk: Arc<Bulk>,
    pub reviews: Arc<Reviews>,
    pub schedules: Arc<Schedules>,
    pub webhooks: Arc<Webhooks>,
    pub events: Arc<Events>,
    pub progress_links: Arc<ProgressLinks>,
    pub usage: Arc<Statistics>,
    pub readiness: Arc<Readiness>,
    pub built_in_worker: Arc<BuiltInWorker>,
}

impl Service {
    pub fn new(
        common: Arc<Common>,
        built_ins: Box<dyn BuiltIns>,
        oidc: Option<Oidc>,
        bucket: Option<Bucket>,
    ) -> Arc<Self> {
        let access = Access::new(common.clone(), oidc);
        let audit = Audit::new(&common, access.clone());
        let job_types = JobTypes::new(common.clone(), access.clone(), built_ins);
        let workers = Workers::new(common.clone(), access.clone(), job_types.clone());
        let keys_and_rates = KeysAndRates::new(&common, access.clone());
        let batches = Batches::new(&common);
        let jobs = Jobs::new(
            common.clone(),
            access.clone(),
            job_types.clone(),
            workers.clone(),
            keys_and_rates.clone(),
            batches.clone(),
        );
        let files = Files::new(common.clone(), access.clone(), jobs.clone(), bucket);
        let commits = Commits::new(&common, access.clone());
        let submit = Submits::new(
            common.clone(),
            access.clone(),
            job_types.clone(),
            jobs.clone(),
            files.clone(),
            commits.clone(),
        );
        let workflows =
            Workflows::new(common.clone(), access.clone(), job_types.clone(), jobs.clone(), submit.clone());
        let reports =
            Reporting::new(common.clone(), access.clone(), jobs.clone(), workflows.clone(), commits.clone());
        let claims = Claims::new(
            common.clone(),
            access.clone(),
            job_types.clone(),
            workers.clone(),
            workflows.clone(),
            reports.clone(),
            commits,
        );
        let lifecycle = Lifecycle::new(&common, jobs.clone(), submit.clone());
        let bulk = Bulk::new(&common, access.clone(), jobs.clone());
        let reviews = Reviews::new(
            common.clone(),
            access.clone(),
            job_types.clone(),
            jobs.clone(),
            files.clone(),
            workflows.clone(),
        );
        let schedules =
            Schedules::new(&common, access.clone(), job_types.clone(), jobs.clone(), submit.clone());
        let webhooks =
            Webhooks::new(common.clone(), access.clone(), job_types.clone(), jobs.clone(), schedules.clone());
        let events = Events::new(common.clone(), access.clone(), job_types.clone(), jobs.clone());
        let progress_links = ProgressLinks::new(common.clone(), access.clone(), jobs.clone(), events.clone());
        let usage = Statistics::new(common.clone(), access.clone(), job_types.clone(), files.clone());
        let readiness = Readiness::new(common.clone(), claims.clone());
        let built_in_worker = BuiltInWorker::new(common.clone(), reports.clone(), claims.clone());
        Arc::new(Self {
            common,
            access,
            audit,
            job_types,
            workers,
            keys_and_rates,
            jobs,
            files,
            submit,
            workflows,
            reports,
            claims,
            lifecycle,
            bulk,
            reviews,
            schedules,
            webhooks,
            events,
            progress_links,
            usage,
            readiness,
            built_in_worker,
        })
    }

    pub fn start_background_tasks(&self, webhook_retry_seconds: Vec<f64>) {
        let common = &self.common;
        common.spawn(KeyRefresher(self.access.clone()));
        common.spawn(LeaseReaper::new(common));
        common.spawn(DueJobWaker(self.lifecycle.clone()));
        common.spawn(Scheduler(self.schedules.clone()));
        common.spawn(WaitlistAdvancer(self.keys_and_rates.clone()));
        common.spawn(CapWatcher(common.clone()));
        common.spawn(InputChecker(self.submit.clone()));
        common.spawn(RelatedJobsUpdater::new(self.workflows.clone()));
        common.spawn(ExpiredDataRemover(common.clone()));
        common.spawn(ObjectRemover::new(self.files.clone()));
        common.spawn(ReadingsExpirer(self.events.clone()));
        common.spawn(EventSpreader(self.webhooks.clone()));
        common.spawn(DeliveryWaker(self.webhooks.clone()));
        common.spawn(Deliverer::new(self.webhooks.clone(), webhook_retry_seconds));
        common.spawn(UpgradeWatcher(self.readiness.clone()));
    }
}
