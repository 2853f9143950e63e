use axum::extract::State;
use utoipa_axum::routes;

use super::{
    Answer, Api, Json, Routes,
    extract::{Body, Path, Query},
};
use crate::model::{
    job_type::{JobType, PutJobType},
    page::{Page, PageRequest},
    scalar::Name,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_job_types)).routes(routes!(put_job_type))
}

/// List the job types
#[utoipa::path(get, path = "/v1/job-types", tag = "Job types", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<JobType>)))]
async fn list_job_types(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<JobType>> {
    service.list_job_types(&caller, request).await.map(Json)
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
    service.put_job_type(&caller, &name, request).await.map(Json)
}
