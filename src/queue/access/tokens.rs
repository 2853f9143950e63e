//! Issuing and revoking tokens.

use chrono::TimeDelta;

use super::{Access, caller::Caller};
use crate::{
    model::{
        access::{CreateToken, IssuedToken, RevokeToken, Token},
        id::TokenId,
        job_type::check_type_list,
    },
    queue::prelude::*,
};

const DEFAULT_LIFETIME: TimeDelta = TimeDelta::days(90);

/// An admin grants nothing beyond its own rights.
pub(super) fn check_grant(own: Scopes, granted: &[Scope]) -> Result<()> {
    if granted.is_empty() {
        return Err(Error::invalid("scopes", "must name at least one scope"));
    }
    match granted.iter().find(|scope| !own.has(**scope)) {
        Some(beyond) => Err(Error::on_field(
            Code::Forbidden,
            "scopes",
            format!("names {beyond}, which the caller does not hold there"),
        )),
        None => Ok(()),
    }
}

fn check_types(request: &CreateToken) -> Result<()> {
    let Some(types) = &request.types else { return Ok(()) };
    if request.scopes.contains(&Scope::Admin) {
        let rule = "cannot go with the admin scope, which could issue a token without that limit";
        return Err(Error::invalid("types", rule));
    }
    check_type_list(types)
}

impl Access {
    pub async fn create_token(&self, caller: &Caller, mut request: CreateToken) -> Result<IssuedToken> {
        caller.require(Scope::Admin)?;
        request.subject.require_visible("subject")?;
        request.scopes.sort();
        request.scopes.dedup();
        check_types(&request)?;
        if let Some(types) = &mut request.types {
            types.sort();
            types.dedup();
        }
        let reach = self.granted_reach(caller, &request).await?;

        let asked = request.expires_at.map(|time| time.0);
        // A member's sign-in is short but renewable, so only a token's own end bounds what it issues.
        let latest = caller.principal.token_id().map(|_| caller.principal.expires_at);
        if asked.is_some_and(|asked| asked <= Utc::now()) {
            return Err(Error::invalid("expiresAt", "must be in the future"));
        } else if asked.zip(latest).is_some_and(|(asked, latest)| asked > latest) {
            return Err(Error::on_field(
                Code::Forbidden,
                "expiresAt",
                "must not be after the caller's own token expires",
            ));
        }
        let wanted = asked.unwrap_or(Utc::now() + DEFAULT_LIFETIME);
        let expires_at = latest.map_or(wanted, |latest| wanted.min(latest));
        let grant = self
            .store
            .create_token(&reach, &request, &caller.principal, expires_at)
            .await?
            .ok_or_else(Error::unauthorized)?;
        Ok(IssuedToken { token: self.common.keys.issue(&grant), grant })
    }

    async fn granted_reach(&self, caller: &Caller, request: &CreateToken) -> Result<Reach> {
        let mut tenants = Vec::new();
        match (request.all_workspaces.unwrap_or(false), &request.workspace_ids) {
            (true, Some(_)) => {
                return Err(Error::invalid("workspaceIds", "and allWorkspaces do not go together"));
            }
            (true, None) => {
                caller.require_global_admin()?;
                check_grant(caller.principal.everywhere(), &request.scopes)?;
                return Ok(caller.principal.reach(Scope::Admin));
            }
            (false, None) => tenants.push(self.tenant(caller, Scope::Admin).await?),
            (false, Some(keys)) if !(1..=1_000).contains(&keys.len()) => {
                return Err(Error::invalid("workspaceIds", "must name from 1 to 1000 workspaces"));
            }
            (false, Some(keys)) => {
                for (index, key) in keys.iter().enumerate() {
                    let workspace = self
                        .known_workspace(caller, key)
                        .await
                        .map_err(|error| error.at(format!("workspaceIds[{index}]")))?;
                    tenants.push(caller.tenant_in(workspace.workspace_id, Scope::Admin)?);
                }
            }
        }
        tenants.iter().try_for_each(|tenant| check_grant(caller.scopes_in(tenant.id()), &request.scopes))?;
        Ok(tenants.into_iter().collect())
    }

    /// The tokens all of whose workspaces the caller is an admin of.
    pub async fn list_tokens(&self, caller: &Caller, request: PageRequest) -> Result<Page<Token>> {
        caller.require(Scope::Admin)?;
        let only = match caller.workspace {
            Some(_) => Some(self.tenant(caller, Scope::Admin).await?),
            None => None,
        };
        let window = request.window()?;
        let tokens = self.store.tokens(&caller.principal.reach(Scope::Admin), only, &window).await?;
        Ok(window.page(tokens, |token| token.token_id))
    }

    pub async fn revoke_token(&self, caller: &Caller, id: TokenId, request: RevokeToken) -> Result<()> {
        self.reach(caller, Scope::Admin).await?;
        let with_issued = request.with_issued.unwrap_or(false);
        let revoked = self
            .store
            .revoke_token(&caller.principal.reach(Scope::Admin), caller.subject(), id, with_issued)
            .await?;
        revoked.then_some(()).ok_or_else(|| Error::not_found("token").at("tokenId"))
    }
}
