use super::prelude::*;
use crate::model::{
    audit::{AuditEntry, ListAudit},
    bulk::{ActInBulk, BulkOutcome},
    inspection::{InputFiles, JobAttempt, KeyUses, WorkflowGraph},
    job_filter::{CountJobs, JobCounts},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(count_jobs))
        .routes(routes!(act_in_bulk))
        .routes(routes!(get_job_attempts))
        .routes(routes!(get_job_workflow))
        .routes(routes!(get_job_input_files))
        .routes(routes!(list_keys))
        .routes(routes!(list_audit))
}

/// Count jobs
///
/// `workspaceId=*` covers all of the caller's workspaces.
#[utoipa::path(get, path = "/v1/jobs/counts", tag = "Jobs", security(("token" = ["read"])), params(CountJobs),
    responses((status = 200, body = JobCounts)))]
async fn count_jobs(State(service): Api, Query(caller, request): Query<CountJobs>) -> Answer<JobCounts> {
    service.jobs.count(&caller, request).await.map(Json)
}

/// Cancel, retry, release or reject many jobs
///
/// One call handles up to 1,000 jobs, oldest first, and needs the scope of the same action on one job. `workspaceId=*`
/// covers all of the caller's workspaces.
#[utoipa::path(post, path = "/v1/jobs/bulk", tag = "Jobs", security(("token" = ["write"]), ("token" = ["release"])),
    request_body = ActInBulk, responses((status = 200, body = BulkOutcome)))]
async fn act_in_bulk(State(service): Api, Body(caller, request): Body<ActInBulk>) -> Answer<BulkOutcome> {
    service.bulk.act(&caller, request).await.map(Json)
}

/// List a job's attempts, oldest first
#[utoipa::path(get, path = "/v1/jobs/{jobId}/attempts", tag = "Jobs", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<JobAttempt>)))]
async fn get_job_attempts(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
    Path(id): Path<JobId>,
) -> Answer<Page<JobAttempt>> {
    service.jobs.attempts(&caller, id, request).await.map(Json)
}

/// Read the workflow that a job is part of
#[utoipa::path(get, path = "/v1/jobs/{jobId}/workflow", tag = "Jobs", security(("token" = ["read"])),
    responses((status = 200, body = WorkflowGraph)))]
async fn get_job_workflow(
    State(service): Api,
    Query(caller, _): Query,
    Path(id): Path<JobId>,
) -> Answer<WorkflowGraph> {
    service.workflows.graph(&caller, id).await.map(Json)
}

/// List a job's input files, with names and links
#[utoipa::path(get, path = "/v1/jobs/{jobId}/input-files", tag = "Jobs", security(("token" = ["read"])),
    responses((status = 200, body = InputFiles)))]
async fn get_job_input_files(
    State(service): Api,
    Query(caller, _): Query,
    Path(id): Path<JobId>,
) -> Answer<InputFiles> {
    service.files.inputs_of_job(&caller, id).await.map(Json)
}

/// List the concurrency keys and rates that a workspace's jobs hold or wait for
#[utoipa::path(get, path = "/v1/keys", tag = "Usage", security(("token" = ["read"])),
    responses((status = 200, body = KeyUses)))]
async fn list_keys(State(service): Api, Query(caller, _): Query) -> Answer<KeyUses> {
    service.keys_and_rates.key_use(&caller).await.map(Json)
}

/// Read the audit log, newest first
///
/// Without `workspaceId`, or with `*`, it covers all the workspaces that the caller is an admin of.
#[utoipa::path(get, path = "/v1/audit", tag = "Access", security(("token" = ["admin"])), params(ListAudit),
    responses((status = 200, body = Page<AuditEntry>)))]
async fn list_audit(
    State(service): Api,
    Query(caller, request): Query<ListAudit>,
) -> Answer<Page<AuditEntry>> {
    service.audit.list(&caller, request).await.map(Json)
}
