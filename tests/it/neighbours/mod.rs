//! Whatever one workspace does, the others keep their share of the server.

mod answers;
mod memory;
mod turns;
mod webhooks;

use crate::support::*;

/// One workspace may use 16 MiB of it.
const SMALL_BUDGET: [(&str, &str); 1] = [("JOBDOCK_MEMORY_BYTES", "25165824")];

fn names_the_budget(problem: Value) {
    assert!(text(&problem["detail"]).contains("JOBDOCK_MEMORY_BYTES"), "{problem}");
}

/// A quiet workspace's round of work, over the shared statements and over the pool.
async fn works(api: &Api) {
    let job = api.submit(json!({})).await;
    let claimed = api.claim().await;
    assert_eq!(api.report(&claimed, "fail", json!({"retry": false})).await, "ok");
    assert_eq!(api.job(&job).await["status"], "failed");
    api.get("/v1/jobs").await.ok();
}
