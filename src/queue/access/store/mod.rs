//! Tokens and members.

mod workspaces;

use crate::{
    auth::Principal,
    model::{
        access::{CreateToken, Member, Token},
        id::TokenId,
    },
    queue::prelude::*,
};

macro_rules! token_columns {
    () => {
        "id, subject, scopes, workspace_ids, types, created_by, issued_by_token_id, issued_by_member, created_at,
        expires_at, revoked_at"
    };
}

/// A caller manages a token only if it manages every workspace of it.
macro_rules! managed_by_caller {
    () => {
        "($1::uuid[] is null or workspace_ids <@ $1)"
    };
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    /// The grant behind a verified token, less its deleted workspaces, unless it has been revoked.
    pub async fn live_token(&self, id: TokenId) -> Result<Option<Token>> {
        let query = sqlx::query_as(
            "select id, subject, scopes, types, created_by, issued_by_token_id, issued_by_member, created_at, expires_at,
                revoked_at,
                case when workspace_ids is not null then array(
                    select id from jobdock.workspaces where id = any (workspace_ids) and deleted_at is null
                ) end as workspace_ids
            from jobdock.tokens where id = $1 and revoked_at is null",
        );
        Ok(query.bind(id).fetch_optional(self.database.pool()).await?)
    }

    pub async fn memberships(&self, issuer: Option<&str>, subject: &str) -> Result<Vec<Member>> {
        let query = sqlx::query_as(
            "select * from jobdock.members where subject = $1 and coalesce(issuer = $2, true)",
        );
        Ok(query.bind(subject).bind(issuer).fetch_all(self.database.pool()).await?)
    }

    /// For those that were made while there was none, or by a version that did not record it.
    pub async fn give_members_an_issuer(&self, issuer: &str) -> Result<()> {
        let query = sqlx::query_as::<_, ()>("update jobdock.members set issuer = $1 where issuer is null");
        self.database.run_as("jobdock", query.bind(issuer)).await.map(drop)
    }

    /// `None` if the issuer has just lost its rights.
    pub async fn create_token(
        &self,
        reach: &Reach,
        request: &CreateToken,
        issuer: &Principal,
        expires_at: DateTime<Utc>,
    ) -> Result<Option<Token>> {
        let query = sqlx::query_as(concat!(
            "insert into jobdock.tokens (
                id, workspace_ids, subject, scopes, created_by, issued_by_token_id, expires_at, types, issued_by_member)
            select jobdock.new_id(), $1, $2, $3, $4, $5, $6, $7, $8
            where ($5 is null or exists (select from jobdock.tokens where id = $5 and revoked_at is null for share))
                and ($8::text is null or jobdock.lock_issuing_member($1, $8, $3))
            returning ",
            token_columns!()
        ));
        let query = query.bind(reach.ids()).bind(&request.subject).bind(&request.scopes);
        let query = query.bind(&issuer.subject).bind(issuer.token_id()).bind(expires_at).bind(&request.types);
        self.database.run_as(&issuer.subject, query.bind(issuer.member())).await
    }

    /// With `only`, those that name that workspace.
    pub async fn tokens(
        &self,
        reach: &Reach,
        only: Option<Tenant>,
        window: &Window<TokenId>,
    ) -> Result<Vec<Token>> {
        let query = sqlx::query_as(concat!(
            "select ", token_columns!(), " from jobdock.tokens where ", managed_by_caller!(), "
                and ($2::uuid is null or jobdock.may_reach(workspace_ids, $2)) and ($3::uuid is null or id < $3)
            order by id desc limit $4"
        ));
        let query =
            query.bind(reach.ids()).bind(only.map(Tenant::id)).bind(window.after).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn revoke_token(
        &self,
        reach: &Reach,
        actor: &str,
        id: TokenId,
        with_issued: bool,
    ) -> Result<bool> {
        let query = sqlx::query_as::<_, ()>(concat!(
            "with revoked as (
                update jobdock.tokens set revoked_at = coalesce(revoked_at, now())
                where id = $2 and ",
            managed_by_caller!(),
            "
                returning id)
            select case when $3 then jobdock.revoke_issued_tokens(id) end from revoked"
        ));
        let revoked = self.database.run_as(actor, query.bind(reach.ids()).bind(id).bind(with_issued)).await?;
        self.database.announcer().signal(Signal::Catalogue);
        Ok(revoked.is_some())
    }

    pub async fn members(&self, tenant: Tenant, window: &Window<String>) -> Result<Vec<Member>> {
        let query = sqlx::query_as(
            "select * from jobdock.members
            where workspace_id = $1 and ($2::text is null or subject > $2) order by subject limit $3",
        );
        let query = query.bind(tenant.id()).bind(&window.after).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    /// `None` if the member exists, and may not be replaced.
    pub async fn put_member(
        &self,
        tenant: Tenant,
        actor: &str,
        issuer: Option<&str>,
        subject: &str,
        scopes: &[Scope],
        may_replace: bool,
    ) -> Result<Option<Member>> {
        let query = sqlx::query_as("select * from jobdock.put_member($1, $2, $3, $4, $5)");
        let member = self
            .database
            .run_as(actor, query.bind(tenant.id()).bind(subject).bind(issuer).bind(scopes).bind(may_replace))
            .await?;
        self.database.announcer().signal(Signal::Catalogue);
        Ok(member)
    }

    pub async fn remove_member(&self, tenant: Tenant, actor: &str, subject: &str) -> Result<bool> {
        let query = sqlx::query_as("select jobdock.remove_member($1, $2)");
        let removed = self.database.run_as(actor, query.bind(tenant.id()).bind(subject)).await?;
        self.database.announcer().signal(Signal::Catalogue);
        Ok(removed == Some((true,)))
    }
}
