//! The queue's use cases. Each takes a [`Caller`], authorizes, validates, and asks the store, which is private.

mod audit;
mod bucket;
mod built_in_worker;
mod built_ins;
mod cache;
mod callbacks;
mod caller;
mod cancel;
mod children;
mod claims;
mod contexts;
mod documents;
mod downloads;
mod feeds;
mod files;
mod filters;
mod fingerprint;
mod input_checks;
mod inspection;
mod job_types;
mod jobs;
mod leases;
mod links;
mod members;
mod new_jobs;
mod object_writer;
mod objects;
mod outbox;
mod quotas;
mod readiness;
mod releases;
mod report_checks;
mod reports;
mod retry;
mod reviews;
mod rounds;
mod schedule_runs;
mod schedules;
#[path = "../queue/sql.rs"]
mod sql;
mod staffing;
mod store;
mod stream_event;
mod streams;
mod submit;
mod tokens;
mod traces;
mod upkeep;
mod uploads;
mod usage;
mod waiter;
mod waits;
mod webhooks;
mod workflow_reports;
mod workspaces;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::{
    bucket::Bucket,
    built_in_worker::BUILT_IN_WORKER,
    built_ins::{Binding, BuiltInRequest, BuiltIns, NeededFile},
    caller::Caller,
    downloads::Download,
    job_types::KnownType,
    objects::MovedFile,
    sql::SQL,
    store::{DueDelivery, FollowUps, JobTransaction, ReapRequest, Reaped, TransactionHandle},
    stream_event::StreamEvent,
    streams::EventStream,
    submit::Submission,
    traces::{TRACEPARENT, Traces},
    uploads::IncomingFile,
};
use self::{
    cache::Cache, claims::Claimers, feeds::Feeds, job_types::Catalogue, quotas::Quotas, readiness::LastReady,
    rounds::Readings, staffing::Staffing, store::Store,
};
use crate::{
    auth::{Credential, Keys, Oidc, Principal, Reach},
    budget::Budget,
    database::{Database, Subscription, Topic},
    model::{address::AddressGuard, error::Result, limits::Limits, workspace::Workspace},
};

pub struct Settings {
    /// Where clients reach the server, with no slash at the end.
    pub public_url: String,
    pub limits: Limits,
    pub address_guard: AddressGuard,
    pub traces: Traces,
    /// Where new files go. Without it, they go into the database.
    pub bucket: Option<Bucket>,
}

pub struct Service {
    pub settings: Settings,
    pub budget: Arc<Budget>,
    pub keys: Keys,
    pub oidc: Option<Oidc>,
    /// Ends waits and streams.
    pub stopping: CancellationToken,
    database: Arc<Database>,
    store: Arc<Store>,
    built_ins: Box<dyn BuiltIns>,
    /// Jobdock's own tokens as they were sent, which spares checking a signature on every request.
    bearers: Cache<String, Arc<Principal>>,
    principals: Cache<Credential, Arc<Principal>>,
    /// By id and by lower-case name.
    workspaces: Cache<String, Arc<Workspace>>,
    /// The first few workspaces of a reach.
    choices: Cache<Reach, Arc<[Workspace]>>,
    catalogue: Cache<(), Arc<Catalogue>>,
    /// With the stamp that the job types had when it was read.
    last_catalogue: Mutex<Option<(Vec<u8>, Arc<Catalogue>)>>,
    staffing: Cache<(), Arc<Staffing>>,
    quotas: Quotas,
    claimers: Claimers,
    feeds: Feeds,
    readings: Readings,
    last_ready: LastReady,
    /// Why this server is about to stop.
    farewell: std::sync::OnceLock<String>,
}

impl Service {
    pub fn new(
        database: Arc<Database>,
        built_ins: Box<dyn BuiltIns>,
        settings: Settings,
        keys: Keys,
        oidc: Option<Oidc>,
    ) -> Arc<Self> {
        let hub = database.hub().clone();
        Arc::new(Self {
            budget: Budget::new(&settings.limits),
            feeds: Feeds::new(&hub),
            readings: Readings::new(&settings.limits),
            settings,
            keys,
            oidc,
            stopping: CancellationToken::new(),
            store: Arc::new(Store::new(database.clone())),
            database,
            built_ins,
            bearers: Cache::new(&hub),
            principals: Cache::new(&hub),
            workspaces: Cache::new(&hub),
            choices: Cache::new(&hub),
            catalogue: Cache::new(&hub),
            last_catalogue: Mutex::default(),
            staffing: Cache::new(&hub),
            quotas: Quotas::default(),
            claimers: Claimers::default(),
            last_ready: LastReady::default(),
            farewell: Default::default(),
        })
    }

    /// Resolves while the database cannot be reached.
    pub async fn database_away(&self) {
        self.database.health().away().await;
    }

    /// Gives up on `work` if the database goes away, as its connection may then never answer.
    pub async fn unless_database_away<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.database.health().unless_away(work).await
    }

    /// Subscribe first, then read: a change in between is then not missed.
    pub fn subscribe(&self, topics: impl IntoIterator<Item = Topic>) -> Subscription {
        self.database.hub().subscribe(topics)
    }

    fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    fn url(&self, path: std::fmt::Arguments) -> String {
        format!("{}{path}", self.settings.public_url)
    }
}
