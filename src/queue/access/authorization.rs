//! Finding out who is calling, and letting them into a workspace.

use super::{Access, caller::Caller, quotas::StreamSlot};
use crate::{
    auth::{Credential, Keys, Principal},
    budget::Account,
    model::{arguments::WORKSPACE_KEY, workspace::Workspace},
    queue::prelude::*,
};

const MOST_CHOICES: i32 = 50;

const EVERY_WORKSPACE: &str = "*";

fn no_such_workspace() -> Error {
    Error::not_found("workspace").at(WORKSPACE_KEY)
}

impl Access {
    pub async fn authenticate(&self, bearer: &str) -> Result<Caller> {
        let load = || async {
            self.load_principal(&self.common.keys.verify(bearer).map_err(Error::bad_token)?).await
        };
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

    pub(in crate::queue) async fn caller_with(&self, credential: Credential) -> Result<Caller> {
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
                &self.store.memberships(self.issuer(), subject).await?,
            ),
            Credential::System => Principal::system("jobdock"),
        }))
    }

    /// For calls that last: fails once the caller has lost any right that it came with.
    pub(in crate::queue) async fn reconfirm(&self, caller: &Caller) -> Result<()> {
        let now = self.caller_with(caller.principal.credential.clone()).await?;
        let lost = || Error::new(Code::Forbidden, "The caller's rights changed during this call.");
        now.principal.covers(&caller.principal).then_some(()).ok_or_else(lost)
    }

    /// Another's workspace answers as an unknown one does.
    pub(in crate::queue) async fn known_workspace(
        &self,
        caller: &Caller,
        key: &str,
    ) -> Result<Arc<Workspace>> {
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

    pub(in crate::queue) async fn workspace_by_id(&self, id: WorkspaceId) -> Result<Arc<Workspace>> {
        self.workspaces_by_id.get(id, || async move { self.load_workspace(&id.to_string()).await }).await
    }

    async fn workspace_by_key(&self, key: &str) -> Result<Arc<Workspace>> {
        self.workspaces.get(key.to_owned(), || self.load_workspace(key)).await
    }

    async fn load_workspace(&self, key: &str) -> Result<Arc<Workspace>> {
        self.store.find_workspace(key).await?.map(Arc::new).ok_or_else(no_such_workspace)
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
            self.quotas.count_request(workspace, self.common.limits())?;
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
    pub(in crate::queue) async fn reach(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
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
    pub(in crate::queue) async fn span(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        match self.asks_for_all(caller).await? {
            true => self.reach(&Caller { workspace: None, ..caller.clone() }, scope).await,
            false => self.tenant(caller, scope).await.map(Reach::from),
        }
    }

    /// The same, but all are also meant if no workspace is named.
    pub(in crate::queue) async fn span_or_all(&self, caller: &Caller, scope: Scope) -> Result<Reach> {
        match caller.workspace {
            Some(_) => self.span(caller, scope).await,
            None => self.reach(caller, scope).await,
        }
    }

    /// A workspace may have been named `*`, and then its own callers go on meaning it.
    async fn asks_for_all(&self, caller: &Caller) -> Result<bool> {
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

    pub(in crate::queue) async fn only_workspace(&self, reach: Reach) -> Result<WorkspaceId> {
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

    /// For work that no caller's token stands behind: a signed link, a delivery, a built-in job.
    pub async fn system_tenant(&self, workspace: WorkspaceId) -> Result<Tenant> {
        self.enter(&Caller::system("jobdock"), workspace, Scope::Read).await
    }

    /// The oldest that is within reach.
    pub(in crate::queue) async fn first_workspace(&self, reach: &Reach) -> Result<WorkspaceId> {
        let first = self.store.workspaces(reach, None, 1).await?.pop();
        Ok(first.ok_or_else(|| Error::not_found("workspace"))?.workspace_id)
    }

    pub(in crate::queue) async fn open_stream(&self, tenant: Tenant) -> Result<StreamSlot> {
        self.quotas.open_stream(&*self.workspace_by_id(tenant.id()).await?, self.common.limits())
    }
}
