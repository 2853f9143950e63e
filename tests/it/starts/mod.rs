//! When work may start: concurrency keys, rate limits, dedupe and debounce.

mod dedupe;
mod keys;
mod own_limits;
mod random;
mod rates;
mod sql;

use crate::support::*;

/// The refs of all that can be claimed now, and the claimed jobs.
async fn claim_all(api: &Api) -> (Value, Vec<Value>) {
    let claimed = api.claim_with(json!({"max": 1000, "leaseSeconds": 600})).await;
    (pluck(&claimed.clone().into(), "ref"), claimed)
}

async fn complete(api: &Api, claimed: &Value) {
    assert_eq!(api.report(claimed, "complete", json!({})).await, "ok");
}

/// Once this returns, every waitlist has advanced as far as it can be.
async fn waitlists_at_rest(world: &World) {
    let due = "jobdock.deferred_work where task in ('key', 'rate') and due_at < now() + '1 second'";
    eventually("the waitlists are at rest", async || world.count(due).await == 0).await;
}

async fn waiting_for(world: &World, job: &Value) -> Value {
    waitlists_at_rest(world).await;
    world.job(job).await["waitingFor"].take()
}
