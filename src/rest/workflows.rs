use super::{extract::LinkBody, prelude::*};
use crate::model::{
    job::Item,
    json,
    timeline::{ReadTimeline, Timeline},
    workflow::{Dependencies, JobOutcome, ListSteps, ReadOutcome, ReadOutcomeItems, Step},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_job_steps))
        .routes(routes!(get_job_timeline))
        .routes(routes!(get_job_dependencies))
        .routes(routes!(read_outcome))
        .routes(routes!(read_outcome_items))
        .routes(routes!(answer_callback))
}

/// List a job's saved steps
///
/// Those of a held job, or behind an edited result, need the `release` scope.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/steps", tag = "Jobs", security(("token" = ["read"])), params(ListSteps),
    responses((status = 200, body = Page<Step>)))]
async fn get_job_steps(
    State(service): Api,
    Query(caller, request): Query<ListSteps>,
    Path(id): Path<JobId>,
) -> Answer<Page<Step>> {
    service.workflows.steps(&caller, id, request).await.map(Json)
}

/// Read a job's timeline
///
/// Its runs, steps, waits and children, in the order in which they began.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/timeline", tag = "Jobs", security(("token" = ["read"])), params(ReadTimeline),
    responses((status = 200, body = Timeline)))]
async fn get_job_timeline(
    State(service): Api,
    Query(caller, request): Query<ReadTimeline>,
    Path(id): Path<JobId>,
) -> Answer<Timeline> {
    service.workflows.timeline(&caller, id, request).await.map(Json)
}

/// Read how a job's dependencies stand
///
/// These are the outcomes that its worker gets. A release job answers those of its source.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/dependencies", tag = "Jobs", security(("token" = ["read"])),
    responses((status = 200, body = Dependencies)))]
async fn get_job_dependencies(
    State(service): Api,
    Query(caller, _): Query,
    Path(id): Path<JobId>,
) -> Answer<Dependencies> {
    service.workflows.dependencies(&caller, id).await.map(Json)
}

/// Read the whole outcome of a dependency or a child
#[utoipa::path(get, path = "/v1/workers/jobs/{jobId}", tag = "Workers", security(("token" = ["work"])), params(ReadOutcome),
    responses((status = 200, body = JobOutcome)))]
async fn read_outcome(
    State(service): Api,
    Query(caller, request): Query<ReadOutcome>,
    Path(id): Path<JobId>,
) -> Answer<JobOutcome> {
    service.workflows.read_outcome(&caller, id, request).await.map(Json)
}

/// List the items of a batch that is a dependency or a child
#[utoipa::path(get, path = "/v1/workers/jobs/{jobId}/items", tag = "Workers", security(("token" = ["work"])),
    params(ReadOutcomeItems), responses((status = 200, body = Page<Item>)))]
async fn read_outcome_items(
    State(service): Api,
    Query(caller, request): Query<ReadOutcomeItems>,
    Path(id): Path<JobId>,
) -> Answer<Page<Item>> {
    service.workflows.read_outcome_items(&caller, id, request).await.map(Json)
}

/// Answer a job's callback
///
/// The first body is saved as the step, and wakes the job if it waits for it. Later ones change nothing.
#[utoipa::path(post, path = "/v1/callbacks/{link}", tag = "Workers", security(()), request_body = Option<json::Json>,
    responses((status = 200, body = Object)))]
async fn answer_callback(
    State(service): Api,
    Path(link): Path<String>,
    LinkBody(answer): LinkBody,
) -> Answer<json::Json> {
    service.workflows.answer_callback(&link, answer).await.map(|()| Json(json::Json::default()))
}
