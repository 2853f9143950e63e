//! Members: what subjects of the OIDC issuer may do in a workspace.

use super::{Access, caller::Caller, tokens::check_grant};
use crate::{
    auth::Oidc,
    model::access::{AddMember, Member},
    queue::prelude::*,
};

impl Access {
    pub(super) fn issuer(&self) -> Option<&str> {
        self.oidc.as_ref().map(Oidc::issuer)
    }

    /// A server does this as it starts, so that a later change of issuer hands no membership to a stranger.
    pub async fn give_members_an_issuer(&self) -> Result<()> {
        let Some(issuer) = self.issuer() else { return Ok(()) };
        self.store.give_members_an_issuer(issuer).await
    }

    pub async fn list_members(&self, caller: &Caller, request: PageRequest) -> Result<Page<Member>> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        let window = request.window()?;
        Ok(window.page(self.store.members(tenant, &window).await?, |member| member.subject.clone()))
    }

    /// Spaces around the subject come from pasting, and would make a member as whom nobody can sign in.
    pub async fn add_member(&self, caller: &Caller, request: AddMember) -> Result<Member> {
        request.subject.require_visible("subject")?;
        self.save_member(caller, request.subject.trim(), request.scopes, false).await
    }

    pub async fn put_member(&self, caller: &Caller, subject: &str, scopes: Vec<Scope>) -> Result<Member> {
        self.save_member(caller, subject, scopes, true).await
    }

    async fn save_member(
        &self,
        caller: &Caller,
        subject: &str,
        mut scopes: Vec<Scope>,
        may_replace: bool,
    ) -> Result<Member> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        scopes.sort();
        scopes.dedup();
        check_grant(caller.scopes_in(tenant.id()), &scopes)?;
        let saved =
            self.store.put_member(tenant, caller.subject(), self.issuer(), subject, &scopes, may_replace);
        let rule = "is a member already. Change that member's scopes instead";
        saved.await?.ok_or_else(|| Error::on_field(Code::AlreadyExists, "subject", rule))
    }

    pub async fn remove_member(&self, caller: &Caller, subject: &str) -> Result<()> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        self.store
            .remove_member(tenant, caller.subject(), subject)
            .await?
            .then_some(())
            .ok_or_else(|| Error::not_found("member").at("subject"))
    }
}

/// Keeps the issuer's keys fresh, so that no call has to wait for them.
pub struct KeyRefresher(pub Arc<Access>);

impl BackgroundTask for KeyRefresher {
    async fn step(&mut self) -> Result<Next> {
        if let Some(oidc) = &self.0.oidc {
            oidc.refresh_old_keys().await;
        }
        Ok(Next::After(TICK * 10))
    }
}
