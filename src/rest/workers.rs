use super::prelude::*;
use crate::model::worker::{Claim, Claimed, Reported, Reports, Worker};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(claim)).routes(routes!(report)).routes(routes!(list_workers))
}

/// Claim jobs
///
/// Covers all the token's workspaces unless one is named. Those with work get equal turns.
#[utoipa::path(post, path = "/v1/workers/claim", tag = "Workers", security(("token" = ["work"])), request_body = Claim,
    responses((status = 200, body = Claimed)))]
async fn claim(State(service): Api, Body(caller, request): Body<Claim>) -> Answer<Claimed> {
    service.claims.claim(&caller, request).await.map(Json)
}

/// Report on claimed jobs
#[utoipa::path(post, path = "/v1/workers/report", tag = "Workers", security(("token" = ["work"])), request_body = Reports,
    responses((status = 200, body = Reported)))]
async fn report(State(service): Api, Body(caller, request): Body<Reports>) -> Answer<Reported> {
    service.reports.report(&caller, request).await.map(Json)
}

/// List the workers seen lately
#[utoipa::path(get, path = "/v1/workers", tag = "Workers", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<Worker>)))]
async fn list_workers(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<Worker>> {
    service.workers.list(&caller, request).await.map(Json)
}
