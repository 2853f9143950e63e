use crate::support::*;

async fn cancel(api: &Api, job: &Value) -> (Value, Value) {
    let mut answer = api.act(job, "cancel", json!({})).await.ok();
    (answer["cancel"].take(), answer["job"]["status"].take())
}

fn answer(cancel: &str, status: &str) -> (Value, Value) {
    (cancel.into(), status.into())
}

#[tokio::test]
async fn a_job_that_has_not_started_is_cancelled_at_once_and_only_once() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    assert_eq!(cancel(&world, &job).await, answer("accepted", "cancelled"));
    assert_eq!(cancel(&world, &job).await, answer("not_active", "cancelled"));
    assert!(world.claim_with(json!({})).await.is_empty());
    assert_has(
        &world.under(&job, "/logs").await.ok()["items"][1],
        json!({"kind": "cancel", "actor": "tester"}),
    );
}

#[tokio::test]
async fn a_held_heartbeat_hears_of_a_cancel_on_another_replica() {
    let world = World::new().await;
    let (_server, other) = world.replica();
    let job = world.submit(json!({})).await;
    let claimed = world.claim_with(json!({"leaseSeconds": 100})).await.remove(0);
    let worker = async {
        assert_eq!(
            other.report(&claimed, "heartbeat", json!({"wait": 50, "stage": "listening"})).await,
            "cancel_requested"
        );
        other.report(&claimed, "cancelled", json!({})).await
    };
    let canceller = async {
        world.until(&job, |job| job["stage"] == "listening").await;
        cancel(&world, &job).await
    };
    assert_eq!(tokio::join!(worker, canceller), (json!("ok"), answer("accepted", "cancelled")));
}

#[tokio::test]
async fn a_pending_cancel_is_stored_and_only_complete_outruns_it() {
    let world = World::new().await;
    world.submit_batch(4, json!({})).await;
    let claimed = world.claim_with(json!({"max": 4})).await;
    for answered in futures_util::future::join_all(claimed.iter().map(|job| cancel(&world, job))).await {
        assert_eq!(answered, answer("pending", "processing"));
    }
    assert_eq!(world.report(&claimed[0], "commit", json!({})).await, "cancel_requested");
    world.report(&claimed[0], "fail", json!({})).await;
    world.report(&claimed[1], "requeue", json!({})).await;
    world.lapse(&claimed[2]).await;
    world.report(&claimed[3], "complete", json!({})).await;
    let jobs = world.post("/v1/jobs/wait", json!({"jobIds": pluck(&claimed.into(), "jobId")})).await.ok();
    assert_eq!(pluck(&jobs["items"], "status"), json!(["cancelled", "cancelled", "cancelled", "completed"]));
}

#[tokio::test]
async fn a_cancel_is_too_late_after_commit_or_when_the_job_completes_meanwhile() {
    let world = World::new().await;
    let batch = world.submit_batch(1, json!({})).await;
    let committed = world.claim().await;
    world.report(&committed, "commit", json!({})).await;
    assert_eq!(cancel(&world, &committed).await, answer("too_late", "processing"));
    assert_eq!(cancel(&world, &batch).await, answer("too_late", "processing"));
    assert_eq!(world.report(&committed, "heartbeat", json!({})).await, "ok");

    world.submit(json!({})).await;
    let racing = world.claim().await;
    let finish = async {
        world.until(&racing, |job| job["cancelRequestedAt"].is_string()).await;
        world.report(&racing, "complete", json!({})).await
    };
    assert_eq!(tokio::join!(cancel(&world, &racing), finish).0, answer("too_late", "completed"));
}
