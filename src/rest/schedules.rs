use super::prelude::*;
use crate::model::{
    job::Job,
    schedule::{PreviewTimes, PutSchedule, Schedule, ScheduleTimes, UpdateSchedule},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_schedules))
        .routes(routes!(put_schedule, get_schedule, update_schedule, delete_schedule))
        .routes(routes!(run_schedule))
        .routes(routes!(list_schedule_times))
}

/// List the schedules, by name
#[utoipa::path(get, path = "/v1/schedules", tag = "Schedules", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<Schedule>)))]
async fn list_schedules(
    State(service): Api,
    Query(caller, request): Query<PageRequest>,
) -> Answer<Page<Schedule>> {
    service.schedules.list(&caller, request).await.map(Json)
}

/// Create or replace a schedule
#[utoipa::path(put, path = "/v1/schedules/{name}", tag = "Schedules", security(("token" = ["write"])),
    request_body = PutSchedule, responses((status = 200, body = Schedule)))]
async fn put_schedule(
    State(service): Api,
    Path(name): Path<Name>,
    Body(caller, request): Body<PutSchedule>,
) -> Answer<Schedule> {
    service.schedules.put(&caller, &name, request).await.map(Json)
}

/// Get a schedule
#[utoipa::path(get, path = "/v1/schedules/{name}", tag = "Schedules", security(("token" = ["read"])),
    responses((status = 200, body = Schedule)))]
async fn get_schedule(
    State(service): Api,
    Query(caller, _): Query,
    Path(name): Path<Name>,
) -> Answer<Schedule> {
    service.schedules.get(&caller, &name).await.map(Json)
}

/// Change, pause or resume a schedule
#[utoipa::path(patch, path = "/v1/schedules/{name}", tag = "Schedules", security(("token" = ["write"])),
    request_body = UpdateSchedule, responses((status = 200, body = Schedule)))]
async fn update_schedule(
    State(service): Api,
    Path(name): Path<Name>,
    Body(caller, request): Body<UpdateSchedule>,
) -> Answer<Schedule> {
    service.schedules.update(&caller, &name, request).await.map(Json)
}

/// Delete a schedule
///
/// The jobs that it has made go on.
#[utoipa::path(delete, path = "/v1/schedules/{name}", tag = "Schedules", security(("token" = ["write"])),
    responses((status = 204)))]
async fn delete_schedule(
    State(service): Api,
    Query(caller, _): Query,
    Path(name): Path<Name>,
) -> Result<StatusCode> {
    service.schedules.delete(&caller, &name).await.and(Ok(StatusCode::NO_CONTENT))
}

/// Make a schedule's job now
///
/// It works on a paused schedule too. With `overlap: skip`, it is refused while the last job has not settled.
#[utoipa::path(post, path = "/v1/schedules/{name}/run", tag = "Schedules", security(("token" = ["write"])),
    responses((status = 202, body = Job)))]
async fn run_schedule(
    State(service): Api,
    Path(name): Path<Name>,
    Body(caller, _): Body,
) -> Result<(StatusCode, Json<Job>)> {
    Ok((StatusCode::ACCEPTED, Json(service.schedules.run_now(&caller, &name).await?)))
}

/// List the next times of a cron expression
#[utoipa::path(get, path = "/v1/schedule-times", tag = "Schedules", security(("token" = ["read"])),
    params(PreviewTimes), responses((status = 200, body = ScheduleTimes)))]
async fn list_schedule_times(
    State(service): Api,
    Query(caller, request): Query<PreviewTimes>,
) -> Answer<ScheduleTimes> {
    service.schedules.list_times(&caller, request).await.map(Json)
}
