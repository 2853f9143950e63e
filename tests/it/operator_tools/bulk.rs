use super::{counts, failed};
use crate::support::*;

async fn bulk(api: &Api, request: Value) -> Value {
    api.post("/v1/jobs/bulk", request).await.ok()
}

fn outcome(matched: i64, changed: i64) -> Value {
    json!({"matched": matched, "changed": changed, "skipped": matched - changed, "nextCursor": null})
}

fn outcome_for_ids(matched: i64, changed: i64) -> Value {
    let mut outcome = outcome(matched, changed);
    outcome["done"] = changed.into();
    outcome
}

#[tokio::test]
async fn a_cursor_goes_through_the_oldest_first_and_never_reaches_later_jobs() {
    let world = World::new().await;
    let batch = world.submit_batch(1_500, json!({})).await;
    let mut request = json!({"action": "cancel", "filter": {"type": "echo"}});
    let first = bulk(&world, request.clone()).await;
    assert_has(&first, json!({"matched": 1_000, "changed": 1_000, "skipped": 0}));
    assert_eq!(world.under(&batch, "/items?status=pending&limit=1").await.ok()["items"][0]["index"], 1_000);

    let later = world.submit(json!({})).await;
    request["cursor"] = first["nextCursor"].clone();
    assert_eq!(bulk(&world, request).await, outcome(500, 500));
    assert_eq!(world.job(&later).await["status"], "pending");
    assert!(world.job(&batch).await["terminal"] == true);
}

#[tokio::test]
async fn listed_ids_can_be_acted_on_and_a_repeat_still_says_how_many_are_done() {
    let world = World::new().await;
    world.submit_batch(2, json!({})).await;
    let ended = failed(&world, json!({"priority": 1}), "broken").await;
    let listed = bulk(
        &world,
        json!({"action": "cancel", "filter": {"kind": "work,batch"}, "dryRun": true, "listIds": true}),
    )
    .await;
    assert_eq!((list(&listed["jobIds"]).len(), &listed["jobIds"][3]), (4, &ended["jobId"]));
    let later = world.submit(json!({})).await;

    let request = json!({"action": "cancel", "jobIds": listed["jobIds"]});
    assert_has(&bulk(&world, request.clone()).await, json!({"changed": 3, "done": 3}));
    assert_has(&bulk(&world, request).await, json!({"changed": 0, "done": 3}));
    assert_eq!(world.job(&later).await["status"], "pending");
    let stranger = world.workspace("other").await;
    assert_eq!(bulk(&stranger, json!({"action": "cancel", "jobIds": listed["jobIds"]})).await["done"], 0);
    let without_dry_run = json!({"action": "cancel", "filter": {"type": "echo"}, "listIds": true});
    world.post("/v1/jobs/bulk", without_dry_run).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn one_command_cancels_across_workspaces_after_a_dry_run() {
    let world = World::new().await;
    for api in [&world.api, &world.workspace("other").await] {
        api.submit_batch(1_200, json!({})).await;
    }
    let run = |flags: &[&str]| {
        let mut command =
            world.command(&["bulk", "cancel", "--workspace", "*", "--type", "echo", "--status", "pending"]);
        stdout(command.args(flags).env("JOBDOCK_TOKEN", &world.root.token).output().unwrap())
    };
    assert_eq!(run(&["--dry-run"]), "2400 jobs match: 2400 pending. Nothing was changed.\n");
    for (slip, cause) in [
        (&["--metadata", "a=1", "--metadata", "a=2"][..], "names a twice"),
        (&["01a2b1e8-3ec5-7476-a09b-7078f1000000"], "only 0 of the 1 ids"),
    ] {
        let refused = world.command(&["bulk", "cancel"]).args(slip).output().unwrap();
        assert!(
            !refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains(cause),
            "{cause}"
        );
    }
    assert_eq!(run(&[]), "2400 matched, 2400 changed, 0 skipped.\n");
    assert_eq!(counts(&world.root, "workspaceId=*&status=pending").await, json!([{"count": 0}]));
}

#[tokio::test]
async fn a_bulk_cancel_leaves_alone_what_a_single_one_would() {
    let world = World::new().await;
    let held = world.submit(json!({"ref": "x", "requiresRelease": true})).await;
    world.complete_next(json!({})).await;
    world.submit(json!({"ref": "x"})).await;
    assert_eq!(world.report(&world.claim().await, "commit", json!({})).await, "ok");
    world.submit(json!({"ref": "x"})).await;
    let running = world.claim().await;
    let gated = world.submit(json!({"ref": "x", "requiresApproval": true})).await;

    let request = json!({"action": "cancel", "filter": {"ref": "x"}});
    assert_eq!(bulk(&world.token(&["write"]).await, request.clone()).await, outcome(6, 2));
    assert_eq!(world.report(&running, "heartbeat", json!({})).await, "cancel_requested");
    assert_has(&world.job(&gated).await, json!({"status": "cancelled", "releaseStatus": "withdrawn"}));
    assert_eq!(bulk(&world, request).await, outcome(6, 0), "no broad filter withdraws a result");
    let by_type = json!({"action": "cancel", "filter": {"type": "echo_release", "status": "pending"}});
    assert_eq!(bulk(&world.token(&["write"]).await, by_type.clone()).await, outcome(1, 0));
    assert_eq!(world.job(&held).await["releaseStatus"], "pending");
    assert_eq!(bulk(&world, by_type).await, outcome(1, 1));
    assert_eq!(world.job(&held).await["releaseStatus"], "withdrawn");
}

#[tokio::test]
async fn a_bulk_retry_does_no_work_twice() {
    let world = World::new().await;
    let plain = failed(&world, json!({}), "slow").await;
    world.submit(json!({})).await;
    let committed = world.claim().await;
    world.report(&committed, "commit", json!({})).await;
    world.report(&committed, "fail", json!({"error": "late"})).await;

    let ended_batch = world.submit_batch(2, json!({})).await;
    let open_batch = world.submit_batch(2, json!({})).await;
    for _ in 0..3 {
        world.report(&world.claim().await, "fail", json!({"error": "no", "retry": false})).await;
    }
    world.ended(&ended_batch).await;

    // The plain job, the committed one, the batch that has ended, its two items, and one of the other's.
    let request = json!({"action": "retry", "filter": {"status": ["failed", "completed"]}});
    assert_eq!(bulk(&world, request.clone()).await, outcome(6, 2));
    for (job, is_retried) in [(&plain, true), (&committed, false), (&ended_batch, true), (&open_batch, false)]
    {
        assert_eq!(world.job(job).await["retryJobId"].is_string(), is_retried, "{job}");
    }
    assert_eq!(bulk(&world, request).await, outcome(6, 0));
}

#[tokio::test]
async fn a_bulk_retry_leaves_out_retried_items_and_what_completed_unless_that_is_asked_for() {
    let world = World::new().await;
    let batch = world.submit_batch(2, json!({})).await;
    for _ in 0..2 {
        world.report(&world.claim().await, "fail", json!({"error": "no", "retry": false})).await;
    }
    world.ended(&batch).await;
    let retry = async |filter: Value| bulk(&world, json!({"action": "retry", "filter": filter})).await;
    assert_eq!(retry(json!({"type": "echo"})).await, outcome(2, 2));
    world.complete_next(json!({})).await;

    assert_eq!(retry(json!({"status": "failed"})).await, outcome(3, 0));
    assert_eq!(retry(json!({"type": "echo"})).await, outcome(4, 0));
    assert_eq!(retry(json!({"status": "completed"})).await, outcome(1, 1));
}

#[tokio::test]
async fn a_bulk_retry_leaves_the_items_of_a_child_to_the_workflow_that_is_still_open() {
    let world = World::new().await;
    world.define("flow", json!({"childTypes": ["echo"]})).await;
    world.submit(json!({"type": "flow"})).await;
    let parent = world.claim_with(json!({"types": ["flow"]})).await.remove(0);
    let children = json!({"children": [{"step": "all", "type": "echo", "items": [{}]}]});
    assert_eq!(world.report(&parent, "heartbeat", children).await, "ok");
    world.report(&world.claim().await, "fail", json!({"error": "no", "retry": false})).await;
    assert_eq!(bulk(&world, json!({"action": "retry", "filter": {"type": "echo"}})).await, outcome(1, 0));
}

#[tokio::test]
async fn a_bulk_retry_takes_large_jobs_as_well_as_small_ones() {
    let world = World::new().await;
    let inputs = [json!("small"), json!("large".repeat(10_000))];
    for input in &inputs {
        world.act(&world.submit(json!({"input": input})).await, "cancel", json!({})).await.ok();
    }
    assert_eq!(bulk(&world, json!({"action": "retry", "filter": {"type": "echo"}})).await["changed"], 2);
    assert_eq!([world.claim().await["input"].take(), world.claim().await["input"].take()], inputs);
}

#[tokio::test]
async fn a_bulk_retry_stops_at_a_full_workspace_instead_of_skipping() {
    let world = World::new().await;
    failed(&world, json!({}), "slow").await;
    world.submit(json!({})).await;
    world.set_limits(json!({"maxPendingJobs": 1})).await;
    let request = json!({"action": "retry", "filter": {"errorCode": "slow"}});
    world.post("/v1/jobs/bulk", request).await.refused(429, "too_many_pending");
}

#[tokio::test]
async fn results_are_released_only_by_their_ids_and_with_the_release_scope() {
    let world = World::new().await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(world.submit(json!({"requiresRelease": true})).await["jobId"].take());
    }
    world.complete_next(json!({})).await;
    world.complete_next(json!({})).await;

    let release = json!({"action": "release", "jobIds": [ids[0], ids[2]], "note": "Fine."});
    world.token(&["write"]).await.post("/v1/jobs/bulk", release.clone()).await.refused(403, "forbidden");
    assert_eq!(bulk(&world.workspace("other").await, release.clone()).await, outcome_for_ids(0, 0));
    let reviewer = world.token(&["release"]).await;
    assert_eq!(bulk(&reviewer, release).await, outcome_for_ids(2, 1), "the third has not completed");
    assert_eq!(world.job(&json!({"jobId": ids[0]})).await["decision"]["note"], "Fine.");
    assert_eq!(bulk(&reviewer, json!({"action": "reject", "filter": {"type": "echo"}})).await, outcome(3, 1));
    assert_eq!(world.job(&json!({"jobId": ids[1]})).await["releaseStatus"], "rejected");

    for (field, bad) in [
        ("filter", json!({"action": "release", "filter": {"type": "echo"}})),
        ("filter", json!({"action": "cancel", "filter": {"workspaceId": "*", "metadata": {}, "type": null}})),
        ("filter", json!({"action": "cancel"})),
        ("filter.typo", json!({"action": "cancel", "filter": {"typo": "echo", "status": "pending"}})),
        ("jobIds", json!({"action": "cancel", "jobIds": []})),
        ("cursor", json!({"action": "cancel", "filter": {"type": "echo"}, "cursor": ids[0]})),
    ] {
        assert_eq!(world.post("/v1/jobs/bulk", bad).await.refused(400, "invalid_request")["field"], field);
    }
}
