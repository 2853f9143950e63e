use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_backlog_of_200_000_does_not_delay_another_workspaces_job() {
    let world = World::new().await;
    let (_server, other_replica) = world.replica();
    let replicas = [world.root.clone(), Api::new(&other_replica.url, &world.root.token)];
    let quiet = world.workspace("quiet").await;
    let backlog = json!({"type": "echo", "items": vec![json!({}); 10_000]});
    for _ in 0..10 {
        join_all([0, 1].map(async |_| world.post("/v1/batches", backlog.clone()).await.ok())).await;
    }
    for round in 0..4 {
        let job = quiet.submit(json!({})).await;
        let next_two = [replicas[0].claim().await, replicas[1].claim().await];
        assert!(next_two.iter().any(|claimed| claimed["jobId"] == job["jobId"]), "round {round}");
    }
}

#[tokio::test]
async fn workspaces_with_work_get_equal_shares_and_spare_room_goes_to_those_with_more() {
    let world = World::new().await;
    for (name, jobs) in [("a", 30), ("b", 30), ("c", 30), ("d", 1)] {
        world.workspace(name).await.submit_batch(jobs, json!({})).await;
    }
    let shares = async || world.sql("select running from jobdock.queue_overview order by workspace").await;
    assert_eq!(world.root.claim_with(json!({"max": 13})).await.len(), 13);
    assert_eq!(shares().await, [4, 4, 4, 1]);
    let several = world.token_in(&["a", "b", "c"], &["work"]).await;
    for _ in 0..6 {
        world.root.claim().await;
        several.claim().await;
    }
    assert_eq!(shares().await, [8, 8, 8, 1]);
    assert_eq!(world.root.claim_with(json!({"max": 1000})).await.len(), 66);
}

#[tokio::test]
async fn priority_orders_a_workspaces_jobs_across_types() {
    let world = World::new().await;
    world.define("urgent", json!({})).await;
    world.submit(json!({})).await;
    world.submit(json!({"type": "urgent", "priority": 1})).await;
    assert_eq!(
        pluck(&world.claim_with(json!({"types": ["echo", "urgent"]})).await.into(), "type"),
        json!(["urgent"])
    );
}

#[tokio::test]
async fn a_workspace_at_its_cap_does_not_block_the_others() {
    let world = World::new().await;
    world.set_limits(json!({"maxRunningJobs": 1})).await;
    world.submit_batch(50, json!({"priority": 100})).await;
    world.claim().await;
    let job = world.workspace("other").await.submit(json!({})).await;
    assert_eq!(
        pluck(&world.root.claim_with(json!({"max": 10})).await.into(), "jobId"),
        json!([job["jobId"]])
    );
}

#[tokio::test]
async fn caps_hold_across_replicas_and_a_freed_slot_is_taken() {
    for by_type in [true, false] {
        let world = World::new().await;
        let (_server, other) = world.replica();
        match by_type {
            true => world.define("echo", json!({"maxRunning": 3})).await,
            false => world.set_limits(json!({"maxRunningJobs": 3})).await,
        }
        world.submit_batch(40, json!({})).await;
        let claims = (0..16).map(|index| [&world.api, &other][index % 2].claim_with(json!({"max": 2})));
        let claimed = join_all(claims).await.concat();
        assert_eq!(claimed.len(), 3);
        let (next, _) = tokio::join!(
            other.claim_with(json!({"max": 5, "wait": 30})),
            world.report(&claimed[0], "complete", json!({}))
        );
        assert_eq!(next.len(), 1);
    }
}
