use futures_util::future::join_all;

use super::*;

async fn limit_to(world: &World, limit: u32, per_seconds: f64, by: &str) {
    let rate = json!({"limit": limit, "perSeconds": per_seconds, "by": by});
    world.define("echo", json!({"backoffSeconds": 0, "rateLimit": rate})).await;
}

async fn claimable(world: &World) -> usize {
    waitlists_at_rest(world).await;
    claim_all(&world.root).await.1.len()
}

#[tokio::test]
async fn a_limit_is_shared_by_the_type_by_a_workspace_or_by_a_workspaces_key() {
    for (by, starts) in [("type", 2), ("workspace", 4), ("key", 12)] {
        let world = World::new().await;
        limit_to(&world, 2, 600.0, by).await;
        let mut last = Value::Null;
        for api in [world.workspace("other").await, world.api.clone()] {
            for key in [json!("a"), json!("b"), Value::Null] {
                api.submit_batch(3, json!({"rateKey": key})).await;
                last = api.submit(json!({"rateKey": key})).await;
            }
        }
        assert_eq!(claimable(&world).await, starts, "by {by}");
        assert_eq!(claimable(&world).await, 0, "by {by}");
        assert_eq!(waiting_for(&world, &last).await, "rate", "by {by}");
    }
}

#[tokio::test]
async fn no_span_has_more_starts_than_the_limit_and_waiting_workers_get_every_job() {
    for by in ["type", "workspace", "key"] {
        let world = World::new().await;
        let (_server, other) = world.replica();
        limit_to(&world, 7, 0.25, by).await;
        let batch = world.submit_batch(42, json!({"rateKey": "a"})).await;
        join_all((0..6).map(async |n| {
            for _ in 0..7 {
                [&world.api, &other][n % 2].complete_next(json!({})).await;
            }
        }))
        .await;
        assert_eq!(world.ended(&batch).await["status"], "completed");
        let in_one_span = "select max(starts) from (
            select count(*) over (order by started_at range '250 ms' preceding) as starts
            from jobdock.jobs where type = 'echo') spans";
        let most = world.sql(in_one_span).await[0].as_i64().unwrap();
        assert!(most <= 7, "{most} starts by {by}");
    }
}

#[tokio::test]
async fn another_attempt_and_a_resumption_each_count_as_a_start() {
    for by in ["type", "key"] {
        let world = World::new().await;
        limit_to(&world, 3, 600.0, by).await;
        let job = world.submit(json!({})).await;
        world.report(&world.claim().await, "fail", json!({})).await;
        world.report(&world.claim().await, "suspend", json!({"delaySeconds": 0})).await;
        world.report(&world.claim().await, "requeue", json!({})).await;
        assert_eq!(claimable(&world).await, 0, "by {by}");
        assert_eq!(waiting_for(&world, &job).await, "rate", "by {by}");
    }
}

#[tokio::test]
async fn a_workspace_without_workers_takes_nothing_from_a_limit_that_it_shares() {
    let world = World::new().await;
    limit_to(&world, 2, 600.0, "type").await;
    world.workspace("deserted").await.submit_batch(10, json!({})).await;
    world.submit_batch(10, json!({})).await;
    assert_eq!(claim_all(&world).await.1.len(), 2);
}

#[tokio::test]
async fn a_limit_applies_at_once_to_jobs_that_wait_already_and_its_removal_frees_them_all() {
    let world = World::new().await;
    world.submit_batch(2500, json!({"rateKey": "a", "priority": 1})).await;
    world.submit(json!({"rateKey": "b", "ref": "behind"})).await;
    limit_to(&world, 2, 600.0, "key").await;
    let mut refs = Vec::new();
    for _ in 0..3 {
        refs.push(world.claim().await["ref"].take());
    }
    assert_eq!(refs, ["0", "1", "behind"]);
    assert_eq!(claimable(&world).await, 0);

    limit_to(&world, 5, 600.0, "key").await;
    assert_eq!(claimable(&world).await, 3);
    limit_to(&world, 4, 600.0, "workspace").await;
    assert_eq!(claimable(&world).await, 4);
    world.define("echo", json!({})).await;
    assert_eq!(claimable(&world).await + claimable(&world).await + claimable(&world).await, 2491);
}

#[tokio::test]
async fn cancelling_the_job_at_the_front_lets_the_next_through_and_a_key_applies_too() {
    let world = World::new().await;
    limit_to(&world, 1, 600.0, "key").await;
    let first = world.submit(json!({"rateKey": "a", "concurrencyKey": "k"})).await;
    world.submit(json!({"rateKey": "a", "ref": "next"})).await;
    world.act(&first, "cancel", json!({})).await.ok();
    assert_eq!(world.claim().await["ref"], "next");

    let limited = world.submit(json!({"rateKey": "a", "concurrencyKey": "k"})).await;
    let behind = world.submit(json!({"rateKey": "b", "concurrencyKey": "k"})).await;
    assert_eq!([waiting_for(&world, &limited).await, waiting_for(&world, &behind).await], ["rate", "key"]);
    world.act(&limited, "cancel", json!({})).await.ok();
    assert_eq!(world.claim().await["jobId"], behind["jobId"]);
}

#[tokio::test]
async fn a_type_shows_its_limits_and_a_bad_one_is_refused_by_name() {
    let world = World::new().await;
    world.define("echo", json!({"rateLimit": {"limit": 5, "perSeconds": 60}})).await;
    let types = world.get("/v1/job-types").await.ok();
    assert_has(
        list(&types["items"]).iter().find(|listed| listed["type"] == "echo").unwrap(),
        json!({"rateLimit": {"limit": 5, "perSeconds": 60, "by": "type"}, "maxRunningPerKey": 1, "retryOnTimeout": false}),
    );
    for (settings, field) in [
        (json!({"rateLimit": {"limit": 0, "perSeconds": 1}}), "rateLimit.limit"),
        (json!({"rateLimit": {"limit": 1, "perSeconds": 0}}), "rateLimit.perSeconds"),
        (json!({"rateLimit": {"limit": 1}}), "rateLimit.perSeconds"),
        (json!({"rateLimit": {"limit": 1, "perSeconds": 1, "by": "user"}}), "rateLimit.by"),
        (json!({"maxRunningPerKey": 0}), "maxRunningPerKey"),
    ] {
        let reply = world.root.call("PUT", "/v1/job-types/echo", Some(settings)).await;
        assert_eq!(reply.refused(400, "invalid_request")["field"], field);
    }
}
