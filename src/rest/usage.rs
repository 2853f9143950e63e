use super::prelude::*;
use crate::model::usage::{GetStats, GetUsage, InboxCounts, Stats, Usage};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_usage)).routes(routes!(get_stats)).routes(routes!(count_releases))
}

/// Get a workspace's usage and credits
///
/// `workspaceId=*` covers all of the caller's workspaces.
#[utoipa::path(get, path = "/v1/usage", tag = "Usage", security(("token" = ["read"])), params(GetUsage),
    responses((status = 200, body = Usage)))]
async fn get_usage(State(service): Api, Query(caller, request): Query<GetUsage>) -> Answer<Usage> {
    service.usage.usage(&caller, request).await.map(Json)
}

/// Get a workspace's queues and throughput
#[utoipa::path(get, path = "/v1/stats", tag = "Usage", security(("token" = ["read"])), params(GetStats),
    responses((status = 200, body = Stats)))]
async fn get_stats(State(service): Api, Query(caller, request): Query<GetStats>) -> Answer<Stats> {
    service.usage.stats(&caller, request).await.map(Json)
}

/// Count the release jobs that can be decided now
///
/// `workspaceId=*` covers all of the caller's workspaces.
#[utoipa::path(get, path = "/v1/releases/counts", tag = "Releases", security(("token" = ["release"])),
    responses((status = 200, body = InboxCounts)))]
async fn count_releases(State(service): Api, Query(caller, _): Query) -> Answer<InboxCounts> {
    service.usage.inbox_counts(&caller).await.map(Json)
}
