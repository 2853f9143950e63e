use nix::sys::signal::Signal;

use crate::support::*;

const LISTENERS: &str = "pg_stat_activity where datname = current_database() and application_name = 'jobdock listener' and query like 'LISTEN%'";

/// Workspace streams never poll, so an event on one proves that the notice came through.
#[tokio::test]
async fn a_waiter_wakes_when_another_replica_completes_the_job_also_after_its_listener_is_cut() {
    let world = World::new().await;
    let (_server, other) = world.replica();
    eventually("both listen", async || world.count(LISTENERS).await == 2).await;
    let mut stream = world.events("/v1/events").await;
    assert_eq!(stream.next().await.unwrap().0, "resync");
    for round in 0..2 {
        let job = world.submit(json!({})).await;
        let (woken, _) = tokio::join!(world.ended(&job), other.complete_next(json!(round)));
        assert_eq!(woken["result"], round);
        stream.until("job", |event| event["result"] == round).await;

        world.sql(&format!("select pg_terminate_backend(pid, 5000) from {LISTENERS}")).await;
        stream.until("resync", |_| true).await;
    }
}

#[tokio::test]
async fn a_change_whose_notice_is_lost_still_ends_a_wait() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let unannounced = format!(
        "select pg_sleep(0.3); select jobdock.cancel_job('{}', '{}', 'ghost')",
        text(&job["workspaceId"]),
        text(&job["jobId"])
    );
    assert_eq!(tokio::join!(world.ended(&job), world.execute(&unannounced)).0["status"], "cancelled");
}

#[tokio::test]
async fn a_replica_that_dies_makes_workspace_streams_resync() {
    let world = World::new().await;
    let (mut server, other) = world.replica();
    eventually("both listen", async || world.count(LISTENERS).await == 2).await;
    let mut stream = world.events("/v1/events").await;
    other.submit(json!({})).await;
    stream.until("job", |_| true).await;
    server.process.stop(Signal::SIGKILL);
    stream.until("resync", |_| true).await;
}

#[tokio::test]
async fn a_change_made_as_the_wait_begins_is_not_missed() {
    let world = World::new().await;
    world.submit_batch(30, json!({})).await;
    for claimed in world.claim_with(json!({"max": 30})).await {
        let path = format!("/v1/jobs/{}/events", text(&claimed["jobId"]));
        let (mut stream, waited, _) = tokio::join!(
            world.events(&path),
            world.ended(&claimed),
            world.report(&claimed, "complete", json!({}))
        );
        assert_eq!(stream.until("job", |job| job["terminal"] == true).await["version"], waited["version"]);
    }
}

#[tokio::test]
async fn a_wait_that_runs_out_answers_the_present_state_and_after_version_ends_at_any_change() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    assert_eq!(world.under(&job, "?wait=0.1").await.ok()["status"], "pending");
    let query = format!("?wait=50&afterVersion={}", job["version"]);
    assert_eq!(tokio::join!(world.under(&job, &query), world.claim()).0.ok()["status"], "processing");
}

#[tokio::test]
async fn one_call_waits_for_any_or_all_of_many_jobs() {
    let world = World::new().await;
    let ids = pluck(&world.submit_batch(2, json!({})).await["result"]["items"], "jobId");
    let wait = async |until, wait| {
        world.post("/v1/jobs/wait", json!({"jobIds": ids, "until": until, "wait": wait})).await.ok()
    };
    assert_has(
        &tokio::join!(wait("any", 50.0), world.complete_next(json!(1))).0,
        json!({"done": true, "openJobIds": [ids[1]]}),
    );
    assert_eq!(wait("all", 0.1).await["done"], false);
    assert_has(
        &tokio::join!(wait("all", 50.0), world.complete_next(json!(1))).0,
        json!({"done": true, "openJobIds": []}),
    );
    let unknown = json!({"jobIds": [ids[0], uuid::Uuid::now_v7()]});
    assert_eq!(world.post("/v1/jobs/wait", unknown).await.refused(404, "not_found")["field"], "jobIds[1]");
}

#[tokio::test]
async fn a_jobs_stream_opens_with_it_carries_large_progress_and_ends_with_it() {
    let world = World::new().await;
    let (_server, other) = world.replica();
    let job = world.submit(json!({})).await;
    let link = world.post("/v1/streams", json!({"jobId": job["jobId"]})).await.ok();
    assert!(!text(&link["url"]).contains(&world.token));
    let mut stream = world.anonymous().events(text(&link["url"])).await;
    assert_eq!(stream.next().await.unwrap().1["status"], "pending");

    let (claimed, message) = (other.claim().await, "long\n".repeat(4_000));
    other.report(&claimed, "heartbeat", json!({"statusMessage": message})).await;
    stream.until("job", |job| job["statusMessage"] == message).await;
    other.report(&claimed, "complete", json!({})).await;
    stream.until("job", |job| job["terminal"] == true).await;
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn a_workspaces_stream_has_its_own_jobs_and_specs_and_ends_when_the_token_is_revoked() {
    let world = World::new().await;
    let (_server, other) = world.replica();
    let reader = Api::new(&other.url, &world.token(&["read"]).await.token);
    let mut stream = reader.events("/v1/events").await;
    world.workspace("other").await.submit(json!({"ref": "theirs"})).await;
    eventually("both listen", async || world.count(LISTENERS).await == 2).await;
    world.submit(json!({"ref": "ours"})).await;
    assert_eq!(stream.until("job", |_| true).await["ref"], "ours");
    world.loaded("a\n1\n").await;
    stream.until("spec", |spec| spec["status"] == "ready").await;

    let tokens = world.get("/v1/tokens").await.ok();
    world.call("DELETE", &format!("/v1/tokens/{}", text(&tokens["items"][0]["tokenId"])), None).await.ok();
    while stream.next().await.is_some() {}
    reader.get("/v1/jobs").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_workspaces_stream_says_resync_for_more_changes_than_it_would_keep() {
    let world = World::new().await;
    let mut stream = world.events("/v1/events").await;
    stream.until("resync", |_| true).await;
    world.submit_batch(6_000, json!({})).await;
    let mut event = stream.next().await.unwrap();
    if event.1["type"] == "batch" {
        event = stream.next().await.unwrap();
    }
    assert_eq!(event.0, "resync");
}

#[tokio::test]
async fn sigterm_ends_waits_and_streams_and_exits_cleanly() {
    let world = World::new().await;
    let (mut server, api) = world.replica();
    world.define("idle", json!({})).await;
    world.submit(json!({})).await;
    let claimed = world.claim().await;
    let mut stream = api.events("/v1/events").await;
    let waiting = async {
        let claim = api.claim_with(json!({"types": ["idle"], "wait": 50, "worker": "idler"}));
        tokio::join!(api.under(&claimed, "?wait=50"), claim)
    };
    let stopping = async {
        eventually("the claim is waiting", async || {
            world.count("jobdock.workers where name = 'idler'").await == 1
        })
        .await;
        tokio::task::spawn_blocking(move || (server.process.stop(Signal::SIGTERM), server.log()))
            .await
            .unwrap()
    };
    let ((waited, claims), (exit, log)) = tokio::join!(waiting, stopping);
    assert_eq!((waited.ok()["status"].take(), claims), (json!("processing"), vec![]));
    while stream.next().await.is_some() {}
    assert!(exit.success() && !log.contains("still open"), "{log}");
}

#[tokio::test]
async fn a_workspaces_stream_shows_the_progress_of_a_specs_analysis() {
    let world = World::new().await;
    let spec = world.post("/v1/specs", json!({"name": "parts", "content": "a\n1\n"})).await.ok();
    // The analysis takes this lock before it makes the table.
    let mut in_the_way = world.pool.begin().await.unwrap();
    let lock =
        sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))").bind(text(&spec["specId"]));
    lock.execute(&mut *in_the_way).await.unwrap();

    let mut stream = world.events("/v1/events").await;
    world.spec("POST", &spec, "/analyze", None).await.ok();
    let shown = stream.until("spec", |spec| spec["stage"] == "making the table").await;
    assert_has(&shown, json!({"status": "processing", "progress": 80}));
}
