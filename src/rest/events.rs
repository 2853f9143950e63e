use std::{convert::Infallible, time::Duration};

use axum::body;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::timeout;

use super::prelude::*;
use crate::{
    model::file::{CreateStreamLink, StreamLink},
    queue::{EventStream, StreamEvent},
};

/// A proxy may close a connection that stays silent.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const EMPTY_COMMENT: Bytes = Bytes::from_static(b":\n\n");

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(stream_workspace))
        .routes(routes!(stream_job))
        .routes(routes!(create_stream_link))
        .routes(routes!(stream_by_link))
}

/// An error just ends the stream. The client learns of it when it connects again.
pub(super) fn server_sent(request: &HeaderMap, mut events: EventStream) -> Response {
    // Nothing else keeps an `EventSource` from connecting again and again.
    if request.get("last-event-id").is_some_and(|id| id == StreamEvent::LAST_ID) {
        return StatusCode::NO_CONTENT.into_response();
    }
    let text = async_stream::stream! {
        loop {
            yield Ok::<_, Infallible>(match timeout(LONGEST_SILENCE, events.next()).await {
                Ok(Some(Ok(event))) => event.into_text(),
                Ok(_) => break,
                Err(_) => EMPTY_COMMENT,
            });
        }
    };
    // The last header keeps nginx from holding events back.
    let headers =
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, body::Body::from_stream(text)).into_response()
}

/// Stream a workspace's changes
///
/// Server-sent events `job`, `spec` and `resync`. It opens with `resync`, which means "list again", and
/// repeats that whenever it may have missed something.
#[utoipa::path(get, path = "/v1/events", tag = "Events", security(("token" = ["read"])),
    responses((status = 200, content_type = "text/event-stream", body = String),
        (status = 204, description = "`Last-Event-ID` is that of the last event")))]
async fn stream_workspace(
    State(service): Api,
    headers: HeaderMap,
    Query(caller, _): Query,
) -> Result<Response> {
    service.events.clone().workspace_stream(caller).await.map(|events| server_sent(&headers, events))
}

/// Stream a job's changes
///
/// Server-sent `job` events. It opens with the job, and ends once the job, its release and its webhook have.
#[utoipa::path(get, path = "/v1/jobs/{jobId}/events", tag = "Events", security(("token" = ["read"])),
    responses((status = 200, content_type = "text/event-stream", body = String),
        (status = 204, description = "`Last-Event-ID` is that of the last event")))]
async fn stream_job(
    State(service): Api,
    headers: HeaderMap,
    Query(caller, _): Query,
    Path(id): Path<JobId>,
) -> Result<Response> {
    service.events.clone().job_stream(caller, id).await.map(|events| server_sent(&headers, events))
}

/// Make a stream link for a browser's EventSource
///
/// Without `jobId`, it shows every job and spec of the workspace to whoever has it.
#[utoipa::path(post, path = "/v1/streams", tag = "Events", security(("token" = ["read"])),
    request_body = Option<CreateStreamLink>, responses((status = 200, body = StreamLink)))]
async fn create_stream_link(
    State(service): Api,
    Body(caller, request): Body<CreateStreamLink>,
) -> Answer<StreamLink> {
    service.events.create_stream_link(&caller, request).await.map(Json)
}

/// Open a stream by its signed link
#[utoipa::path(get, path = "/v1/streams/{link}", tag = "Events", security(()),
    responses((status = 200, content_type = "text/event-stream", body = String),
        (status = 204, description = "`Last-Event-ID` is that of the last event")))]
async fn stream_by_link(
    State(service): Api,
    headers: HeaderMap,
    Path(link): Path<String>,
) -> Result<Response> {
    service.events.clone().stream_by_link(&link).await.map(|events| server_sent(&headers, events))
}
