use futures_util::future::join_all;

use crate::support::*;

const ROUTE: &str = "/v1/job-types/report";

async fn patch(world: &World, change: Value) -> Reply {
    world.root.call("PATCH", ROUTE, Some(change)).await
}

#[tokio::test]
async fn a_patch_changes_only_the_keys_that_it_names() {
    let world = World::new().await;
    patch(&world, json!({})).await.refused(404, "not_found");
    world.get(ROUTE).await.refused(404, "not_found");
    let rate = json!({"limit": 2, "perSeconds": 1.5, "by": "key"});
    world
        .define("report", json!({"maxAttempts": 7, "maxRunning": 4, "paused": true, "rateLimit": rate}))
        .await;

    let mut expected = world.get(ROUTE).await.ok();
    (expected["tool"], expected["maxAttempts"], expected["maxRunning"]) =
        (true.into(), 3.into(), Value::Null);
    assert_eq!(
        patch(&world, json!({"tool": true, "maxAttempts": null, "maxRunning": null})).await.ok(),
        expected
    );

    for (change, field) in [
        (json!({"maxAttempts": 0}), "maxAttempts"),
        (json!({"tools": false}), "tools"),
        (json!({"inputSchema": {"type": "nonsense"}}), "inputSchema"),
        (json!({"requiresApproval": true, "manual": true}), "requiresApproval"),
    ] {
        assert_eq!(patch(&world, change).await.refused(400, "invalid_request")["field"], field);
    }
    assert_eq!(world.get(ROUTE).await.ok(), expected);
    assert_eq!(world.root.call("PUT", ROUTE, Some(expected.clone())).await.ok(), expected);

    let built_in = world.root.call("PATCH", "/v1/job-types/data_export", Some(json!({"paused": true}))).await;
    built_in.refused(400, "invalid_request");
}

#[tokio::test]
async fn patches_that_come_at_once_all_count() {
    let world = World::new().await;
    world.define("report", json!({})).await;
    let all =
        json!({"tool": true, "paused": true, "maxAttempts": 9, "maxRunning": 2, "description": "Reports"});
    let changes = all.as_object().unwrap().iter().map(|(key, value)| patch(&world, json!({key: value})));
    for reply in join_all(changes).await {
        reply.ok();
    }
    assert_has(&world.get(ROUTE).await.ok(), all);
}
