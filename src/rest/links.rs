use axum::middleware::from_fn;

use super::{events::server_sent, extract::LinkBody, prelude::*};
use crate::{
    dashboard::pages_of_links,
    model::{
        arguments::from_part,
        decision::Decide,
        link::{CreateProgressLink, CreateReviewLink, Progress, ProgressLink, Review, ReviewLink},
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_review))
        .routes(routes!(create_review_link))
        .routes(routes!(review_by_link, decide_by_link))
        .routes(routes!(create_progress_link))
        .routes(routes!(progress_by_link))
        .routes(routes!(stream_progress))
        .layer(from_fn(pages_of_links))
}

/// Read all that a reviewer needs in order to decide on a job
///
/// Takes the id of the release job or of its source.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/review", tag = "Releases", security(("token" = ["release"])),
    responses((status = 200, body = Review)))]
async fn get_review(State(service): Api, Query(caller, _): Query, Path(id): Path<JobId>) -> Answer<Review> {
    service.reviews.get(&caller, id).await.map(Json)
}

/// Make a link with which someone without an account decides on one job
///
/// It stops working when it expires, or when you lose the `release` scope.
#[utoipa::path(post, path = "/v1/jobs/{jobId}/review-links", tag = "Releases", security(("token" = ["release"])),
    request_body = CreateReviewLink, responses((status = 200, body = ReviewLink)))]
async fn create_review_link(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<CreateReviewLink>,
) -> Answer<ReviewLink> {
    service.reviews.create_review_link(&caller, id, request).await.map(Json)
}

/// Read what a review link is about
///
/// This changes nothing.
#[utoipa::path(get, path = "/v1/reviews/{link}", tag = "Releases", security(()), responses((status = 200, body = Review)))]
async fn review_by_link(State(service): Api, Path(link): Path<String>) -> Answer<Review> {
    service.reviews.review_by_link(&link).await.map(Json)
}

/// Decide by a review link
#[utoipa::path(post, path = "/v1/reviews/{link}", tag = "Releases", security(()), request_body = Decide,
    responses((status = 200, body = Review)))]
async fn decide_by_link(
    State(service): Api,
    Path(link): Path<String>,
    LinkBody(body): LinkBody,
) -> Answer<Review> {
    service.reviews.decide_by_link(&link, from_part("body", &body)?).await.map(Json)
}

/// Make a link with which an end user follows one job's progress
#[utoipa::path(post, path = "/v1/jobs/{jobId}/progress-links", tag = "Events", security(("token" = ["read"])),
    request_body = Option<CreateProgressLink>, responses((status = 200, body = ProgressLink)))]
async fn create_progress_link(
    State(service): Api,
    Path(id): Path<JobId>,
    Body(caller, request): Body<CreateProgressLink>,
) -> Answer<ProgressLink> {
    service.progress_links.create(&caller, id, request).await.map(Json)
}

/// Read a job's progress by its link
#[utoipa::path(get, path = "/v1/progress/{link}", tag = "Events", security(()), responses((status = 200, body = Progress)))]
async fn progress_by_link(State(service): Api, Path(link): Path<String>) -> Answer<Progress> {
    service.progress_links.read(&link).await.map(Json)
}

/// Stream a job's progress by its link
///
/// Server-sent `job` events, each with the progress. It ends when the job does.
#[utoipa::path(get, path = "/v1/progress/{link}/events", tag = "Events", security(()),
    responses((status = 200, content_type = "text/event-stream", body = String),
        (status = 204, description = "`Last-Event-ID` is that of the last event")))]
async fn stream_progress(
    State(service): Api,
    headers: HeaderMap,
    Path(link): Path<String>,
) -> Result<Response> {
    service.progress_links.clone().stream(link).await.map(|events| server_sent(&headers, events))
}
