use super::prelude::*;
use crate::model::job_type::{JobType, PatchJobType, PutJobType};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_job_types)).routes(routes!(get_job_type, put_job_type, update_job_type))
}

/// List the job types
#[utoipa::path(get, path = "/v1/job-types", tag = "Job types", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<JobType>)))]
async fn list_job_types(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<JobType>> {
    service.job_types.list(&caller, request).await.map(Json)
}

/// Get a job type
#[utoipa::path(get, path = "/v1/job-types/{type}", tag = "Job types", security(("token" = ["read"])),
    responses((status = 200, body = JobType)))]
async fn get_job_type(
    State(service): Api,
    Path(name): Path<Name>,
    Query(caller, _): Query,
) -> Answer<JobType> {
    service.job_types.get(&caller, &name).await.map(Json)
}

/// Create or replace a job type
///
/// Needs `admin` over all workspaces.
#[utoipa::path(put, path = "/v1/job-types/{type}", tag = "Job types", security(("token" = ["admin"])),
    request_body = Option<PutJobType>, responses((status = 200, body = JobType)))]
async fn put_job_type(
    State(service): Api,
    Path(name): Path<Name>,
    Body(caller, request): Body<PutJobType>,
) -> Answer<JobType> {
    service.job_types.put(&caller, &name, request).await.map(Json)
}

/// Change a job type
///
/// Only the keys that are given change, and a null returns its key to the default. Needs `admin` over all workspaces.
#[utoipa::path(patch, path = "/v1/job-types/{type}", tag = "Job types", security(("token" = ["admin"])),
    request_body = PutJobType, responses((status = 200, body = JobType)))]
async fn update_job_type(
    State(service): Api,
    Path(name): Path<Name>,
    Body(caller, patch): Body<PatchJobType>,
) -> Answer<JobType> {
    service.job_types.update(&caller, &name, patch).await.map(Json)
}
