//! What an operator needs on a bad night, and what a reviewer is shown.

mod audit;
mod bulk;
mod endpoints;
mod figures;
mod filters;
mod inspection;
mod reviews;

use crate::support::*;

/// Submits a job, and fails it for good with this code.
async fn failed(api: &Api, request: Value, code: &str) -> Value {
    let job = api.submit(request).await;
    let failure = json!({"error": "It broke.", "errorDetails": {"code": code}, "retry": false});
    assert_eq!(api.report(&api.claim().await, "fail", failure).await, "ok");
    job
}

async fn counts(api: &Api, query: &str) -> Value {
    api.get(&format!("/v1/jobs/counts?{query}")).await.ok()["items"].take()
}
