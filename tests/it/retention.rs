use crate::support::*;

/// Moves the end of these jobs, and the age of every file and delivery, 31 days back.
async fn age(world: &World, jobs: &[&Value]) {
    let ids = jobs.iter().map(|job| format!("'{}'", text(&job["jobId"]))).collect::<Vec<_>>().join(", ");
    world.execute(&format!(
        "update jobdock.jobs set ended_at = ended_at - interval '31 days' where id in ({ids}) or parent_id in ({ids});
        update jobdock.ended_jobs set retain_from = retain_from - interval '31 days' where job_id in ({ids});
        update jobdock.files set idle_since = idle_since - interval '31 days';
        update jobdock.workspaces set oldest_kept_at = 'epoch'"
    )).await;
    // Saving a workspace's settings wakes retention.
    world.set_limits(json!({})).await;
}

async fn is_gone(world: &World, job: &Value) -> bool {
    world.under(job, "").await.status == 404
}

#[tokio::test]
async fn a_job_expires_with_its_log_files_and_key_and_usage_stays() {
    let world = World::new().await;
    let (used, unused, of_spec) =
        (world.upload("used", "x").await, world.upload("unused", "x").await, world.loaded("a\n1\n").await);
    let old = world.submit(json!({"idempotencyKey": "k"})).await;
    let claimed = world.claim().await;
    world
        .send(
            "POST",
            &format!("/v1/files?jobId={}&lease={}", text(&claimed["jobId"]), text(&claimed["lease"])),
            "out",
        )
        .await
        .ok();
    world.report(&claimed, "complete", json!({"logs": ["line"], "creditsCharged": 4})).await;
    let open = world.submit(json!({"inputFileIds": [used]})).await;

    age(&world, &[&old]).await;
    eventually("only what is in use is left", async || world.count("jobdock.files").await == 2).await;
    assert!(
        text(&world.under(&old, "").await.refused(404, "not_found")["detail"])
            .contains("expired: jobs are kept for 30 days")
    );
    for (file, status) in [(&used, 200), (&of_spec["fileId"], 200), (&unused, 404)] {
        assert_eq!(world.get(&format!("/v1/files/{}", text(file))).await.status, status);
    }
    let stored_bytes = world.get("/v1/usage").await.ok()["storedBytes"].take();
    assert_eq!(world.sql("select sum(size) from jobdock.files").await, [stored_bytes]);
    assert_eq!((world.count("jobdock.job_logs").await, is_gone(&world, &open).await), (0, false));
    assert_eq!(world.post("/v1/jobs", json!({"type": "echo", "idempotencyKey": "k"})).await.status, 202);

    world.execute("update jobdock.tallies set at = at - interval '3 days'").await;
    eventually("the tallies are folded", async || {
        world.count("jobdock.tallies where writer >= 0").await == 0
    })
    .await;
    assert_has(&world.get("/v1/usage").await.ok(), json!({"creditsCharged": 4, "completed": 3}));
    assert_eq!(world.sql("select sum(completed) from jobdock.read_type_totals()").await, [3]);
}

#[tokio::test]
async fn a_family_expires_together_counted_from_the_last_to_end() {
    let world = World::new().await;
    let batch = world.submit_batch(1, json!({"requiresRelease": true})).await;
    let item = world.complete_next(json!(1)).await;
    let bystander = world.submit(json!({})).await;
    world.complete_next(json!(1)).await;
    age(&world, &[&batch, &bystander]).await;
    eventually("retention has run", async || is_gone(&world, &bystander).await).await;

    let release = world.act(&item, "release", json!({})).await.ok();
    age(&world, &[&batch]).await;
    eventually("retention has looked again", async || {
        world.count("jobdock.ended_jobs where retain_from > now() - interval '1 day'").await == 1
    })
    .await;
    assert!(!is_gone(&world, &batch).await);
    age(&world, &[&batch, &release]).await;
    eventually("all three are gone", async || {
        world.count("jobdock.jobs").await + world.count("jobdock.ended_jobs").await == 0
    })
    .await;
}

#[tokio::test]
async fn retention_is_per_workspace_and_covers_old_deliveries() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    let _receivers = (
        Receiver::subscribed(&world, Value::Null, []).await,
        Receiver::subscribed(&other, Value::Null, []).await,
    );
    for api in [&world.api, &other] {
        let job = api.submit(json!({})).await;
        api.complete_next(json!(1)).await;
        api.until(&job, |job| job["webhookStatus"] == "delivered").await;
    }
    world.set_limits(json!({"retentionDays": 1e-9})).await;
    eventually("one of each is left", async || {
        (world.count("jobdock.jobs").await, world.count("jobdock.deliveries").await) == (1, 1)
    })
    .await;
    assert_eq!(list(&other.get("/v1/deliveries").await.ok()["items"]).len(), 1);
}

#[tokio::test]
async fn deleting_a_workspace_removes_all_that_it_owns_and_nothing_else() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    let kept = other.loaded("a\n1\n").await;
    let _receiver = Receiver::subscribed(&world, Value::Null, (0..9).map(|_| Answer::Never)).await;
    let spec = world.loaded("word\nhello\n").await;
    world.run("data_index", json!({"specId": spec["specId"]})).await;
    world.run("data_export", json!({"specId": spec["specId"]})).await;
    world.submit_batch(1_500, json!({"requiresRelease": true, "idempotencyKey": "k"})).await;
    world.report(&world.claim().await, "heartbeat", json!({"logs": ["line"]})).await;
    world.post("/v1/members", json!({"subject": "a", "scopes": ["read"]})).await.ok();
    world.post("/v1/uploads", json!({})).await.ok();

    world.root.call("DELETE", "/v1/workspaces/main", None).await.ok();
    assert!(world.get("/v1/jobs").await.status >= 400 && world.root.claim_with(json!({})).await.is_empty());
    let id = text(&spec["workspaceId"]);
    eventually("its row is gone", async || {
        world.count(&format!("jobdock.workspaces where id = '{id}'")).await == 0
    })
    .await;
    let tables = async || world.sql("select tablename from pg_tables where schemaname = 'jobdock'").await;
    eventually("its tables are gone", async || {
        !json!(tables().await).to_string().contains(&text(&spec["specId"]).replace('-', ""))
    })
    .await;
    let logged =
        format!("select action from jobdock.audit_log row where row::text like '%{id}%' order by id");
    assert_eq!(world.sql(&logged).await, ["workspace.created", "workspace.deleted"]);
    for table in tables().await.into_iter().filter(|table| table != "audit_log") {
        assert_eq!(
            world.count(&format!("jobdock.{} row where row::text like '%{id}%'", text(&table))).await,
            0,
            "{table}"
        );
    }
    assert_eq!(list(&other.rows(&kept).await).len(), 1);
    world.workspace("main").await;
}
