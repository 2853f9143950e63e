//! Whatever one workspace does, the others keep their share of the server.

mod memory;
mod turns;
mod webhooks;

use crate::support::*;

/// A quiet workspace's round of work, over the shared statements and over the pool.
async fn works(api: &Api) {
    let job = api.submit(json!({})).await;
    let claimed = api.claim().await;
    assert_eq!(api.report(&claimed, "fail", json!({"retry": false})).await, "ok");
    assert_eq!(api.job(&job).await["status"], "failed");
    api.get("/v1/jobs").await.ok();
}
