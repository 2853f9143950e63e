use super::*;

#[tokio::test]
async fn a_submit_may_lower_its_types_attempts_and_timeout_but_not_raise_them() {
    let world = World::new().await;
    world.define("echo", json!({"maxAttempts": 3, "timeoutSeconds": 600, "backoffSeconds": 0})).await;
    for field in ["maxAttempts", "timeoutSeconds"] {
        let refusal =
            world.post("/v1/jobs", json!({"type": "echo", field: 601})).await.refused(400, "invalid_request");
        assert_eq!(refusal["field"], field);
    }

    let once = world.submit(json!({"maxAttempts": 1})).await;
    world.report(&world.claim().await, "fail", json!({})).await;
    assert_has(&world.job(&once).await, json!({"status": "failed", "maxAttempts": 1}));

    let brief = world.submit(json!({"timeoutSeconds": 1})).await;
    world.claim().await;
    assert_has(
        &world.ended(&brief).await,
        json!({"status": "failed", "attempt": 1, "timeoutSeconds": 1, "errorDetails": {"code": "timeout"}}),
    );
    assert_eq!(world.act(&once, "retry", json!({})).await.ok()["maxAttempts"], 1);
    assert_eq!(world.act(&brief, "retry", json!({})).await.ok()["timeoutSeconds"], 1);
}

#[tokio::test]
async fn with_retry_on_timeout_an_attempt_that_times_out_is_followed_by_another() {
    let world = World::new().await;
    world
        .define(
            "echo",
            json!({"maxAttempts": 2, "timeoutSeconds": 1, "retryOnTimeout": true, "backoffSeconds": 0}),
        )
        .await;
    let job = world.submit(json!({})).await;
    let first = world.claim().await;
    assert_eq!(world.claim().await["attempt"], 2);
    assert_eq!(world.report(&first, "complete", json!({})).await, "lease_lost");
    assert_has(&world.ended(&job).await, json!({"status": "failed", "errorDetails": {"code": "timeout"}}));
}

#[tokio::test]
async fn the_command_line_takes_keys_limits_and_dedupe() {
    let world = World::new().await;
    let submit = |input: &str| {
        let flags = "--json --concurrency-key k --rate-key r --max-attempts 2 --timeout-seconds 9 \
            --dedupe-key d --debounce-seconds 60 --max-wait-seconds 90";
        let output =
            world.command(&["submit", "echo", input]).args(flags.split_whitespace()).output().unwrap();
        serde_json::from_str::<Value>(&stdout(output)).unwrap()
    };
    let first = submit("1");
    assert_has(
        &submit("2"),
        json!({
            "jobId": first["jobId"], "input": 2, "waitingFor": "time",
            "concurrencyKey": "k", "rateKey": "r", "dedupeKey": "d", "maxAttempts": 2, "timeoutSeconds": 9
        }),
    );
}
