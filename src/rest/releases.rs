use axum::extract::State;
use utoipa_axum::routes;

use super::{
    Answer, Api, Json, Routes,
    extract::{Body, Path, Query},
};
use crate::model::{
    id::JobId,
    job::{Job, JobSummary},
    job_request::{Reject, Release},
    page::{Page, PageRequest},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_releases)).routes(routes!(release_job)).routes(routes!(reject_job))
}

/// List the release jobs that can be decided now, oldest first
///
/// The held result is on the job that `sourceJobId` names.
#[utoipa::path(get, path = "/v1/releases", tag = "Releases", security(("token" = ["release"])), params(PageRequest),
    responses((status = 200, body = Page<JobSummary>)))]
async fn list_releases(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<JobSummary>> {
    service.list_releases(&caller, request).await.map(Json)
}

/// Release a held job
///
/// Takes the id of the release job or of its source, and answers the release job.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/release", tag = "Releases", security(("token" = ["release"])),
    request_body = Option<Release>, responses((status = 200, body = Job)))]
async fn release_job(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<Release>,
) -> Answer<Job> {
    service.decide(&caller, id, request.into()).await.map(Json)
}

/// Reject a held job
///
/// Takes the id of the release job or of its source, and answers the release job.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/reject", tag = "Releases", security(("token" = ["release"])),
    request_body = Option<Reject>, responses((status = 200, body = Job)))]
async fn reject_job(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<Reject>,
) -> Answer<Job> {
    service.decide(&caller, id, request.into()).await.map(Json)
}
