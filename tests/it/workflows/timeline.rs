use super::*;

async fn timeline(api: &Api, job: &Value, query: &str) -> Value {
    api.under(job, &format!("/timeline?{query}")).await.ok()
}

/// Such as "step charge completed".
fn lines(entries: &Value) -> Vec<String> {
    let words = |entry: &Value| ["kind", "name", "state"].map(|key| entry[key].as_str().map(String::from));
    list(entries).iter().map(|entry| Vec::from_iter(words(entry).into_iter().flatten()).join(" ")).collect()
}

#[tokio::test]
async fn every_way_that_a_run_ends_is_kept_but_only_some_are_attempts() {
    let world = world().await;
    let first = start_flow(&world, json!({"maxAttempts": 3})).await;
    send(&world, &first, "requeue", json!({})).await;
    send(&world, &claim_flow(&world).await, "suspend", json!({"delaySeconds": 0})).await;
    let failure = json!({"error": "No.", "errorDetails": {"step": "charge"}, "traceback": "é".repeat(9_000)});
    send(&world, &claim_flow(&world).await, "fail", failure).await;
    world.lapse(&claim_flow(&world).await).await;
    let last = claim_flow(&world).await;
    assert_invalid(&world, &last, "heartbeat", json!({"traceback": "a"}), "invalid_request", "traceback")
        .await;

    let runs = timeline(&world, &first, "").await["items"].take();
    assert_eq!(
        lines(&runs),
        ["run handed_back", "run suspended", "run charge failed", "run interrupted", "run running"]
    );
    assert_eq!(
        (pluck(&runs, "run"), pluck(&runs, "attempt")),
        (json!([1, 2, 3, 4, 5]), json!([1, 1, 1, 2, 3]))
    );
    assert_eq!(pluck(&runs, "traceback"), json!([null, null, "é".repeat(8_000), null, null]));
    assert_eq!(pluck(&world.under(&first, "/attempts").await.ok()["items"], "attempt"), json!([1, 2, 3]));

    send(&world, &last, "complete", json!({})).await;
    assert_has(
        &timeline(&world, &first, "").await["latestRun"],
        json!({"state": "completed", "traceback": null}),
    );
}

#[tokio::test]
async fn waits_say_how_they_ended_and_which_of_them_the_job_waits_for() {
    let world = world().await;
    let flow = start_flow(&world, json!({})).await;
    let (now, later) = (json!({"timeoutSeconds": 0}), json!({"timeoutSeconds": 3_600}));
    let report = json!({
        "children": [child("late"), child("slow"), child("unawaited")],
        "callbacks": ["missed", "payment"],
        "stepDetails": {"late": now, "missed": now, "nap": now, "payment": later, "night": later},
        "waitFor": ["late", "missed", "nap", "slow", "payment"],
    });
    send(&world, &flow, "suspend", report).await;
    followed_up(&world).await;

    let sorted = |entries: &Value| std::collections::BTreeSet::from_iter(lines(entries));
    let open = timeline(&world, &flow, "show=open").await;
    let expected =
        ["callback payment waiting", "child slow waiting", "child unawaited waiting", "sleep night waiting"];
    assert_eq!(Vec::from_iter(sorted(&open["items"])), expected);
    assert_eq!(Vec::from_iter(sorted(&open["awaited"])), expected[..2]);
    let failed = timeline(&world, &flow, "show=failed").await;
    assert_eq!(
        Vec::from_iter(sorted(&failed["items"])),
        ["callback missed timed_out", "child late timed_out"]
    );
    assert_eq!(
        open["counts"],
        json!({"all": 8, "runs": 1, "steps": 0, "waits": 4, "children": 3, "failed": 2, "open": 4, "awaited": 2})
    );
    assert_eq!(world.job(&flow).await["suspended"], true);

    world.act(&flow, "cancel", json!({})).await.ok();
    followed_up(&world).await;
    world
        .execute("update jobdock.job_steps set deadline = clock_timestamp() where deadline is not null")
        .await;
    world.execute("select jobdock.end_overdue_waits(10)").await;
    let ended = timeline(&world, &flow, "name=NIGHT").await;
    assert_eq!(
        (lines(&ended["items"]), &ended["counts"]["open"]),
        (vec!["sleep night abandoned".into()], &json!(0))
    );
}

#[tokio::test]
async fn a_failed_step_that_is_past_the_limits_does_not_get_the_failure_refused() {
    let world = world_with(&[("JOBDOCK_MAX_STEPS", "1")]).await;
    let flow = start_flow(&world, json!({})).await;
    send(&world, &flow, "heartbeat", json!({"steps": {"first": 1}})).await;
    let details = json!({"second": {"failure": {"error": "No."}}});
    send(
        &world,
        &flow,
        "fail",
        json!({"error": "No.", "errorDetails": {"step": "second"}, "stepDetails": details}),
    )
    .await;
    assert_eq!(
        lines(&timeline(&world, &flow, "").await["items"]),
        ["run second failed", "step first completed"]
    );
    assert_eq!(claim_flow(&world).await["attempt"], 2);
}

#[tokio::test]
async fn an_approval_is_awaited_only_once_it_can_be_given() {
    let world = world().await;
    let first = world.submit(json!({})).await;
    let job = world.submit(json!({"after": [first["jobId"]], "requiresApproval": true})).await;
    assert_eq!(lines(&timeline(&world, &job, "").await["awaited"]), ["dependency waiting"]);
    world.complete_next(json!({})).await;
    followed_up(&world).await;
    assert_eq!(lines(&timeline(&world, &job, "").await["awaited"]), ["review waiting"]);
}

#[tokio::test]
async fn a_timeline_is_paged_from_either_end_and_a_large_value_is_read_by_its_name() {
    let world = world().await;
    let flow = start_flow(&world, json!({})).await;
    for (name, value) in [("c", json!(null)), ("b", json!("x".repeat(5_000))), ("a", json!(1))] {
        let report = json!({"steps": {name: value}, "stepDetails": {name: {"durationMs": 0.9}}});
        send(&world, &flow, "heartbeat", report).await;
    }
    let first = timeline(&world, &flow, "show=steps&limit=2").await;
    assert_has(&first, json!({"matched": 3, "skipped": 0, "nextCursor": "2"}));
    assert_eq!(pluck(&first["items"], "valueBytes"), json!([4, 5_002]));
    assert_eq!(pluck(&first["items"], "value"), json!([null, null]));
    let last = timeline(&world, &flow, "latest=true&limit=1").await;
    assert_has(&last, json!({"matched": 4, "skipped": 3, "nextCursor": null}));
    assert_has(&last["items"][0], json!({"position": 4, "name": "a", "value": 1, "durationMs": 0}));
    assert_eq!(timeline(&world, &flow, "cursor=4000000000").await["items"], json!([]));
    assert_eq!(
        pluck(&world.under(&flow, "/steps?name=b").await.ok()["items"], "value"),
        json!(["x".repeat(5_000)])
    );
    for bad in ["latest=true&cursor=1", "cursor=-1", "show=some"] {
        world.under(&flow, &format!("/timeline?{bad}")).await.refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn a_timeline_shows_nothing_that_a_hold_or_a_tokens_types_hide() {
    let world = world().await;
    let reader = world.token(&["read"]).await;
    let has_secret =
        async |api: &Api, job: &Value| timeline(api, job, "").await.to_string().contains("secret");

    let held = start_flow(&world, json!({"requiresRelease": true})).await;
    send(&world, &held, "heartbeat", json!({"steps": {"secret": "secret"}, "children": [child("below")]}))
        .await;
    world.complete_next(json!("secret")).await;
    let failure =
        json!({"error": "secret", "errorDetails": {"step": "secret"}, "traceback": "secret", "retry": false});
    send(&world, &held, "fail", failure).await;
    assert!(has_secret(&world, &held).await && !has_secret(&reader, &held).await);
    assert_eq!(lines(&timeline(&reader, &held, "").await["items"]), ["run failed", "child below completed"]);
    assert_eq!(timeline(&reader, &held, "name=secret").await["matched"], 0);

    let open = start_flow(&world, json!({})).await;
    send(
        &world,
        &open,
        "heartbeat",
        json!({"children": [with(child("gated"), json!({"requiresRelease": true}))]}),
    )
    .await;
    let gated = world.complete_next(json!("secret")).await;
    let dependent = world.submit(json!({"type": "flow", "after": [gated["jobId"]]})).await;
    for job in [&open, &dependent] {
        assert!(has_secret(&world, job).await && !has_secret(&reader, job).await);
    }
    world.act(&gated, "release", json!({"result": "edited"})).await.ok();
    assert_eq!(timeline(&reader, &open, "show=children").await["items"][0]["value"], "edited");
    assert!(!has_secret(&reader, &open).await);

    let grant = json!({"subject": "a", "scopes": ["read"], "types": ["flow"]});
    let limited = Api::new(&world.server.url, text(&world.post("/v1/tokens", grant).await.ok()["token"]));
    assert_eq!(lines(&timeline(&limited, &open, "").await["items"]), ["run running"]);
}

#[tokio::test]
async fn status_shows_the_failure_and_the_latest_steps() {
    let world = world().await;
    let flow = start_flow(&world, json!({})).await;
    let steps = serde_json::Map::from_iter((0..1_100).map(|turn| (format!("turn {turn:04}"), json!(turn))));
    send(&world, &flow, "heartbeat", json!({"steps": steps})).await;
    let failure = json!({
        "error": "No paper", "errorDetails": {"step": "print"}, "traceback": "line 7\nOSError\u{1b}[2J", "retry": false,
        "stepDetails": {"print": {"failure": {"error": "No paper"}, "durationMs": 0}},
    });
    send(&world, &flow, "fail", failure).await;

    let status = |flags: &[&str]| {
        let output = world.command(&[&["status", text(&flow["jobId"])], flags].concat()).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        Vec::from_iter(printed.split_whitespace()).join(" ")
    };
    let latest = status(&[]);
    for part in [
        "Attempt 1 failed in step print line 7 OSError\\u{1b}[2J",
        "1052 earlier",
        "step turn 1099 completed 1099",
        "step print failed 0ms No paper",
    ] {
        assert!(latest.contains(part), "{part} in {latest}");
    }
    assert_eq!(
        (latest.matches("step turn").count(), status(&["--all-steps"]).matches("step turn").count()),
        (49, 1_100)
    );
}
