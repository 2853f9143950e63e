use super::*;

#[tokio::test]
async fn a_job_starts_once_all_its_dependencies_have_settled_and_gets_their_outcomes_in_order() {
    let world = world().await;
    let (first, second) = (world.submit(json!({"ref": "1"})).await, world.submit(json!({"ref": "2"})).await);
    let after = json!([second["jobId"], first["jobId"], second["jobId"]]);
    let job = world.submit(json!({"type": "flow", "after": after, "ref": "r", "metadata": {"a": 1}})).await;
    assert_has(&job, json!({"waitingFor": "dependencies", "after": after, "onDependencyFailure": "cancel"}));

    world.complete_next(json!("one")).await;
    assert_eq!(waiting_for(&world, &job).await, "dependencies");
    assert!(world.claim_with(json!({"types": ["flow"]})).await.is_empty());
    let (claimed, _) = tokio::join!(claim_flow(&world), world.complete_next(json!("two")));
    assert_has(&claimed, json!({"ref": "r", "metadata": {"a": 1}, "maxAttempts": 3}));
    assert_eq!(pluck(&claimed["dependencies"], "result"), json!(["two", "one", "two"]));
    assert_has(
        &claimed["dependencies"][1],
        json!({"jobId": first["jobId"], "type": "echo", "ref": "1", "status": "completed", "settled": true,
            "settledOrder": 1, "succeeded": true, "error": null, "outputFiles": [], "decision": null, "truncated": false}),
    );
    assert_eq!(world.under(&job, "/dependencies").await.ok()["items"], claimed["dependencies"]);
}

#[tokio::test]
async fn a_failure_cancels_down_a_chain_unless_a_job_runs_anyway() {
    let world = world().await;
    let (first, never) =
        (world.submit(json!({})).await, world.submit(json!({"runAt": "2999-01-01T00:00:00Z"})).await);
    let second =
        world.submit(json!({"after": [never["jobId"], first["jobId"]], "requiresRelease": true})).await;
    let third = world.submit_batch(2, json!({"after": [second["jobId"]]})).await;
    world.submit(json!({"type": "flow", "after": [third["jobId"]], "onDependencyFailure": "run"})).await;
    send(&world, &world.claim().await, "fail", json!({"retry": false})).await;

    let cleanup = claim_flow(&world).await;
    assert_has(
        &cleanup["dependencies"][0],
        json!({"status": "cancelled", "settled": true, "succeeded": false}),
    );
    let reader = world.token(&["read"]).await;
    let item = world.job(&third).await["result"]["items"][0].take();
    for (job, cause) in [(&second, &first), (&third, &second), (&item, &second)] {
        let details = json!({"code": "dependency_failed", "jobId": cause["jobId"]});
        assert_has(&reader.job(job).await, json!({"status": "cancelled", "errorDetails": details}));
    }
    assert_eq!(world.submit(json!({"after": [first["jobId"]]})).await["status"], "cancelled");
}

#[tokio::test]
async fn a_held_job_is_a_gate() {
    let world = world().await;
    for (decision, succeeded) in [("release", true), ("reject", false), ("cancel", false)] {
        let held = world.submit(json!({"requiresRelease": true})).await;
        let strict = world.submit(json!({"type": "flow", "after": [held["jobId"]], "priority": -1})).await;
        let lenient = world
            .submit(json!({"type": "flow", "after": [held["jobId"]], "onDependencyFailure": "run"}))
            .await;
        let claimed = world.claim().await;
        let file = upload_output(&world, &claimed, "secret").await;
        send(&world, &claimed, "complete", json!({"result": "secret"})).await;
        assert_eq!(waiting_for(&world, &lenient).await, "dependencies");

        world.act(&job_of(&held["releaseJobId"]), decision, json!({})).await.ok();
        let claimed = claim_flow(&world).await;
        let outcome = &claimed["dependencies"][0];
        assert_eq!(outcome["succeeded"], succeeded);
        assert_eq!(outcome.to_string().contains("secret"), succeeded, "{outcome}");
        assert_eq!(read_outcome(&world, &claimed, &held, "").await.text.contains("secret"), succeeded);
        assert_eq!(read_with_lease(&world, &claimed, &file).await.status, if succeeded { 200 } else { 404 });
        assert_eq!(outcome["errorDetails"]["code"] == "rejected", decision == "reject");
        assert_eq!(world.job(&strict).await["status"], if succeeded { "pending" } else { "cancelled" });
        world.act(&strict, "cancel", json!({})).await.ok();
    }
}

#[tokio::test]
async fn a_batch_settles_only_when_every_item_is_decided() {
    let world = world().await;
    let batch = world.submit_batch(2, json!({"requiresRelease": true})).await;
    let job =
        world.submit(json!({"type": "flow", "after": [batch["jobId"]], "onDependencyFailure": "run"})).await;
    let items = [world.complete_next(json!("a")).await, world.complete_next(json!("b")).await];
    world.act(&items[0], "release", json!({})).await.ok();
    assert_eq!(waiting_for(&world, &job).await, "dependencies");

    world.act(&items[1], "reject", json!({})).await.ok();
    let claimed = claim_flow(&world).await;
    assert_has(
        &claimed["dependencies"][0],
        json!({"status": "completed", "settled": true, "succeeded": false}),
    );
    assert_eq!(pluck(&claimed["dependencies"][0]["result"]["items"], "result"), json!(["a", null]));
    assert_eq!(
        pluck(&read_outcome(&world, &claimed, &batch, "/items").await.ok()["items"], "result"),
        json!(["a", null])
    );
}

#[tokio::test]
async fn items_and_manual_jobs_wait_for_their_dependencies() {
    let world = world().await;
    world.define("sign_off", json!({"manual": true})).await;
    let first = start_flow(&world, json!({})).await;
    let batch = world.submit_batch(2, json!({"after": [first["jobId"]]})).await;
    let manual = world.submit(json!({"type": "sign_off", "after": [first["jobId"]]})).await;
    assert_eq!(
        (&batch["waitingFor"], &manual["waitingFor"]),
        (&json!("dependencies"), &json!("dependencies"))
    );
    assert!(world.claim_with(json!({})).await.is_empty());
    world.act(&manual, "release", json!({})).await.refused(409, "not_ready");

    send(&world, &first, "complete", json!({"result": 7})).await;
    for _ in 0..2 {
        assert_eq!(world.complete_next(json!(null)).await["dependencies"][0]["result"], 7);
    }
    assert_eq!(world.ended(&manual).await["status"], "completed");
}

#[tokio::test]
async fn an_unknown_or_foreign_dependency_is_refused_by_name_and_nothing_is_stored() {
    let world = world().await;
    let own = world.submit(json!({})).await;
    let foreign = world.workspace("other").await.submit(json!({})).await;
    for stranger in [foreign["jobId"].clone(), json!(uuid::Uuid::now_v7())] {
        let request = json!({"type": "echo", "after": [own["jobId"], stranger], "idempotencyKey": "k"});
        for (path, request) in
            [("/v1/jobs", request.clone()), ("/v1/batches", with(request, json!({"items": [{}]})))]
        {
            let reply = world.post(path, request).await;
            assert_has(&reply.json(), json!({"status": 404, "field": "after[1]"}));
            assert!(reply.text.contains(text(&stranger)));
        }
    }
    world
        .post("/v1/jobs", json!({"type": "echo", "after": vec![&own["jobId"]; 1001]}))
        .await
        .refused(422, "limit_exceeded");
    assert_eq!((world.count("jobdock.jobs").await, world.count("jobdock.idempotency_keys").await), (2, 0));
}

#[tokio::test]
async fn results_past_a_megabyte_are_read_with_the_lease_which_opens_nothing_else() {
    let world = world().await;
    let mut jobs = Vec::new();
    for result in ["x".repeat(700_000), "y".repeat(700_000), "z".into(), "other".into()] {
        world.submit(json!({})).await;
        jobs.push(world.complete_next(result.into()).await);
    }
    let worker = world.token(&["work"]).await;
    world.submit(json!({"type": "flow", "after": pluck(&jobs[..3].into(), "jobId")})).await;
    let claimed = claim_flow(&worker).await;
    assert_eq!(pluck(&claimed["dependencies"], "truncated"), json!([false, true, false]));
    assert_eq!(claimed["dependencies"][1]["result"], Value::Null);
    assert_eq!(read_outcome(&worker, &claimed, &jobs[1], "").await.ok()["result"], "y".repeat(700_000));

    read_outcome(&worker, &claimed, &jobs[3], "").await.refused(404, "not_found");
    send(&worker, &claimed, "complete", json!({})).await;
    read_outcome(&worker, &claimed, &jobs[1], "").await.refused(409, "lease_lost");
}

#[tokio::test]
async fn a_retry_waits_for_the_newest_retry_of_each_dependency() {
    let world = world().await;
    let first = world.submit(json!({})).await;
    let second = world.submit(json!({"type": "flow", "after": [first["jobId"]]})).await;
    world.act(&first, "cancel", json!({})).await.ok();
    world.ended(&second).await;
    let again = world.act(&first, "retry", json!({})).await.ok();
    world.act(&again, "cancel", json!({})).await.ok();
    let newest = world.act(&again, "retry", json!({})).await.ok();

    let retry = world.act(&second, "retry", json!({})).await.ok();
    assert_has(&retry, json!({"after": [newest["jobId"]], "waitingFor": "dependencies"}));
    world.complete_next(json!(3)).await;
    assert_eq!(claim_flow(&world).await["dependencies"][0]["result"], 3);
}

#[tokio::test]
async fn a_dependency_is_kept_until_its_dependents_have_settled() {
    let world = world().await;
    world.submit(json!({})).await;
    let first = world.complete_next(json!(1)).await;
    let second = start_flow(&world, json!({"after": [first["jobId"]]})).await;
    age(&world, &[&first]).await;
    world.job(&first).await;

    send(&world, &second, "fail", json!({"retry": false})).await;
    age(&world, &[&first]).await;
    world.under(&first, "").await.refused(404, "not_found");
    world.act(&second, "retry", json!({})).await.refused(409, "not_retryable");
}

#[tokio::test]
async fn telling_dependents_waits_out_a_locked_dependent() {
    let world = world().await;
    let first = world.submit(json!({})).await;
    let blocked = world.submit(json!({"type": "flow", "after": [first["jobId"]]})).await;
    let free = world.submit(json!({"type": "flow", "after": [first["jobId"]]})).await;
    let mut operator = world.pool.begin().await.unwrap();
    let lock = sqlx::query("select from jobdock.jobs where id = $1::uuid for no key update");
    lock.bind(text(&blocked["jobId"])).execute(&mut *operator).await.unwrap();

    world.complete_next(json!(1)).await;
    assert_eq!(claim_flow(&world).await["jobId"], free["jobId"]);
    operator.rollback().await.unwrap();
    assert_eq!(claim_flow(&world).await["jobId"], blocked["jobId"]);
}
