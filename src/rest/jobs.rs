use super::{extract::take_idempotency_key, prelude::*};
use crate::{
    data::model::status::{GetStatus, Status},
    model::{
        job::{Cancellation, Item, Job, JobSummary, LogEntry},
        job_fields::Picked,
        job_filter::ListJobs,
        job_request::{GetJob, ListItems, RetryJob, SubmitBatch, SubmitJob, WaitForJobs, WaitedJobs},
    },
    queue::Submission,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_status))
        .routes(routes!(submit_job, list_jobs))
        .routes(routes!(submit_batch))
        .routes(routes!(get_job))
        .routes(routes!(wait_for_jobs))
        .routes(routes!(get_job_items))
        .routes(routes!(get_job_logs))
        .routes(routes!(cancel_job))
        .routes(routes!(retry_job))
}

pub(super) fn submitted(Submission { job, created }: Submission) -> Response {
    let status = if created { StatusCode::ACCEPTED } else { StatusCode::OK };
    (status, [(header::LOCATION, format!("/v1/jobs/{}", job.job_id))], Json(job)).into_response()
}

/// Get the status of a spec or a job
#[utoipa::path(get, path = "/v1/status", tag = "Jobs", security(("token" = ["read"])), params(GetStatus),
    responses((status = 200, body = Status)))]
async fn get_status(
    State(data): DataApi,
    Query(caller, request): Query<GetStatus>,
) -> Answer<Picked<Status>> {
    data.get_status(&caller, request).await.map(Json)
}

/// Submit a job
#[utoipa::path(post, path = "/v1/jobs", tag = "Jobs", security(("token" = ["write"])), request_body = SubmitJob,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false)),
    responses((status = 202, body = Job), (status = 200, body = Job, description = "The job that the idempotency or dedupe key leads to")))]
async fn submit_job(
    State(service): Api,
    headers: HeaderMap,
    Body(caller, mut request): Body<SubmitJob>,
) -> Result<Response> {
    take_idempotency_key(&headers, &mut request.idempotency_key)?;
    service.submit.submit_job(&caller, request).await.map(submitted)
}

/// Submit a batch
#[utoipa::path(post, path = "/v1/batches", tag = "Jobs", security(("token" = ["write"])), request_body = SubmitBatch,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false)),
    responses((status = 202, body = Job), (status = 200, body = Job, description = "The batch that the idempotency or dedupe key leads to")))]
async fn submit_batch(
    State(service): Api,
    headers: HeaderMap,
    Body(caller, mut request): Body<SubmitBatch>,
) -> Result<Response> {
    take_idempotency_key(&headers, &mut request.idempotency_key)?;
    service.submit.submit_batch(&caller, request).await.map(submitted)
}

/// List jobs, newest first
///
/// `workspaceId=*` covers all of the caller's workspaces. With `errorCode`, `createdBy`, `retried` or `metadata`, a page
/// may be short or empty and still have a cursor.
#[utoipa::path(get, path = "/v1/jobs", tag = "Jobs", security(("token" = ["read"])), params(ListJobs),
    responses((status = 200, body = Page<JobSummary>)))]
async fn list_jobs(
    State(service): Api,
    Query(caller, request): Query<ListJobs>,
) -> Answer<Page<Picked<JobSummary>>> {
    service.jobs.list(&caller, request).await.map(Json)
}

/// Get a job
///
/// A wait that runs out answers 200 with the job as it is.
#[utoipa::path(get, path = "/v1/jobs/{jobId}", tag = "Jobs", security(("token" = ["read"])), params(GetJob),
    responses((status = 200, body = Job)))]
async fn get_job(
    State(service): Api,
    Query(caller, request): Query<GetJob>,
    Path(id): Path<JobId>,
) -> Answer<Picked<Job>> {
    service.jobs.read(&caller, id, request).await.map(Json)
}

/// Wait for several jobs
#[utoipa::path(post, path = "/v1/jobs/wait", tag = "Jobs", security(("token" = ["read"])), request_body = WaitForJobs,
    responses((status = 200, body = WaitedJobs)))]
async fn wait_for_jobs(State(service): Api, Body(caller, request): Body<WaitForJobs>) -> Answer<WaitedJobs> {
    service.jobs.wait_for(&caller, request).await.map(Json)
}

/// List a batch's items
#[utoipa::path(get, path = "/v1/jobs/{jobId}/items", tag = "Jobs", security(("token" = ["read"])), params(ListItems),
    responses((status = 200, body = Page<Item>)))]
async fn get_job_items(
    State(service): Api,
    Query(caller, request): Query<ListItems>,
    Path(id): Path<JobId>,
) -> Answer<Page<Item>> {
    service.jobs.items(&caller, id, request).await.map(Json)
}

/// Read a job's log
///
/// The log of a held job needs the `release` scope.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/logs", tag = "Jobs", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<LogEntry>)))]
async fn get_job_logs(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
    Path(id): Path<JobId>,
) -> Answer<Page<LogEntry>> {
    service.jobs.log(&caller, id, request).await.map(Json)
}

/// Cancel a job
///
/// Waits up to two seconds for the worker to stop. Cancelling a release job needs the `release` scope.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/cancel", tag = "Jobs", security(("token" = ["write"])),
    responses((status = 200, body = Cancellation)))]
async fn cancel_job(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, _): Body,
) -> Answer<Cancellation> {
    service.lifecycle.cancel(&caller, id).await.map(Json)
}

/// Retry a job
///
/// Makes a new job with the same options, or a new batch of the items that did not complete. It goes on from the old
/// job's steps and children, unless `resume` is false.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/retry", tag = "Jobs", security(("token" = ["write"])), request_body = Option<RetryJob>,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false)),
    responses((status = 202, body = Job), (status = 200, body = Job, description = "The job that this key made before, or that `once` found")))]
async fn retry_job(
    State(service): Api,
    Path(id): Path<JobId>,
    headers: HeaderMap,
    Body(caller, mut request): Body<RetryJob>,
) -> Result<Response> {
    take_idempotency_key(&headers, &mut request.idempotency_key)?;
    service.lifecycle.retry(&caller, id, request).await.map(submitted)
}
