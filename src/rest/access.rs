use super::prelude::*;
use crate::model::{
    access::{AddMember, CreateToken, Identity, IssuedToken, Member, PutMember, RevokeToken, Token},
    id::TokenId,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_identity))
        .routes(routes!(create_token, list_tokens))
        .routes(routes!(revoke_token))
        .routes(routes!(list_members, add_member))
        .routes(routes!(put_member, remove_member))
}

/// Say who the caller is
#[utoipa::path(get, path = "/v1/me", tag = "Access", security(("token" = [])), responses((status = 200, body = Identity)))]
async fn get_identity(Query(caller, _): Query) -> Json<Identity> {
    Json(caller.identity())
}

/// Issue a token
///
/// It can grant no scope, workspace or time beyond the caller's own.
#[utoipa::path(post, path = "/v1/tokens", tag = "Access", security(("token" = ["admin"])), request_body = CreateToken,
    responses((status = 201, body = IssuedToken)))]
async fn create_token(State(service): Api, Body(caller, request): Body<CreateToken>) -> Created<IssuedToken> {
    created(service.access.create_token(&caller, request).await?)
}

/// List tokens, newest first
#[utoipa::path(get, path = "/v1/tokens", tag = "Access", security(("token" = ["admin"])), params(PageRequest),
    responses((status = 200, body = Page<Token>)))]
async fn list_tokens(State(service): Api, Query(caller, request): Query<PageRequest>) -> Answer<Page<Token>> {
    service.access.list_tokens(&caller, request).await.map(Json)
}

/// Revoke a token
#[utoipa::path(delete, path = "/v1/tokens/{tokenId}", tag = "Access", security(("token" = ["admin"])), params(RevokeToken),
    responses((status = 204)))]
async fn revoke_token(
    State(service): Api,
    Query(caller, request): Query<RevokeToken>,
    Path(id): Path<TokenId>,
) -> Result<StatusCode> {
    service.access.revoke_token(&caller, id, request).await.and(Ok(StatusCode::NO_CONTENT))
}

/// List a workspace's members
#[utoipa::path(get, path = "/v1/members", tag = "Access", security(("token" = ["admin"])), params(PageRequest),
    responses((status = 200, body = Page<Member>)))]
async fn list_members(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<Member>> {
    service.access.list_members(&caller, request).await.map(Json)
}

/// Add a member
///
/// It is refused with `already_exists` for a subject who is one.
#[utoipa::path(post, path = "/v1/members", tag = "Access", security(("token" = ["admin"])), request_body = AddMember,
    responses((status = 201, body = Member)))]
async fn add_member(State(service): Api, Body(caller, request): Body<AddMember>) -> Created<Member> {
    created(service.access.add_member(&caller, request).await?)
}

/// Set a member's scopes
#[utoipa::path(put, path = "/v1/members/{subject}", tag = "Access", security(("token" = ["admin"])), request_body = PutMember,
    responses((status = 200, body = Member)))]
async fn put_member(
    State(service): Api,
    Path(subject): Path<Name>,
    Body(caller, request): Body<PutMember>,
) -> Answer<Member> {
    service.access.put_member(&caller, &subject, request.scopes).await.map(Json)
}

/// Remove a member
#[utoipa::path(delete, path = "/v1/members/{subject}", tag = "Access", security(("token" = ["admin"])), responses((status = 204)))]
async fn remove_member(
    State(service): Api,
    Query(caller, _): Query,
    Path(subject): Path<Name>,
) -> Result<StatusCode> {
    service.access.remove_member(&caller, &subject).await.and(Ok(StatusCode::NO_CONTENT))
}
