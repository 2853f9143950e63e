//! Who may do what: tokens, members, workspaces, their quotas, and signed URLs.

mod authorization;
mod caller;
mod long_poll;
mod members;
mod quotas;
mod signed_urls;
mod store;
mod tokens;
mod workspaces;

pub use self::{
    caller::Caller,
    long_poll::Waiter,
    members::KeyRefresher,
    signed_urls::{bad_link, lasting_credential},
};
use self::{quotas::Quotas, store::Store};
use crate::{
    auth::{Credential, Oidc, Principal},
    model::workspace::Workspace,
    queue::{common::Cache, prelude::*},
};

pub struct Access {
    common: Arc<Common>,
    pub oidc: Option<Oidc>,
    /// Jobdock's own tokens as they were sent, which spares checking a signature on every request.
    bearers: Cache<String, Arc<Principal>>,
    principals: Cache<Credential, Arc<Principal>>,
    /// By id and by lower-case name.
    workspaces: Cache<String, Arc<Workspace>>,
    /// Nearly every request asks by id, so this spares it the id's text.
    workspaces_by_id: Cache<WorkspaceId, Arc<Workspace>>,
    /// The first few workspaces of a reach.
    choices: Cache<Reach, Arc<[Workspace]>>,
    quotas: Quotas,
    store: Store,
}

impl Access {
    pub(super) fn new(common: Arc<Common>, oidc: Option<Oidc>) -> Arc<Self> {
        Arc::new(Self {
            bearers: Cache::new(common.database.hub()),
            principals: Cache::new(common.database.hub()),
            workspaces: Cache::new(common.database.hub()),
            workspaces_by_id: Cache::new(common.database.hub()),
            choices: Cache::new(common.database.hub()),
            quotas: Quotas::default(),
            store: Store { database: common.database.clone() },
            common,
            oidc,
        })
    }
}
