//! Who is calling, and which workspace they have named.

use std::sync::OnceLock;

use crate::{
    auth::{Credential, Principal},
    model::{access::Identity, arguments::WORKSPACE_KEY},
    queue::prelude::*,
};

#[derive(Clone)]
pub struct Caller {
    pub(in crate::queue) principal: Arc<Principal>,
    /// The `workspaceId` of the call: an id or a name.
    pub(in crate::queue) workspace: Option<String>,
    /// As the call had it, and not checked yet.
    pub(in crate::queue) traceparent: Option<Box<str>>,
    /// The workspace against whose rate this call has been counted.
    pub(super) counted_in: Arc<OnceLock<WorkspaceId>>,
}

impl Caller {
    /// Jobdock itself, or an operator with the database at hand.
    pub fn system(subject: &str) -> Self {
        Self::new(Arc::new(Principal::system(subject)))
    }

    fn new(principal: Arc<Principal>) -> Self {
        Self { principal, workspace: None, traceparent: None, counted_in: Arc::default() }
    }

    pub(super) fn unless_expired(principal: Arc<Principal>) -> Result<Self> {
        (principal.expires_at > Utc::now())
            .then(|| Self::new(principal))
            .ok_or_else(|| Error::bad_token("it has expired"))
    }

    pub(in crate::queue) fn is_system(&self) -> bool {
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

    pub(in crate::queue) fn tenant_in(&self, workspace: WorkspaceId, scope: Scope) -> Result<Tenant> {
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

    pub(in crate::queue) fn require_global_admin(&self) -> Result<()> {
        let refusal = || Error::new(Code::Forbidden, "This needs the admin scope over all workspaces.");
        self.principal.everywhere().has(Scope::Admin).then_some(()).ok_or_else(refusal)
    }
}

fn forbidden(scope: Scope) -> Error {
    Error::new(Code::Forbidden, format!("This needs the {scope} scope."))
}
