//! Who is calling, and in which workspace.

use std::sync::{Arc, OnceLock};

use chrono::Utc;

use super::Service;
use crate::{
    auth::{Credential, Keys, Principal, Reach, Tenant},
    budget::{Account, Payer},
    model::{
        access::{AllowedTypes, Identity, Scope, Scopes},
        arguments::WORKSPACE_KEY,
        error::{Code, Error, Result},
        id::WorkspaceId,
        scalar::Name,
        workspace::Workspace,
    },
};

const MOST_CHOICES: i32 = 50;
const EVERY_WORKSPACE: &str = "*";

#[derive(Clone)]
pub struct Caller {
    pub(super) principal: Arc<Principal>,
    /// The `workspaceId` of the call: an id or a name.
    pub(super) workspace: Option<String>,
    /// As the call had it, and not checked yet.
    pub(super) traceparent: Option<Box<str>>,
    /// The workspace against whose rate this call has been counted.
    counted_in: Arc<OnceLock<WorkspaceId>>,
}

impl Caller {
    /// Jobdock itself, or an operator with the database at hand.
    pub fn system(subject: &str) -> Self {
        Self::new(Arc::new(Principal::system(subject)))
    }

    fn new(principal: Arc<Principal>) -> Self {
        Self { principal, workspace: None, traceparent: None, counted_in: Arc::default() }
    }

    fn unless_expired(principal: Arc<Principal>) -> Result<Self> {
        (principal.expires_at > Utc::now())
            .then(|| Self::new(principal))
            .ok_or_else(|| Error::bad_token("it has expired"))
    }

    pub(super) fn is_system(&self) -> bool {
        self.principal.credential == Credential::System
    }

    pub fn within(self, workspace: Option<Name>) -> Result<Self> {
        match (&self.workspace, workspace) {
            (Some(first), Some(second)) if *first != *second => {
                Err(Error::invalid(WORKSPACE_KEY, "is given twice, and differs"))
            }
            (_, Some(workspace)) => Ok(Self { workspace: Some(workspace.0), ..self }),
            (_, None) => Ok(self),
        }
    }

    pub fn in_trace(self, traceparent: Option<&str>) -> Self {
        Self { traceparent: traceparent.map(Box::from).or(self.traceparent), ..self }
    }

    pub fn has_anywhere(&self, scope: Scope) -> bool {
        self.principal.has_anywhere(scope)
    }

    pub fn identity(&self) -> Identity {
        let Principal { subject, expires_at, .. } = &*self.principal;
        Identity {
            subject: subject.clone(),
            global_scopes: self.principal.everywhere().list(),
            types: self.types().names().map(Vec::from),
            expires_at: *expires_at,
        }
    }

    pub fn types(&self) -> &AllowedTypes {
        &self.principal.types
    }

    pub fn has_one_workspace(&self) -> bool {
        self.principal.only_workspace().is_some()
    }

    pub fn subject(&self) -> &str {
        &self.principal.subject
    }

    pub fn scopes_in(&self, workspace: WorkspaceId) -> Scopes {
        self.principal.scopes_in(workspace)
    }

    pub(super) fn tenant_in(&self, workspace: WorkspaceId, scope: Scope) -> Result<Tenant> {
        self.principal.tenant(workspace, scope).ok_or_else(|| forbidden(scope))
    }

    pub fn require(&self, scope: Scope) -> Result<()> {
        self.has_anywhere(scope).then_some(()).ok_or_else(|| forbidden(scope))
    }

    /// Of no scopes, any caller has enough.
    pub fn require_any(&self, scopes: &[Scope]) -> Result<()> {
        match scopes.first() {
            Some(first) if !scopes.iter().any(|scope| self.has_anywhere(*scope)) => Err(forbidden(*first)),
            _ => Ok(()),
        }
    }

    pub(super) fn require_global_admin(&self) -> Result<()> {
        let refusal = || Error::new(Code::Forbidden, "This needs the admin scope over all workspaces.");
        self.principal.everywhere().has(Scope::Admin).then_some(()).ok_or_else(refusal)
    }
}

fn forbidden(scope: Scope) -> Error {
    Error::new(Code::Forbidden, format!("This needs the {scope} scope."))
}

fn no_such_workspace() -> Error {
    Error::not_found("workspace").at(WORKSPACE_KEY)
}

impl Service {
    pub async fn authenticate(&self, bearer: &str) -> Result<Caller> {
        let load =
            || async { self.load_principal(&self.keys.verify(bearer).map_err(Error::bad_token)?).await };
        let caller = match &self.oidc {
            // An issuer's token is never remembered, as its key may have been withdrawn since.
            Some(oidc) if !Keys::looks_like_own(bearer) => {
                self.caller_with(Box::pin(oidc.verify(bearer)).await?).await?
            }
            _ => Caller::unless_expired(self.bearers.get(bearer.to_owned(), load).await?)?,
        };
        Account::assign_to(Payer::reaching(caller.principal.workspaces().ids()))?;
        Ok(caller)
    }

    pub(super) async fn caller_with(&self, credential: Credential) -> Result<Caller> {
        Caller::unless_expired(
            self.principals.get(credential.clone(), || self.load_principal(&credential)).await?,
        )
    }

    async fn load_principal(&self, credential: &Credential) -> Result<Arc<Principal>> {
        Ok(Arc::new(match credential {
            Credential::Token(id) => {
                let revoked = || Error::bad_token(format!("the token {id} has been revoked or removed"));
                Principal::from_token(self.store.live_token(*id).await?.ok_or_else(revoked)?)
            }
            Credential::Oidc { subject, expires_at } => Principal::from_memberships(
                subject.clone(),
                *expires_at,
                &self.store.memberships(subject).await?,
            ),
            Credential::System => Principal::system("jobdock"),
        }))
    }

    /// For calls that last: fails once the caller has lost any right that it came with.
    pub(super) async fn reconfirm(&self, caller: &Caller) -> Result<()> {
        let now = self.caller_with(caller.principal.credential.clone()).await?;
        let lost = || Error::new(Code::Forbidden, "The caller's rights changed during this call.");
        now.principal.covers(&caller.principal).then_some(()).ok_or_else(lost)
    }

    /// Another's workspace answers as an unknown one does.
    pub(super) async fn known_workspace(&self, caller: &Caller, key: &str) -> Result<Arc<Workspace>> {
        match self.workspace_by_key(key).await {
            Ok(workspace) if !caller.scopes_in(workspace.workspace_id).is_empty() => Ok(workspace),
            Err(error) if error.code != Code::NotFound => Err(error),
            _ if key == EVERY_WORKSPACE => Err(Error::on_field(
                Code::NotFound,
                WORKSPACE_KEY,
                "must name one workspace, as this call does not take *",
            )),
            _ => Err(no_such_workspace()),
        }
    }

    pub(super) async fn workspace_by_id(&self, id: WorkspaceId) -> Result<Arc<Workspace>> {
        self.workspace_by_key(&id.to_string()).await
    }

    async fn workspace_by_key(&self, key: &str) -> Result<Arc<Workspace>> {
        let load =
            || async { self.store.find_workspace(key).await?.map(Arc::new).ok_or_else(no_such_workspace) };
        self.workspaces.get(key.to_owned(), load).await
    }

    /// The one gate to a workspace: it must exist, the caller must have the scope, and its rate must allow.
    pub async fn enter(&self, caller: &Caller, workspace: WorkspaceId, scope: Scope) -> Result<Tenant> {
        let tenant = caller.tenant_in(workspace, scope)?;
        let workspace = self.workspace_by_id(workspace).await?;
        self.count_call(caller, &workspace)?;
        Ok(tenant)
    }

    fn count_call(&self, caller: &Caller, workspace: &Workspace) -> Result<()> {
        if !caller.is_system() && caller.counted_in.get() != Some(&workspace.workspace_id) {
            self.quotas.count_request(workspace, self.limits())?;
            Account::assign_to(Payer::Workspace(workspace.workspace_id))?;
            caller.counted_in.get_or_init(|| workspace.workspace_id);
        }
        Ok(())
    }

    /// Counts a call before it has looked anything up, so that one which finds nothing counts too.
    async fn count_call_early(&self, caller: &Caller) -> Result<()> {
        let workspace = match (caller.principal.only_workspace(), &caller.workspace) {
            (Some(only), _) => self.workspace_by_id(only).await?,
            (None, Some(key)) => self.known_workspace(caller, key).await?,
            (None, None) => return Ok(()),
        };
        self.count_call(caller, &workspace)
    }

    /// For a call that needs one workspace: the one named, else the caller's only one.
    pub async fn tenant(&self, caller: &Caller, scope: Scope) -> Result<Tenant> {
        caller.require(scope)?;
        self.count_call_early(caller).await?;
        let workspace = match &caller.workspace {
            Some(key) => self.known_workspace(caller, key).await?.workspace_id,
            None => self.only_workspace(caller.principal.reach(scope)).await?,
        };
        self.enter(caller, workspace, scope).await
    }

    /// For a call that covers the named workspace, else all in which the caller has the scope.
    pub(super) async fn reach(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        caller.require(scope)?;
        // Refusing a worker's report would cost its job an attempt.
        if scope != Scope::Work {
            self.count_call_early(caller).await?;
        }
        let Some(key) = &caller.workspace else { return Ok(caller.principal.reach(scope)) };
        let workspace = self.known_workspace(caller, key).await?.workspace_id;
        caller.tenant_in(workspace, scope).map(Reach::from)
    }

    /// For a call that covers one workspace as [`Self::tenant`] does, or with `*` all in which the caller has the scope.
    pub(super) async fn span(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        match self.asks_for_all(caller).await? {
            true => self.reach(&Caller { workspace: None, ..caller.clone() }, scope).await,
            false => self.tenant(caller, scope).await.map(Reach::from),
        }
    }

    /// The same, but all are also meant if no workspace is named.
    pub(super) async fn span_or_all(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        match caller.workspace {
            Some(_) => self.span(caller, scope).await,
            None => self.reach(caller, scope).await,
        }
    }

    /// A workspace may have been named `*`, and then its own callers go on meaning it.
    pub(super) async fn asks_for_all(&self, caller: &Caller) -> Result<bool> {
        if caller.workspace.as_deref() != Some(EVERY_WORKSPACE) {
            return Ok(false);
        }
        match self.known_workspace(caller, EVERY_WORKSPACE).await {
            Err(error) if error.code == Code::NotFound => Ok(true),
            named => named.and(Ok(false)),
        }
    }

    /// Where to look for something by id, on which the caller then needs `scope`.
    pub async fn lookup_reach(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        caller.require(scope)?;
        self.reach(caller, Scope::Read).await
    }

    pub(super) async fn only_workspace(&self, reach: Reach) -> Result<WorkspaceId> {
        if let Some(&[only]) = reach.ids() {
            return Ok(only);
        }
        let load = || async { Ok(self.store.workspaces(&reach, None, MOST_CHOICES).await?.into()) };
        match &*self.choices.get(reach.clone(), load).await? {
            [only] => Ok(only.workspace_id),
            choices => Err(Error::on_field(
                Code::WorkspaceRequired,
                WORKSPACE_KEY,
                "must say which workspace is meant",
            )
            .with_choices(choices.iter().map(|workspace| workspace.name.clone()).collect())),
        }
    }
}
