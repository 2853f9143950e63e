//! URLs that work without a token. Each acts with its maker's rights, for as long as the maker has them.

use super::{Access, caller::Caller};
use crate::{
    auth::{Credential, Link, short_expiry},
    budget::Account,
    queue::prelude::*,
};

pub fn bad_link() -> Error {
    Error::new(Code::Unauthorized, "The link is invalid or has expired. Ask for a new one.")
}

/// A member's sign-in lasts an hour or so. Their link outlives it, and rests on their membership instead.
pub fn lasting_credential(caller: &Caller, expires_at: DateTime<Utc>) -> Credential {
    match caller.principal.credential.clone() {
        Credential::Oidc { subject, .. } => Credential::Oidc { subject, expires_at },
        other => other,
    }
}

impl Access {
    pub fn require_signed(&self, link: &str) -> Result<()> {
        self.read_link(link).map(drop)
    }

    /// Also makes the request one of the link's workspace.
    pub(in crate::queue) fn read_link(&self, link: &str) -> Result<Link> {
        let link = self.common.keys.verify_link(link).ok_or_else(bad_link)?;
        Account::assign_to(Payer::Workspace(link.workspace()))?;
        Ok(link)
    }

    pub(in crate::queue) async fn maker_of_link(
        &self,
        credential: Credential,
        workspace: WorkspaceId,
        scope: Scope,
    ) -> Result<Caller> {
        match self.caller_with(credential).await {
            Ok(maker) if maker.scopes_in(workspace).has(scope) => {
                maker.within(Some(Name(workspace.to_string())))
            }
            Err(error) if error.code != Code::Unauthorized => Err(error),
            _ => Err(bad_link()),
        }
    }

    /// With a `reviewer`, it works only while they have the release scope.
    pub(in crate::queue) fn download_url(
        &self,
        workspace: WorkspaceId,
        file: FileId,
        reviewer: Option<&Caller>,
    ) -> String {
        let expires_at = short_expiry();
        let credential = reviewer.map(|reviewer| lasting_credential(reviewer, expires_at));
        self.common.signed_url("downloads", &Link::Download { workspace, file, credential }, expires_at)
    }
}
