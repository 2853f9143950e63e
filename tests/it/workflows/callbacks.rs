use super::*;

#[tokio::test]
async fn the_first_post_is_the_step_and_wakes_the_job() {
    let world = world().await;
    let outside = world.anonymous();
    let job = start_flow(&world, json!({})).await;
    let wait = json!({"children": [child("c")], "callbacks": ["paid"], "waitFor": ["paid", "c"]});
    let urls = send(&world, &job, "suspend", wait.clone()).await["callbacks"].take();
    let url = text(&urls["paid"]);
    assert_eq!(waiting_for(&world, &job).await, "children");
    world.complete_next(json!(1)).await;
    assert_eq!(waiting_for(&world, &job).await, "callback");

    outside.send("POST", url, "not json").await.refused(400, "invalid_request");
    assert!(outside.post(url, json!("x".repeat(1 << 20))).await.text.contains("JOBDOCK_MAX_JSON_BYTES"));
    outside.post(&format!("{url}x"), json!({})).await.refused(401, "unauthorized");
    let (woken, _) = tokio::join!(claim_flow(&world), outside.post(url, json!({"amount": 5})));
    assert_eq!(woken["steps"], json!({"paid": {"amount": 5}}));

    assert_eq!(outside.post(url, json!({"amount": 6})).await.status, 200);
    assert_eq!(send(&world, &woken, "suspend", wait).await["callbacks"], urls);
    let again = claim_flow(&world).await;
    assert_eq!(again["steps"], woken["steps"]);
    send(&world, &again, "complete", json!({})).await;
    outside.post(url, json!({})).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_callback_that_comes_before_or_with_the_suspend_is_kept() {
    let world = world().await;
    let outside = world.anonymous();
    for round in 0..10 {
        let job = start_flow(&world, json!({})).await;
        let url = send(&world, &job, "heartbeat", json!({"callbacks": ["k"]})).await["callbacks"]["k"].take();
        let (answer, suspend) =
            (outside.send("POST", text(&url), ""), send(&world, &job, "suspend", json!({"waitFor": ["k"]})));
        if round == 0 {
            answer.await.ok();
            suspend.await;
        } else {
            tokio::join!(answer, suspend);
        }
        let woken = world.claim_with(json!({"types": ["flow"]})).await.remove(0);
        assert_eq!(woken["steps"], json!({"k": {}}));
        send(&world, &woken, "complete", json!({})).await;
    }
}
