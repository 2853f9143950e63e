use crate::support::*;

#[tokio::test]
async fn a_batch_counts_its_items_and_is_degraded_if_some_fail() {
    let world = World::new().await;
    let batch = world.submit_batch(4, json!({})).await;
    assert_has(&batch, json!({"type": "batch", "status": "pending", "totalItems": 4, "processedItems": 0}));
    assert_has(
        &batch["result"]["items"][3],
        json!({"index": 3, "ref": "3", "status": "pending", "result": null, "error": null, "releaseJobId": null}),
    );

    world.complete_next(json!("zero")).await;
    world.report(&world.claim().await, "fail", json!({"retry": false, "error": "No."})).await;
    assert_has(
        &world.job(&batch).await,
        json!({"status": "processing", "progress": 50, "successItems": 1, "failedItems": 1, "failedIds": ["1"]}),
    );
    world.act(&batch["result"]["items"][2], "cancel", json!({})).await.ok();
    world.complete_next(json!("three")).await;

    let ended = world.job(&batch).await;
    assert_has(
        &ended,
        json!({"status": "completed", "degraded": true, "processedItems": 4, "failedIds": ["1", "2"]}),
    );
    assert_eq!(pluck(&ended["result"]["items"], "result"), json!(["zero", null, null, "three"]));
    assert_eq!(
        pluck(&world.under(&batch, "/items?status=failed").await.ok()["items"], "error"),
        json!(["No."])
    );

    let again = world.act(&batch, "retry", json!({})).await.ok();
    assert_has(&again, json!({"type": "batch", "retryOf": batch["jobId"], "totalItems": 2}));
    assert_eq!(
        pluck(&world.claim_with(json!({"max": 9})).await.into(), "input"),
        json!([{"n": 1}, {"n": 2}])
    );
}

#[tokio::test]
async fn a_batch_fails_if_all_its_items_do_and_has_nothing_to_retry_if_none_do() {
    let world = World::new().await;
    let failing = world.post("/v1/batches", json!({"type": "echo", "items": [{}]})).await.ok();
    let claimed = world.claim().await;
    world.report(&claimed, "fail", json!({"retry": false})).await;
    assert_has(&world.job(&failing).await, json!({"status": "failed", "failedIds": [claimed["jobId"]]}));

    let fine = world.submit_batch(1, json!({})).await;
    world.complete_next(json!(1)).await;
    assert_has(&world.job(&fine).await, json!({"status": "completed", "degraded": false, "failedIds": []}));
    world.act(&fine, "retry", json!({})).await.refused(409, "nothing_to_retry");
}

#[tokio::test]
async fn abort_cancels_the_rest_and_ends_only_when_every_item_has() {
    let world = World::new().await;
    let batch = world.submit_batch(4, json!({"onError": "abort"})).await;
    let claimed = world.claim_with(json!({"max": 2})).await;
    world.report(&claimed[0], "fail", json!({"retry": false})).await;
    let aborting = world.job(&batch).await;
    assert_eq!(
        (&aborting["terminal"], pluck(&aborting["result"]["items"], "status")),
        (&json!(false), json!(["failed", "processing", "cancelled", "cancelled"]))
    );
    assert_eq!(world.report(&claimed[1], "heartbeat", json!({})).await, "cancel_requested");
    world.report(&claimed[1], "cancelled", json!({})).await;
    assert_has(
        &world.job(&batch).await,
        json!({"status": "failed", "failedItems": 4, "errorDetails": {"code": "batch_aborted"}}),
    );
}

#[tokio::test]
async fn a_batch_is_created_whole_or_not_at_all() {
    let world = World::new().await;
    world.define("echo", json!({"inputSchema": {"required": ["n"]}})).await;
    let items = json!([{"input": {"n": 1}}, {"input": {}}]);
    assert_eq!(
        world
            .post("/v1/batches", json!({"type": "echo", "items": items}))
            .await
            .refused(422, "invalid_input")["field"],
        "items[1].input.n"
    );

    let third_item_fails = "create function fail() returns trigger language plpgsql as $$ begin raise using errcode = 'disk_full'; end $$;
        create trigger fail before insert on jobdock.jobs for each row when (new.item_index = 2) execute function fail()";
    world.execute(third_item_fails).await;
    world
        .post("/v1/batches", json!({"type": "echo", "items": vec![json!({"input": {"n": 1}}); 3]}))
        .await
        .refused(503, "unavailable");
    assert_eq!(world.count("jobdock.jobs").await, 0);
}

#[tokio::test]
async fn the_largest_batch_is_paged_and_cancelled_whole() {
    let world = World::new().await;
    let batch = world.submit_batch(10_000, json!({})).await;
    let (mut seen, mut cursor) =
        (list(&batch["result"]["items"]).len(), batch["result"]["nextCursor"].clone());
    while let Some(after) = cursor.as_str() {
        let mut page = world.under(&batch, &format!("/items?limit=1000&cursor={after}")).await.ok();
        assert_eq!(page["items"][0]["index"], seen);
        (seen, cursor) = (seen + list(&page["items"]).len(), page["nextCursor"].take());
    }
    assert_eq!(seen, 10_000);
    for (cursor, first) in [(i32::MIN, json!(0)), (9_998, json!(9_999)), (i32::MAX, Value::Null)] {
        let page = world.under(&batch, &format!("/items?cursor={cursor}")).await.ok();
        assert_eq!(page["items"][0]["index"], first);
    }
    let newest = world.get(&format!("/v1/jobs?limit=1&parentJobId={}", text(&batch["jobId"]))).await.ok();
    assert_eq!(newest["items"][0]["ref"], "9999");

    let answer = world.act(&batch, "cancel", json!({})).await.ok();
    assert_has(&answer, json!({"cancel": "accepted", "job": {"status": "cancelled", "failedItems": 10_000}}));
    assert_eq!(list(&answer["job"]["failedIds"]).len(), 1_000);
}

#[tokio::test]
async fn a_page_of_large_results_holds_fewer_items() {
    let world = World::new().await;
    let batch = world.submit_batch(4, json!({})).await;
    for _ in 0..4 {
        world.complete_next(json!("x".repeat(600_000))).await;
    }
    let first = world.job(&batch).await["result"].take();
    assert_eq!((pluck(&first["items"], "index"), &first["nextCursor"]), (json!([0, 1]), &json!("1")));
}

#[tokio::test]
async fn a_batch_is_refused_for_the_first_item_that_is_wrong_whatever_is_wrong_with_it() {
    let world = World::new().await;
    let batch = json!({"type": "data_load", "items": [{"input": {}}, {"metadata": 1}]});
    assert_eq!(
        world.post("/v1/batches", batch).await.refused(422, "invalid_input")["field"],
        "items[0].input.specId"
    );
}
