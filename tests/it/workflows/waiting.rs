use super::*;

#[tokio::test]
async fn a_job_says_when_no_worker_is_there_or_its_type_is_paused_without_a_new_version() {
    let world = world().await;
    let job = world.submit(json!({})).await;
    let batch = world.submit_batch(1, json!({})).await;
    assert_eq!((&job["waitingFor"], &batch["waitingFor"]), (&json!("no_worker"), &json!("items")));
    for document in [&job, &batch] {
        assert!(text(&document["pollHint"]).contains("no worker has asked"), "{document}");
    }

    world.workspace("other").await.claim_with(json!({})).await;
    assert_eq!(world.job(&job).await["waitingFor"], "no_worker");
    world.submit(json!({"priority": 1})).await;
    assert_eq!(world.job(&world.claim().await).await["waitingFor"], Value::Null);
    assert_has(&world.job(&job).await, json!({"waitingFor": "worker", "version": 1}));

    world.execute("update jobdock.workers set last_seen_at = now() - interval '121 seconds'").await;
    world.until(&job, |job| job["waitingFor"] == "no_worker").await;
    world.define("echo", json!({"paused": true})).await;
    assert_has(&world.job(&job).await, json!({"waitingFor": "paused", "version": 1}));
    let listed = world.get("/v1/jobs?status=pending&type=echo").await.ok();
    assert_eq!(pluck(&listed["items"], "waitingFor"), json!(["paused", "paused"]));
}

#[tokio::test]
async fn a_job_passes_from_its_dependencies_to_approval_to_its_time() {
    let world = world().await;
    let first = world.submit(json!({})).await;
    let options =
        json!({"after": [first["jobId"]], "requiresApproval": true, "runAt": "2999-01-01T00:00:00Z"});
    let job = world.submit(options).await;
    let release = job_of(&job["releaseJobId"]);
    let in_sql =
        format!("select waiting_for from jobdock.job_overview where job_id = '{}'", text(&job["jobId"]));
    let assert_waits = async |own: &str, of_release: Value| {
        assert_eq!(
            (waiting_for(&world, &job).await, waiting_for(&world, &release).await),
            (own.into(), of_release)
        );
        assert_eq!(world.sql(&in_sql).await, [own]);
    };

    assert_waits("dependencies", "source".into()).await;
    world.act(&job, "release", json!({})).await.refused(409, "not_ready");
    world.complete_next(json!(1)).await;
    assert_waits("approval", "decision".into()).await;
    assert_has(&world.job(&job).await, json!({"pollAfterMs": null, "nextSteps": []}));
    assert_eq!(world.under(&release, "/dependencies").await.ok()["items"][0]["result"], 1);
    world.act(&job, "release", json!({})).await.ok();
    assert_waits("time", Value::Null).await;
}
