use crate::support::*;

fn names(problem: Value, limit: &str) {
    assert!(text(&problem["detail"]).contains(limit), "{problem}");
}

#[tokio::test]
async fn the_default_size_limits_are_exact_and_named() {
    let world = World::new().await;
    let submit = async |input: String| {
        world.send("POST", "/v1/jobs", format!(r#"{{"type": "echo", "input": {input}}}"#)).await
    };
    let string_of = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    names(
        submit(string_of((1 << 20) + 1)).await.refused(413, "too_large"),
        "1048576 bytes (JOBDOCK_MAX_JSON_BYTES)",
    );
    names(submit(string_of(17 << 20)).await.refused(413, "too_large"), "JOBDOCK_MAX_BATCH_BYTES");
    for depth in [65, 100_000] {
        names(submit(nested(depth)).await.refused(422, "limit_exceeded"), "64 levels");
    }
    let batch = json!({"type": "echo", "items": vec![json!({}); 10_001]});
    names(world.post("/v1/batches", batch).await.refused(422, "limit_exceeded"), "10000 items");
    assert_eq!(world.count("jobdock.jobs").await, 0);

    submit(string_of(1 << 20)).await.ok();
    submit(nested(64)).await.ok();
    assert_eq!(
        world.report(&world.claim().await, "complete", json!({"result": "x".repeat(1 << 20)})).await,
        "invalid"
    );
}

#[tokio::test]
async fn a_body_of_undeclared_length_is_cut_off_at_its_limit_and_leaves_nothing() {
    let world =
        World::with(&[("JOBDOCK_MAX_FILE_BYTES", "1500000"), ("JOBDOCK_MAX_BATCH_BYTES", "100000")]).await;
    let body = || {
        reqwest::Body::wrap_stream(futures_util::stream::iter(
            (0..20).map(|_| Ok::<_, std::io::Error>(vec![b' '; 100_000])),
        ))
    };
    names(world.send("POST", "/v1/files", body()).await.refused(413, "too_large"), "JOBDOCK_MAX_FILE_BYTES");
    for path in ["/v1/jobs", "/mcp"] {
        let request = world
            .request("POST", path)
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        names(Reply::to(request.body(body())).await.refused(413, "too_large"), "JOBDOCK_MAX_BATCH_BYTES");
    }
    eventually("the part is gone", async || {
        world.count("jobdock.files").await + world.count("jobdock.file_chunks").await == 0
    })
    .await;
}

#[tokio::test]
async fn a_log_stops_at_its_limit_and_says_so() {
    let world = World::with(&[("JOBDOCK_MAX_LOG_BYTES", "100")]).await;
    let job = world.submit(json!({})).await;
    let claimed = world.claim().await;
    for _ in 0..3 {
        assert_eq!(world.report(&claimed, "heartbeat", json!({"logs": vec!["x".repeat(24); 2]})).await, "ok");
    }
    world.report(&claimed, "complete", json!({})).await;
    let log = world.under(&job, "/logs").await.ok()["items"].take();
    assert_eq!(pluck(&log, "kind"), json!(["submitted", "attempt", "log", "log", "truncated", "ended"]));
}

#[tokio::test]
async fn a_workspace_is_held_to_its_own_limits() {
    let world = World::new().await;
    world.set_limits(json!({"maxPendingJobs": 3, "maxStoredBytes": 10, "maxStreams": 1})).await;
    world.submit_batch(2, json!({})).await;
    names(
        world
            .post("/v1/batches", json!({"type": "echo", "items": [{}, {}]}))
            .await
            .refused(429, "too_many_pending"),
        "3 pending jobs",
    );
    world.submit(json!({"idempotencyKey": "k"})).await;
    let full = world.post("/v1/jobs", json!({"type": "echo"})).await;
    assert_eq!((full.status, &full.headers["retry-after"]), (429, &"1".parse().unwrap()));
    world.submit(json!({"idempotencyKey": "k"})).await;
    let claimed = world.claim().await;
    world.submit(json!({})).await;

    world.upload("a", "123456").await;
    names(world.send("POST", "/v1/files", "123456").await.refused(413, "storage_full"), "maxStoredBytes");

    let stream = world.events("/v1/events").await;
    names(world.get("/v1/events").await.refused(429, "too_many_streams"), "maxStreams");
    drop(stream);
    eventually("the slot is free", async || {
        world.request("GET", "/v1/events").send().await.unwrap().status() == 200
    })
    .await;

    let other = world.workspace("other").await;
    world.set_limits(json!({"maxRequestsPerSecond": 1})).await;
    eventually("the rate is reached", async || world.get("/v1/jobs").await.json()["code"] == "rate_limited")
        .await;
    assert_eq!(world.report(&claimed, "complete", json!({})).await, "ok");
    other.submit_batch(4, json!({})).await;
    world.set_limits(json!({"maxRequestsPerSecond": null})).await;
    world.get("/v1/jobs").await.ok();
}

#[tokio::test]
async fn a_claim_of_large_jobs_takes_only_as_many_as_fit_in_memory() {
    let world = World::new().await;
    for _ in 0..20 {
        world.submit(json!({"input": "x".repeat(1_000_000)})).await;
    }
    assert_eq!(world.claim_with(json!({"max": 1000})).await.len(), 17);
    assert_eq!(world.claim_with(json!({"max": 1000})).await.len(), 3);
}

#[tokio::test]
async fn a_body_whose_declared_length_is_over_its_limit_is_refused_before_it_is_sent() {
    let world = World::new().await;
    for path in ["/v1/files", "/v1/batches", "/mcp"] {
        let never_sent =
            reqwest::Body::wrap_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>());
        let request = world.request("POST", path).header("content-length", 2_u64 << 30).body(never_sent);
        Reply::to(request).await.refused(413, "too_large");
    }
}
