use super::prelude::*;
use crate::model::workspace::{Workspace, WorkspaceSettings};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_workspaces, create_workspace)).routes(routes!(
        get_workspace,
        update_workspace,
        delete_workspace
    ))
}

/// List the caller's workspaces
#[utoipa::path(get, path = "/v1/workspaces", tag = "Workspaces", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<Workspace>)))]
async fn list_workspaces(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<Workspace>> {
    service.access.list_workspaces(&caller, request).await.map(Json)
}

/// Create a workspace
///
/// Needs `admin` over all workspaces.
#[utoipa::path(post, path = "/v1/workspaces", tag = "Workspaces", security(("token" = ["admin"])), request_body = WorkspaceSettings,
    responses((status = 201, body = Workspace)))]
async fn create_workspace(
    State(service): Api,
    Body(caller, request): Body<WorkspaceSettings>,
) -> Created<Workspace> {
    created(service.access.create_workspace(&caller, request).await?)
}

/// Get a workspace, by id or name
#[utoipa::path(get, path = "/v1/workspaces/{workspaceId}", tag = "Workspaces", security(("token" = ["read"])),
    responses((status = 200, body = Workspace)))]
async fn get_workspace(
    State(service): Api,
    Query(caller, _): Query,
    Path(key): Path<Name>,
) -> Answer<Workspace> {
    service.access.get_workspace(&caller, &key).await.map(Json)
}

/// Change a workspace's name, retention or limits
///
/// Needs `admin` over all workspaces.
#[utoipa::path(patch, path = "/v1/workspaces/{workspaceId}", tag = "Workspaces", security(("token" = ["admin"])),
    request_body = WorkspaceSettings, responses((status = 200, body = Workspace)))]
async fn update_workspace(
    State(service): Api,
    Path(key): Path<Name>,
    Body(caller, request): Body<WorkspaceSettings>,
) -> Answer<Workspace> {
    service.access.update_workspace(&caller, &key, request).await.map(Json)
}

/// Delete a workspace and all that it owns
///
/// Needs `admin` over all workspaces. It is unreachable at once, and removed in the background.
#[utoipa::path(delete, path = "/v1/workspaces/{workspaceId}", tag = "Workspaces", security(("token" = ["admin"])),
    responses((status = 204)))]
async fn delete_workspace(
    State(service): Api,
    Query(caller, _): Query,
    Path(key): Path<Name>,
) -> Result<StatusCode> {
    service.access.delete_workspace(&caller, &key).await.and(Ok(StatusCode::NO_CONTENT))
}
