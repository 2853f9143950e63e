use crate::support::*;

#[tokio::test]
async fn bad_input_names_its_field_and_stores_nothing() {
    let world = World::new().await;
    let cases = [
        ("POST /v1/jobs", r#"{"type": "echo""#, None),
        ("POST /v1/jobs", "[]", None),
        ("POST /v1/jobs", "", Some("type")),
        ("POST /v1/jobs", r#"{"type": 5}"#, Some("type")),
        ("POST /v1/jobs", r#"{"type": "echo", "prioirty": 1}"#, Some("prioirty")),
        ("POST /v1/jobs", r#"{"type": "echo", "priority": 1.5}"#, Some("priority")),
        ("POST /v1/jobs", r#"{"type": "echo", "priority": 99999999999}"#, Some("priority")),
        ("POST /v1/jobs", r#"{"type": "echo", "runAt": "tomorrow"}"#, Some("runAt")),
        (
            "POST /v1/jobs",
            r#"{"type": "echo", "runAt": "2031-01-01T00:00:00Z", "startBy": "2030-01-01T00:00:00Z"}"#,
            Some("startBy"),
        ),
        ("POST /v1/jobs", r#"{"type": "echo", "ref": "a\u0000"}"#, Some("ref")),
        ("POST /v1/jobs", r#"{"type": "echo", "input": {"a": ["\u0000"]}}"#, Some("input.a[0]")),
        ("POST /v1/jobs", r#"{"type": "echo", "input": {"a\u0000": 1}}"#, Some("input")),
        ("POST /v1/jobs", r#"{"type": "echo", "input": {"a": "\u0000", "a": 1}}"#, Some("input.a")),
        ("POST /v1/jobs", r#"{"type": "echo", "input": "\ud800"}"#, Some("input")),
        (
            "POST /v1/jobs",
            r#"{"type": "echo", "input": {"a": 1, "\u0024serde_json::private::RawValue": 1}}"#,
            Some("input"),
        ),
        ("POST /v1/jobs", r#"{"type": "echo", "metadata": [1]}"#, Some("metadata")),
        ("POST /v1/jobs", r#"{"type": "echo", "inputFileIds": ["7"]}"#, Some("inputFileIds[0]")),
        ("POST /v1/jobs", r#"{"type": "echo", "workspaceId": "\u0000"}"#, Some("workspaceId")),
        (
            "POST /v1/jobs?workspaceId=main",
            r#"{"type": "echo", "workspaceId": "other"}"#,
            Some("workspaceId"),
        ),
        ("POST /v1/batches", r#"{"type": "echo", "items": []}"#, Some("items")),
        ("POST /v1/batches", r#"{"type": "echo", "items": [{}, {"inptu": 1}]}"#, Some("items[1].inptu")),
        ("POST /v1/batches", r#"{"type": "echo", "items": [{}], "onError": "stop"}"#, Some("onError")),
        ("POST /v1/specs", r#"{"name": "a"}"#, Some("fileId")),
        ("POST /v1/specs", r#"{"name": "a", "content": "a\u0000"}"#, Some("content")),
        (
            "POST /v1/specs",
            r#"{"name": "a", "content": "a", "options": {"sheet": "\u0000"}}"#,
            Some("options.sheet"),
        ),
        (
            "POST /v1/specs",
            r#"{"name": "a", "content": "a", "options": {"encoding": "klingon"}}"#,
            Some("options.encoding"),
        ),
        (
            "POST /v1/specs",
            r#"{"name": "a", "content": "a", "columns": [{"name": "\u0000"}]}"#,
            Some("columns[0].name"),
        ),
        ("POST /v1/workers/claim", r#"{"types": ["echo"], "max": 1001}"#, Some("max")),
        ("POST /v1/workers/claim", r#"{"types": ["echo"], "leaseSeconds": 0}"#, Some("leaseSeconds")),
        ("POST /v1/webhooks", r#"{"url": "http://127.0.0.1/", "events": ["job.done"]}"#, Some("events[0]")),
        ("POST /v1/tokens", r#"{"subject": "a", "scopes": []}"#, Some("scopes")),
        ("POST /v1/files?name=%00", "x", Some("name")),
        ("GET /v1/jobs/7", "", Some("jobId")),
        ("GET /v1/status?jobId=7", "", Some("jobId")),
        ("GET /v1/jobs?status=done", "", Some("status")),
        ("GET /v1/jobs?limit=0", "", Some("limit")),
        ("GET /v1/jobs?cursor=%27", "", Some("cursor")),
        ("GET /v1/jobs?ref=%00", "", Some("ref")),
        ("GET /v1/jobs?staus=failed", "", Some("staus")),
        ("GET /v1/status?wait=51", "", Some("wait")),
        ("GET /v1/status?wait=NaN", "", Some("wait")),
        ("DELETE /v1/members/%00", "", Some("subject")),
    ];
    for (route, body, field) in cases {
        let (method, path) = route.split_once(' ').unwrap();
        let problem = world.send(method, path, body).await.refused(400, "invalid_request");
        assert_eq!(problem["field"].as_str(), field, "{route} {body}: {problem}");
        assert!(text(&problem["detail"]).contains(field.unwrap_or("JSON")), "{problem}");
    }
    for table in ["jobs", "specs", "files", "webhooks"] {
        assert_eq!(world.count(&format!("jobdock.{table}")).await, 0);
    }
    world.get("/v1/nowhere").await.refused(404, "not_found");
    world.call("DELETE", "/v1/jobs", None).await.refused(405, "method_not_allowed");
}

#[tokio::test]
async fn a_number_that_is_missing_is_told_from_one_that_is_wrong() {
    let world = World::new().await;
    let wrong = "rateLimit.limit must be a whole number from 1 to 1000000";
    for (rate_limit, detail) in [
        (json!({"perSeconds": 1}), "rateLimit.limit is required"),
        (json!({"perSeconds": 1, "limit": null}), wrong),
        (json!({"perSeconds": 1, "limit": {"a": 1}}), wrong),
    ] {
        let answer =
            world.root.call("PUT", "/v1/job-types/echo", Some(json!({"rateLimit": rate_limit}))).await;
        let problem = answer.refused(400, "invalid_request");
        assert!(text(&problem["detail"]).contains(detail), "{problem}");
    }
}

#[tokio::test]
async fn extreme_but_valid_values_are_stored() {
    let world = World::new().await;
    for run_at in ["0000-01-01T00:00:00+23:59", "9999-12-31T23:59:60.999999999-23:59"] {
        world.job(&world.submit(json!({"runAt": run_at, "ref": "😀".repeat(255), "idempotencyKey": format!("{}{run_at}", "😀".repeat(200))})).await).await;
        let query = run_at.replace('+', "%2B");
        world.get(&format!("/v1/jobs?createdAfter={query}&createdBefore={query}")).await.ok();
        world.get(&format!("/v1/usage?from={query}&to={query}")).await.ok();
    }
    let claimed = world.claim().await;
    let report = format!(
        r#"{{"jobId": {}, "lease": {}, "action": "fail", "retry": false, "errorDetails": {{"tiny": 1e-400000}}}}"#,
        claimed["jobId"], claimed["lease"]
    );
    assert_eq!(
        world.send("POST", "/v1/workers/report", format!(r#"{{"reports": [{report}]}}"#)).await.ok()["results"]
            [0]["outcome"],
        "ok"
    );
}

#[tokio::test]
async fn the_log_has_request_ids_and_no_token_secret_or_payload() {
    let world = World::new().await;
    let mut receiver = Receiver::subscribed(&world, Value::Null, []).await;
    world.submit(json!({"input": "private input"})).await;
    let claimed = world.complete_next(json!("private result")).await;
    receiver.next().await;
    world.tool("submit_job", json!({"type": "echo", "input": "private input"})).await.unwrap();
    let upload = world.post("/v1/uploads", json!({})).await.ok();
    world.send("PUT", text(&upload["uploadUrl"]), "private bytes").await.ok();
    let problem = world
        .post("/v1/jobs", json!({"type": "echo", "runAt": "private time"}))
        .await
        .refused(400, "invalid_request");

    let log = world.server.log();
    assert!(log.contains(text(&problem["requestId"])));
    for hidden in ["private", "eyJ", "whsec_", text(&claimed["lease"])] {
        assert!(!log.contains(hidden), "{hidden} is in {log}");
    }
}
