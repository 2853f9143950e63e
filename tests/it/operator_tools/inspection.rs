use crate::support::*;

#[tokio::test]
async fn each_attempt_keeps_its_error_and_a_hold_covers_the_text() {
    let world = World::new().await;
    let job = world.submit(json!({"requiresRelease": true})).await;
    assert_eq!(world.under(&job, "/attempts").await.ok()["items"], json!([]));
    let failure = json!({"error": "Row 7 is\nwrong.", "errorDetails": {"code": "bad_row", "row": 7}});
    world.report(&world.claim_with(json!({"worker": "first"})).await[0], "fail", failure).await;
    world.report(&world.claim().await, "requeue", json!({})).await;
    world.claim_with(json!({"worker": "second", "wait": 30})).await;

    let attempts = world.under(&job, "/attempts").await.ok()["items"].take();
    assert_eq!(
        (pluck(&attempts, "attempt"), pluck(&attempts, "worker")),
        (json!([1, 2]), json!(["first", "second"]))
    );
    assert_has(&attempts[0], json!({"error": "Row 7 is\nwrong.", "errorDetails": {"row": 7}}));
    assert!(attempts[0]["endTime"].is_string() && attempts[1]["endTime"].is_null(), "{attempts}");

    let hidden = world.token(&["read"]).await.under(&job, "/attempts").await.ok()["items"][0].take();
    assert_eq!((&hidden["error"], &hidden["errorDetails"]), (&Value::Null, &json!({"code": "bad_row"})));
}

#[tokio::test]
async fn usage_leaves_out_pauses_and_the_time_before_a_job_was_due() {
    let world = World::new().await;
    world.define("echo", json!({"backoffSeconds": 3_600})).await;
    world.submit(json!({})).await;
    let an_hour_ago = |columns: &[&str]| {
        let moved =
            Vec::from_iter(columns.iter().map(|column| format!("{column} = {column} - interval '1 hour'")));
        format!("update jobdock.jobs set {} where ended_at is null", moved.join(", "))
    };
    let claimed = world.claim().await;
    world.execute(&an_hour_ago(&["created_at", "started_at", "attempt_started_at"])).await;
    world.report(&claimed, "fail", json!({"error": "no"})).await;
    world.execute(&an_hour_ago(&["created_at", "first_due_at", "started_at", "attempt_started_at"])).await;
    world.act(&claimed, "cancel", json!({})).await.ok();

    let scheduled = world.submit(json!({"runAt": "2999-01-01T00:00:00Z"})).await;
    world.execute(&an_hour_ago(&["created_at"])).await;
    world.act(&scheduled, "cancel", json!({})).await.ok();

    let usage = world.get("/v1/usage").await.ok();
    let minutes = |key: &str| usage[key].as_i64().unwrap() / 60_000;
    assert_eq!((minutes("runMs"), minutes("waitMs")), (60, 0));
    assert_has(&usage, json!({"cancelled": 2, "neverStarted": 1}));
}

#[tokio::test]
async fn usage_until_the_first_of_a_month_leaves_that_day_to_the_next() {
    let world = World::new().await;
    world.submit(json!({})).await;
    world.complete_next(json!({})).await;
    world.execute("update jobdock.tallies set at = '2020-02-01T12:00:00Z'").await;
    for (range, completed) in [
        ("from=2020-01-01&until=2020-02-01", 0),
        ("from=2020-02-01&until=2020-03-01", 1),
        ("from=2020-01-01T00:00:00Z&to=2020-02-01T00:00:00Z", 1),
    ] {
        assert_eq!(world.get(&format!("/v1/usage?{range}")).await.ok()["completed"], completed, "{range}");
    }
    for bad in ["from=01/02/2020", "to=2020-01-01&until=2020-01-01", "from=2020-01-02&to=2020-01-01"] {
        world.get(&format!("/v1/usage?{bad}")).await.refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn a_workflow_is_read_from_any_of_its_jobs_up_to_a_limit() {
    let world = World::new().await;
    let first = world.submit(json!({})).await["jobId"].take();
    let second = world.submit(json!({"after": [first]})).await;
    let third = world.submit(json!({"after": [first, second["jobId"]]})).await["jobId"].take();
    world.submit(json!({})).await;
    let graph = world.under(&second, "/workflow").await.ok();
    assert_eq!(pluck(&graph["jobs"], "jobId"), json!([second["jobId"], first, third]));
    assert_eq!((list(&graph["links"]).len(), &graph["truncated"]), (3, &json!(false)));
    assert!(
        list(&graph["links"])
            .contains(&json!({"jobId": third, "waitsForJobId": first, "role": "dependency"}))
    );

    let items = world.under(&world.submit_batch(300, json!({})).await, "/items?limit=300").await.ok();
    let last = world.submit(json!({"after": pluck(&items["items"], "jobId")})).await;
    let graph = world.under(&last, "/workflow").await.ok();
    assert_eq!((list(&graph["jobs"]).len(), &graph["truncated"]), (200, &json!(true)));
}

#[tokio::test]
async fn keys_show_who_holds_them_and_how_many_wait() {
    let world = World::new().await;
    world.define("echo", json!({"rateLimit": {"limit": 1, "perSeconds": 3_600, "by": "key"}})).await;
    for _ in 0..3 {
        world.submit(json!({"concurrencyKey": "account", "rateKey": "site"})).await;
    }
    world.claim().await;
    let keys = world.get("/v1/keys").await.ok()["items"].take();
    assert_eq!(
        keys[0],
        json!({"type": "echo", "kind": "concurrency", "key": "account", "inUse": 1, "waiting": 2})
    );
    assert_has(&keys[1], json!({"kind": "rate", "key": "site", "inUse": 1}));
}

#[tokio::test]
async fn input_files_have_names_and_links_that_curl_saves_under_those_names() {
    let world = World::new().await;
    let file = world.upload("Größe \"a\".csv", "a,b").await;
    let job = world.submit(json!({"inputFileIds": [file]})).await;
    let listed = world.under(&job, "/input-files").await.ok()["items"][0].take();
    assert_has(&listed, json!({"name": "Größe \"a\".csv", "size": 3}));
    let download = world.anonymous().get(text(&listed["downloadUrl"])).await;
    let disposition = download.headers["content-disposition"].to_str().unwrap();
    assert!(disposition.starts_with("attachment; filename=\"Gr__e _a_.csv\"; filename*="), "{disposition}");
}

#[tokio::test]
async fn a_type_that_is_no_longer_manual_no_longer_needs_a_release() {
    let world = World::new().await;
    world.define("sign_off", json!({"manual": true})).await;
    let changed =
        world.root.call("PATCH", "/v1/job-types/sign_off", Some(json!({"manual": false}))).await.ok();
    assert_has(&changed, json!({"manual": false, "requiresRelease": false}));
}

#[tokio::test]
async fn the_errors_behind_an_edited_result_need_the_release_scope() {
    let world = World::new().await;
    let job = world.submit(json!({"requiresRelease": true})).await;
    world.report(&world.claim().await, "fail", json!({"error": "The draft."})).await;
    world.complete_next(json!("The draft.")).await;
    world.act(&job, "release", json!({"result": "The edit."})).await.ok();
    for (scope, error) in [("read", Value::Null), ("release", json!("The draft."))] {
        assert_eq!(
            world.token(&[scope]).await.under(&job, "/attempts").await.ok()["items"][0]["error"],
            error
        );
    }
}
