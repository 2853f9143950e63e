//! Members: what subjects of the OIDC issuer may do in a workspace.

use super::{Access, caller::Caller, tokens::check_grant};
use crate::{model::access::Member, queue::prelude::*};

impl Access {
    pub async fn list_members(&self, caller: &Caller, request: PageRequest) -> Result<Page<Member>> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        let window = request.window()?;
        Ok(window.page(self.store.members(tenant, &window).await?, |member| member.subject.clone()))
    }

    pub async fn put_member(&self, caller: &Caller, subject: &str, mut scopes: Vec<Scope>) -> Result<Member> {
        let tenant = self.tenant(caller, Scope::Admin).await?;
        scopes.sort();
        scopes.dedup();
        check_grant(caller.scopes_in(tenant.id()), &scopes)?;
        self.store.put_member(tenant, caller.subject(), subject, &scopes).await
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
