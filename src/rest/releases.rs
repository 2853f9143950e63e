use super::{jobs::submitted, prelude::*};
use crate::model::{
    decision::{ListReleases, Reject, Release, RequestChanges},
    job::{Job, JobSummary},
    job_fields::Picked,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_releases))
        .routes(routes!(release_job))
        .routes(routes!(reject_job))
        .routes(routes!(request_changes))
}

/// List the release jobs that can be decided now, oldest first
///
/// The held result, or the input to approve, is on the job that `sourceJobId` names. `workspaceId=*` covers all of the
/// caller's workspaces.
#[utoipa::path(get, path = "/v1/releases", tag = "Releases", security(("token" = ["release"])), params(ListReleases),
    responses((status = 200, body = Page<JobSummary>)))]
async fn list_releases(
    State(service): Api,
    Query(caller, request): Query<ListReleases>,
) -> Answer<Page<Picked<JobSummary>>> {
    service.reviews.list_releases(&caller, request).await.map(Json)
}

/// Release a held job, or approve its start
///
/// Takes the id of the release job or of its source, and answers the release job.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/release", tag = "Releases", security(("token" = ["release"])),
    request_body = Option<Release>, responses((status = 200, body = Job)))]
async fn release_job(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<Release>,
) -> Answer<Job> {
    service.reviews.decide(&caller, id, request.into()).await.map(|decided| Json(decided.job))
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
    service.reviews.decide(&caller, id, request.into()).await.map(|decided| Json(decided.job))
}

/// Ask for changes to a held result
///
/// Rejects the result, and answers a new, held job that does the work again with the note as `feedback`. For an item, a
/// manual job or an approval it only rejects, and answers the release job.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/request-changes", tag = "Releases", security(("token" = ["release"])),
    request_body = RequestChanges,
    responses((status = 202, body = Job), (status = 200, body = Job, description = "No job was made by this call")))]
async fn request_changes(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<RequestChanges>,
) -> Result<Response> {
    service.reviews.decide(&caller, id, request.into()).await.map(submitted)
}
