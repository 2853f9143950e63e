use crate::support::*;

#[tokio::test]
async fn hundreds_of_endpoints_that_hang_leave_room_for_another_workspaces_webhook() {
    let world = World::new().await;
    let never_accepts = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", never_accepts.local_addr().unwrap());
    for number in 0..6 {
        let hung = world.workspace(&format!("hung{number}")).await;
        for _ in 0..50 {
            hung.post("/v1/webhooks", json!({"url": url})).await.ok();
        }
    }
    let eight_each =
        "insert into jobdock.deliveries (id, workspace_id, webhook_id, event, next_attempt_at, created_at)
        select jobdock.new_id(), workspace_id, id, 'webhook.test', now(), now()
        from jobdock.webhooks, generate_series(1, 8)";
    world.execute(eight_each).await;
    eventually("they hang", async || world.count("jobdock.deliveries where claims > 0").await > 0).await;

    let mut healthy = Receiver::subscribed(&world, Value::Null, []).await;
    world.post(&healthy.path("/test"), json!({})).await.ok();
    healthy.next().await;
    assert_eq!(world.count("jobdock.deliveries where failures > 0").await, 0, "none had to time out first");
}
