use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_step_starts_one_child_which_inherits_metadata_and_wakes_its_parent() {
    let world = world().await;
    let parent = start_flow(&world, json!({"metadata": {"a": 1, "b": 1}})).await;
    let children = json!([
        with(child("one"), json!({"metadata": {"b": 2}})),
        {"step": "many", "type": "echo", "items": [{}, {"metadata": {"c": 3}}], "after": ["one"]},
        with(child("last"), json!({"after": ["many"]})),
    ]);
    let report = json!({"children": children, "waitFor": ["one", "many", "last"]});
    let ids = send(&world, &parent, "suspend", report.clone()).await["children"].take();
    assert_eq!(send(&world, &parent, "suspend", report.clone()).await["children"], ids);
    assert_eq!(waiting_for(&world, &parent).await, "children");
    let listed = world.get(&format!("/v1/jobs?spawnedByJobId={}", text(&parent["jobId"]))).await.ok();
    assert_eq!(pluck(&listed["items"], "step"), json!(["last", "many", "one"]));
    assert_has(&listed["items"][0], json!({"spawnedByJobId": parent["jobId"], "after": [ids["many"]]}));

    let mut metadata = Vec::new();
    for result in 0..4 {
        metadata.push(world.complete_next(result.into()).await["metadata"].take());
    }
    assert_eq!(
        json!(metadata),
        json!([{"a": 1, "b": 2}, {"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 3}, {"a": 1, "b": 1}])
    );
    let woken = claim_flow(&world).await;
    assert_has(
        &woken,
        json!({"attempt": 1, "children": {"one": {"settledOrder": 1}, "last": {"result": 3, "settledOrder": 3}}}),
    );
    assert_eq!(pluck(&woken["children"]["many"]["result"]["items"], "result"), json!([1, 2]));

    // What it waits for has come already, so it wakes at once.
    assert_eq!(send(&world, &woken, "suspend", report).await["children"], ids);
    assert_eq!(world.claim_with(json!({"types": ["flow"]})).await.len(), 1);
    assert_eq!(world.count("jobdock.jobs").await, 6);
}

#[tokio::test]
async fn children_that_end_together_on_two_replicas_wake_their_parent_into_one_lease() {
    let world = world().await;
    let (_replica, other) = world.replica();
    for _ in 0..10 {
        let parent = start_flow(&world, json!({})).await;
        let steps = ["a", "b", "c", "d"];
        send(
            &world,
            &parent,
            "suspend",
            json!({"children": steps.map(child), "waitFor": steps, "delaySeconds": 600}),
        )
        .await;
        let children = world.claim_with(json!({"max": 4})).await;
        let apis = [&world.api, &other].into_iter().cycle();
        join_all(children.iter().zip(apis).map(|(job, api)| send(api, job, "complete", json!({})))).await;
        followed_up(&world).await;
        let claims =
            join_all([&world.api, &other].map(|api| api.claim_with(json!({"types": ["flow"], "max": 9}))))
                .await;
        assert_eq!(pluck(&claims.concat().into(), "jobId"), json!([parent["jobId"]]));
    }
}

#[tokio::test]
async fn every_way_in_which_a_child_can_end_wakes_its_parent() {
    let world = world().await;
    world.define("echo", json!({"maxAttempts": 1})).await;
    for (way, status) in [
        ("fail", "failed"),
        ("timeout", "failed"),
        ("lapse", "interrupted"),
        ("startBy", "failed"),
        ("cancel", "cancelled"),
        ("cancel in SQL", "cancelled"),
        ("reject", "cancelled"),
    ] {
        let parent = start_flow(&world, json!({})).await;
        let options = match way {
            "startBy" => json!({"startBy": "2000-01-01T00:00:00Z"}),
            "reject" => json!({"requiresApproval": true}),
            _ => json!({}),
        };
        let result = send(
            &world,
            &parent,
            "suspend",
            json!({"children": [with(child("c"), options)], "waitFor": ["c"]}),
        )
        .await;
        let id = &result["children"]["c"];
        match way {
            "fail" => drop(send(&world, &world.claim().await, "fail", json!({})).await),
            "timeout" => {
                world.claim().await;
                world
                    .execute("update jobdock.running_jobs set times_out_at = now() where type = 'echo'")
                    .await;
            }
            "lapse" => world.lapse(&world.claim().await).await,
            "cancel" | "reject" => drop(world.act(&job_of(id), way, json!({})).await.ok()),
            "cancel in SQL" => world.execute(&format!("select jobdock.cancel('{}')", text(id))).await,
            _ => {}
        }
        let woken = claim_flow(&world).await;
        assert_has(&woken["children"]["c"], json!({"status": status, "settled": true, "succeeded": false}));
        send(&world, &woken, "complete", json!({})).await;
    }
}

#[tokio::test]
async fn a_suspended_parent_leaves_its_slot_and_room_to_its_children() {
    let world = world().await;
    world.set_limits(json!({"maxRunningJobs": 1, "maxPendingJobs": 1})).await;
    let parent = start_flow(&world, json!({})).await;
    let too_many = json!({"children": (["a", "b", "c"].map(child))});
    assert_invalid(&world, &parent, "heartbeat", too_many, "too_many_pending", "twice").await;
    send(&world, &parent, "suspend", json!({"children": (["a", "b"].map(child)), "waitFor": ["a"]})).await;
    assert_eq!(world.complete_next(json!(1)).await["ref"], "a");
    claim_flow(&world).await;
}

#[tokio::test]
async fn a_race_wakes_at_the_first_child_and_keeps_its_order() {
    let world = world().await;
    let parent = start_flow(&world, json!({})).await;
    let race = json!({"children": (["a", "b"].map(child)), "waitFor": ["a", "b"], "waitMode": "any", "delaySeconds": 600});
    send(&world, &parent, "suspend", race).await;
    assert_eq!(waiting_for(&world, &parent).await, "children");
    let children = world.claim_with(json!({"max": 2})).await;
    send(&world, &children[1], "complete", json!({})).await;

    let woken = claim_flow(&world).await;
    assert_has(
        &woken["children"],
        json!({"a": {"settled": false, "settledOrder": null}, "b": {"settledOrder": 1}}),
    );
    // A child that an earlier suspend waited for does not end this sleep.
    send(&world, &woken, "suspend", json!({"callbacks": ["k"], "waitFor": ["k"]})).await;
    send(&world, &children[0], "complete", json!({})).await;
    assert_eq!(waiting_for(&world, &parent).await, "callback");
}

#[tokio::test]
async fn a_time_limit_wakes_a_parent_whose_children_are_still_open() {
    let world = world().await;
    let parent = start_flow(&world, json!({})).await;
    send(
        &world,
        &parent,
        "suspend",
        json!({"children": [child("a")], "waitFor": ["a"], "delaySeconds": 0.1}),
    )
    .await;
    let woken = claim_flow(&world).await;
    assert_has(&woken["children"]["a"], json!({"status": "pending", "settled": false}));
    world.complete_next(json!(1)).await;
    followed_up(&world).await;
    assert_eq!(world.count("jobdock.pending_jobs").await, 0);
    send(&world, &woken, "complete", json!({})).await;
}

#[tokio::test]
async fn a_parents_end_stops_its_descendants_but_not_what_committed_or_is_detached() {
    let world = world().await;
    let parent = start_flow(&world, json!({})).await;
    let flow = |step: &str, more| with(json!({"step": step, "type": "flow"}), more);
    let children = json!([
        flow("running", json!({})),
        flow("committed", json!({"requiresRelease": true})),
        flow("detached", json!({"detached": true})),
        with(child("held"), json!({"requiresRelease": true})),
        with(child("gated"), json!({"requiresApproval": true})),
        {"step": "batch", "type": "echo", "items": [{}, {}]},
    ]);
    let ids = send(&world, &parent, "heartbeat", json!({"children": children})).await["children"].take();
    world.complete_next(json!(1)).await;
    let mut below = Vec::new();
    let mut running = Vec::new();
    for action in ["heartbeat", "commit", "heartbeat"] {
        running.push(claim_flow(&world).await);
        let result =
            send(&world, running.last().unwrap(), action, json!({"children": [child("below")]})).await;
        below.push(job_of(&result["children"]["below"]));
    }

    send(&world, &parent, "complete", json!({})).await;
    followed_up(&world).await;
    for (step, expected) in [
        ("committed", json!({"cancelRequestedAt": null, "releaseStatus": "pending"})),
        ("detached", json!({"cancelRequestedAt": null})),
        ("held", json!({"status": "completed", "releaseStatus": "withdrawn"})),
        ("gated", json!({"status": "cancelled", "releaseStatus": "withdrawn"})),
        ("batch", json!({"status": "cancelled", "failedItems": 2})),
    ] {
        assert_has(&world.job(&job_of(&ids[step])).await, expected);
    }
    for (job, status) in below.iter().zip(["cancelled", "cancelled", "pending"]) {
        assert_eq!(world.job(job).await["status"], status);
    }

    // After a cancel request no child starts, and a suspend ends the job.
    let late = json!({"children": [child("late")]});
    assert_has(
        &world.report_result(&running[0], "heartbeat", late.clone()).await,
        json!({"outcome": "cancel_requested"}),
    );
    send(&world, &running[0], "suspend", with(late, json!({"waitFor": ["late"]}))).await;
    assert_eq!(world.job(&running[0]).await["status"], "cancelled");
    assert_eq!(world.count("jobdock.jobs where step = 'late'").await, 0);
}

#[tokio::test]
async fn a_child_takes_only_the_files_that_its_parent_can_read() {
    let world = world().await;
    let (given, unrelated) = (world.upload("given", "given").await, world.upload("unrelated", "no").await);
    let parent = start_flow(&world, json!({"inputFileIds": [given], "requiresRelease": true})).await;
    let own = upload_output(&world, &parent, "own").await;
    let taking =
        |step, files: Value| json!({"children": [with(child(step), json!({"inputFileIds": files}))]});
    assert_invalid(&world, &parent, "heartbeat", taking("a", json!([unrelated])), "not_found", "file").await;

    send(&world, &parent, "heartbeat", taking("a", json!([given, own]))).await;
    let first = world.claim().await;
    assert_eq!(read_with_lease(&world, &first, &own).await.text, "own");
    let made = upload_output(&world, &first, "made").await;
    send(&world, &first, "complete", json!({})).await;
    send(&world, &parent, "heartbeat", taking("b", json!([made]))).await;
    assert_eq!(read_with_lease(&world, &world.claim().await, &made).await.text, "made");
}

#[tokio::test]
async fn children_nest_only_so_deep_and_are_kept_as_long_as_their_parent() {
    let world = world_with(&[("JOBDOCK_MAX_DEPTH", "2")]).await;
    let deeper = json!({"children": [{"step": "down", "type": "flow", "items": [{}], "detached": true}]});
    let root = start_flow(&world, json!({})).await;
    let batch = job_of(&send(&world, &root, "complete", deeper.clone()).await["children"]["down"]);
    send(&world, &claim_flow(&world).await, "complete", deeper.clone()).await;
    let deepest = claim_flow(&world).await;
    assert_invalid(&world, &deepest, "complete", deeper, "limit_exceeded", "JOBDOCK_MAX_DEPTH").await;

    age(&world, &[&batch]).await;
    world.job(&batch).await;
    age(&world, &[&root]).await;
    world.under(&batch, "").await.refused(404, "not_found");
    assert_eq!((world.count("jobdock.job_links").await, world.count("jobdock.job_contexts").await), (0, 0));
}

#[tokio::test]
async fn a_parent_can_cancel_a_child_and_go_on() {
    let world = world().await;
    let flow = start_flow(&world, json!({})).await;
    let held = with(child("held"), json!({"requiresRelease": true, "priority": 1}));
    let started = json!({"children": [held, child("late"), child("kept")]});
    let ids = send(&world, &flow, "heartbeat", started).await["children"].take();
    world.complete_next(json!({})).await;

    let wrong = json!({"cancelChildren": ["kept", "other"], "steps": {"a": 1}});
    assert_invalid(&world, &flow, "heartbeat", wrong, "unknown_step", "other").await;
    for _ in 0..2 {
        send(&world, &flow, "heartbeat", json!({"cancelChildren": ["held", "late"]})).await;
    }
    for (step, expected) in [
        ("held", json!({"status": "completed", "releaseStatus": "withdrawn"})),
        ("late", json!({"status": "cancelled"})),
        ("kept", json!({"status": "pending"})),
    ] {
        assert_has(&world.job(&job_of(&ids[step])).await, expected);
    }
    assert_eq!(world.under(&flow, "/steps").await.ok()["items"], json!([]));
}
