//! The use cases. Each takes a [`Caller`], authorizes, validates, and asks the store to transact.

mod acting;
mod cache;
mod caller;
mod claiming;
mod documents;
mod files;
mod inputs;
mod job_types;
mod jobs;
mod members;
mod quotas;
mod receiving;
mod reporting;
mod rows;
mod specs;
mod streams;
mod submitting;
mod tokens;
mod usage;
mod waiting;
mod webhooks;
mod workspaces;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::{cache::Cache, claiming::Claimers, job_types::Catalogue, quotas::Quotas};
pub use self::{
    caller::Caller,
    files::Download,
    receiving::Receiver,
    streams::{EventStream, StreamEvent},
    submitting::Submission,
};
use crate::{
    auth::{Credential, Keys, Oidc, Principal, Reach},
    model::{address::AddressGuard, error::Result, limits::Limits, workspace::Workspace},
    store::Store,
};

pub struct Settings {
    /// Where clients reach the server, with no slash at the end.
    pub public_url: String,
    pub limits: Limits,
    pub address_guard: AddressGuard,
}

pub struct Service {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub keys: Keys,
    pub oidc: Option<Oidc>,
    /// Ends waits and streams.
    pub stopping: CancellationToken,
    /// Jobdock's own tokens as they were sent, which spares checking a signature on every request.
    bearers: Cache<String, Arc<Principal>>,
    principals: Cache<Credential, Arc<Principal>>,
    /// By id and by lower-case name.
    workspaces: Cache<String, Arc<Workspace>>,
    /// The first few workspaces of a reach.
    choices: Cache<Reach, Arc<[Workspace]>>,
    catalogue: Cache<(), Arc<Catalogue>>,
    quotas: Quotas,
    claimers: Claimers,
}

impl Service {
    pub fn new(store: Store, settings: Settings, keys: Keys, oidc: Option<Oidc>) -> Arc<Self> {
        let hub = store.hub().clone();
        Arc::new(Self {
            store: Arc::new(store),
            settings,
            keys,
            oidc,
            stopping: CancellationToken::new(),
            bearers: Cache::new(&hub),
            principals: Cache::new(&hub),
            workspaces: Cache::new(&hub),
            choices: Cache::new(&hub),
            catalogue: Cache::new(&hub),
            quotas: Quotas::default(),
            claimers: Claimers::default(),
        })
    }

    /// Resolves while the database cannot be reached.
    pub async fn database_away(&self) {
        self.store.away().await;
    }

    pub async fn check_ready(&self) -> Result<()> {
        self.store.ping().await
    }

    fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    fn url(&self, path: std::fmt::Arguments) -> String {
        format!("{}{path}", self.settings.public_url)
    }
}
