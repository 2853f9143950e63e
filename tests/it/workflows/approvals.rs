use super::*;

#[tokio::test]
async fn an_approved_job_runs_with_the_reviewers_input_and_its_result_is_not_held() {
    let world = world().await;
    world.define("echo", json!({"requiresApproval": true, "inputSchema": {"required": ["to"]}})).await;
    let mut receiver = Receiver::subscribed(&world, Value::Null, []).await;
    let reader = world.token(&["read"]).await;
    let job = world.submit(json!({"input": {"to": "everyone"}})).await;
    assert_has(
        &job,
        json!({"waitingFor": "approval", "gate": "start", "held": false, "releaseStatus": "pending"}),
    );
    assert_has(
        &receiver.next().await.event,
        json!({"type": "approval.requested", "data": {"jobId": job["jobId"]}}),
    );
    for (query, expected) in
        [("", json!([])), ("?gate=start", json!(["start"])), ("?gate=all", json!(["start"]))]
    {
        assert_eq!(pluck(&world.get(&format!("/v1/releases{query}")).await.ok()["items"], "gate"), expected);
    }
    let stats = world.get("/v1/stats").await.ok();
    assert_eq!((&stats["pendingReleases"], &stats["queues"][0]["waiting"]), (&json!(1), &json!(1)));

    world.act(&job, "release", json!({"input": {}})).await.refused(422, "invalid_input");
    world.act(&job, "release", json!({"result": 1})).await.refused(400, "invalid_request");
    let (claimed, _) =
        tokio::join!(world.claim(), world.act(&job, "release", json!({"input": {"to": "one"}})));
    assert_eq!(claimed["input"], json!({"to": "one"}));
    let granted = receiver.next().await;
    assert!(
        granted.event["type"] == "approval.granted" && !granted.body.contains("everyone"),
        "{}",
        granted.body
    );
    world.act(&job, "release", json!({"input": {"to": "one"}})).await.ok();
    world.act(&job, "release", json!({"input": {"to": "two"}})).await.refused(409, "already_decided");

    send(&world, &claimed, "complete", json!({"result": "sent"})).await;
    assert_has(
        &reader.job(&job).await,
        json!({"result": "sent", "decision": {"edited": true, "original": null}}),
    );
    assert_eq!(world.job(&job).await["decision"]["original"], json!({"to": "everyone"}));
    assert_eq!(receiver.next().await.event["type"], "job.completed");
    reader.under(&job, "/logs").await.ok();
}

#[tokio::test]
async fn a_job_that_is_rejected_or_whose_release_is_withdrawn_never_runs() {
    let world = world().await;
    let mut receiver = Receiver::subscribed(&world, json!(["approval.rejected"]), []).await;
    for (action, body, code) in [
        ("reject", json!({"reason": "No."}), json!("rejected")),
        ("request-changes", json!({"note": "No."}), json!("changes_requested")),
        ("cancel", json!({}), Value::Null),
    ] {
        let job = world.submit(json!({"requiresApproval": true})).await;
        assert_eq!(world.act(&job_of(&job["releaseJobId"]), action, body).await.status, 200);
        let job = world.token(&["read"]).await.job(&job).await;
        assert_eq!((&job["status"], &job["errorDetails"]["code"]), (&json!("cancelled"), &code));
        assert_eq!(job["error"] == "No.", action != "cancel");
    }
    assert_eq!(receiver.next().await.event["data"]["gate"], "start");
    assert!(world.claim_with(json!({})).await.is_empty());
}

#[tokio::test]
async fn no_route_gets_around_an_approval_and_none_is_used_twice() {
    let world = world().await;
    world.define("echo", json!({"requiresApproval": true, "tool": true})).await;
    let approved = world.submit(json!({})).await;
    world.act(&approved, "release", json!({})).await.ok();
    world.complete_next(json!(1)).await;

    let agent = world.token(&["write"]).await;
    agent.submit(json!({"requiresApproval": false})).await;
    agent.submit_batch(2, json!({"requiresApproval": false})).await;
    agent.act(&approved, "retry", json!({})).await.ok();
    agent.tool("submit_job", json!({"type": "echo"})).await.unwrap();
    let by_tool = agent.tool("run_echo", json!({"wait": 0})).await.unwrap();
    world
        .execute(&format!(
            "select jobdock.submit('main', 'echo'), jobdock.retry('{}')",
            text(&approved["jobId"])
        ))
        .await;
    let children = json!([child("a"), {"step": "b", "type": "echo", "items": [{}]}]);
    send(&world, &start_flow(&world, json!({})).await, "heartbeat", json!({"children": children})).await;
    agent.act(&by_tool, "release", json!({})).await.refused(403, "forbidden");
    agent.act(&job_of(&by_tool["releaseJobId"]), "cancel", json!({})).await.refused(403, "forbidden");

    eventually("all wait for approval", async || {
        world.count("jobdock.pending_releases where ready and gate = 'start'").await == 10
    })
    .await;
    assert!(world.claim_with(json!({})).await.is_empty());
    assert_eq!(world.sql("select waiting from jobdock.queue_overview where type = 'echo'").await, [10]);

    let decision = json!({"jobId": by_tool["jobId"], "decision": "release", "input": {"a": 1}});
    world.tool("decide_release", decision).await.unwrap();
    assert_eq!(pluck(&world.claim_with(json!({"max": 10})).await.into(), "input"), json!([{"a": 1}]));
}

#[tokio::test]
async fn a_job_has_one_gate_or_the_other() {
    let world = world().await;
    let held = world.submit(json!({"requiresRelease": true})).await;
    world.act(&held, "cancel", json!({})).await.ok();
    world.define("echo", json!({"requiresApproval": true})).await;
    world.define("sign_off", json!({"manual": true})).await;
    for reply in [
        world.post("/v1/jobs", json!({"type": "echo", "requiresRelease": true})).await,
        world.post("/v1/jobs", json!({"type": "sign_off", "requiresApproval": true})).await,
        world
            .post(
                "/v1/batches",
                json!({"type": "flow", "requiresApproval": true, "items": [{"requiresRelease": true}]}),
            )
            .await,
        world.act(&held, "retry", json!({})).await,
        world
            .root
            .call("PUT", "/v1/job-types/both", Some(json!({"requiresApproval": true, "manual": true})))
            .await,
    ] {
        assert!(reply.status == 400 && reply.text.contains("only one gate"), "{}", reply.text);
    }
    assert_eq!(world.count("jobdock.jobs").await, 2);
}

#[tokio::test]
async fn depending_on_an_approval_opens_nothing_of_the_job_that_was_approved() {
    let world = world().await;
    let job = world.submit(json!({"requiresApproval": true})).await;
    world.act(&job, "release", json!({})).await.ok();
    let file = upload_output(&world, &world.claim().await, "private").await;
    let dependent = start_flow(&world, json!({"after": [job["releaseJobId"]]})).await;
    read_with_lease(&world, &dependent, &file).await.refused(404, "not_found");
}
