use crate::support::*;

#[tokio::test]
async fn stale_worker_cannot_complete_a_reclaimed_job() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let stale = world.claim_with(json!({"leaseSeconds": 1})).await.remove(0);
    let fresh = world.claim().await;
    assert_eq!((&fresh["jobId"], &fresh["attempt"]), (&job["jobId"], &json!(2)));
    for action in ["heartbeat", "commit", "complete", "fail", "cancelled", "requeue"] {
        assert_eq!(world.report(&stale, action, json!({"stage": "stale"})).await, "lease_lost", "{action}");
    }
    assert_eq!(world.report(&fresh, "complete", json!({"result": "fresh"})).await, "ok");
    assert_eq!(world.report(&stale, "complete", json!({"result": "stale"})).await, "lease_lost");
    assert_has(&world.job(&job).await, json!({"result": "fresh", "stage": null}));
}

#[tokio::test]
async fn repeating_the_report_that_ended_a_job_changes_nothing() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let claimed = world.complete_next(json!(1)).await;
    let before = world.job(&job).await;
    assert_eq!(world.report(&claimed, "complete", json!({"result": 2, "logs": ["again"]})).await, "ok");
    assert_eq!(world.report(&claimed, "fail", json!({})).await, "lease_lost");
    assert_eq!(world.job(&job).await, before);
}

#[tokio::test]
async fn failures_back_off_and_use_up_attempts_but_a_requeue_does_not() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    world.report(&world.claim().await, "requeue", json!({})).await;
    for attempt in 1..=3 {
        let claimed = world.claim_with(json!({"worker": "w1"})).await.remove(0);
        assert_eq!(claimed["attempt"], attempt);
        world.report(&claimed, "fail", json!({"error": "Boom.", "errorDetails": {"at": attempt}, "failedIds": ["x"], "logs": ["line"]})).await;
    }
    let expected = json!({"status": "failed", "error": "Boom.", "errorDetails": {"code": "worker_failed", "at": 3}, "failedIds": ["x"]});
    assert_has(&world.job(&job).await, expected);
    let log = world.under(&job, "/logs").await.ok()["items"].take();
    assert_eq!(
        list(&pluck(&log, "message"))[3..].to_vec(),
        [
            "Attempt 1 started.",
            "line",
            "Attempt 1 ended: Boom.",
            "Attempt 2 started.",
            "line",
            "Attempt 2 ended: Boom.",
            "Attempt 3 started.",
            "line",
            "Failed: Boom.",
        ]
    );
    assert_eq!((&log[0]["actor"], &log[3]["actor"]), (&json!("tester"), &json!("w1")));

    world.define("echo", json!({"backoffSeconds": 1000})).await;
    let job = world.submit(json!({})).await;
    for seconds in [1000, 2000] {
        world.report(&world.claim().await, "fail", json!({})).await;
        let pause =
            world.sql("select extract(epoch from run_at - now())::int from jobdock.pending_jobs").await[0]
                .as_i64()
                .unwrap();
        assert!((seconds - 60..=seconds * 5 / 4).contains(&pause), "{pause}");
        assert!(world.claim_with(json!({})).await.is_empty());
        assert_has(&world.job(&job).await, json!({"status": "pending", "error": null}));
        world.execute("update jobdock.pending_jobs set run_at = now()").await;
    }
}

#[tokio::test]
async fn a_job_that_keeps_killing_its_worker_ends_interrupted() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    for _ in 0..3 {
        world.lapse(&world.claim().await).await;
    }
    assert_has(
        &world.job(&job).await,
        json!({"status": "interrupted", "attempt": 3, "errorDetails": {"code": "lease_expired"}}),
    );
}

#[tokio::test]
async fn after_commit_there_is_no_further_attempt() {
    let world = World::new().await;
    world.submit_batch(2, json!({})).await;
    let claimed = world.claim_with(json!({"max": 2})).await;
    for job in &claimed {
        assert_eq!(world.report(job, "commit", json!({})).await, "ok");
        assert_eq!(world.report(job, "requeue", json!({})).await, "invalid");
    }
    world.report(&claimed[0], "fail", json!({})).await;
    world.lapse(&claimed[1]).await;
    assert_has(
        &world.job(&claimed[0]).await,
        json!({"status": "failed", "attempt": 1, "errorDetails": {"committed": true}}),
    );
    assert_has(
        &world.job(&claimed[1]).await,
        json!({"status": "interrupted", "attempt": 1, "errorDetails": {"committed": true}}),
    );
}

#[tokio::test]
async fn heartbeats_keep_a_lease_but_not_past_the_timeout() {
    let world = World::new().await;
    world.define("echo", json!({"timeoutSeconds": 4})).await;
    let job = world.submit(json!({})).await;
    let claimed = world.claim_with(json!({"leaseSeconds": 2})).await.remove(0);
    eventually("the lease is lost", async || {
        world.report(&claimed, "heartbeat", json!({"wait": 50})).await == "lease_lost"
    })
    .await;
    assert_has(
        &world.job(&job).await,
        json!({"status": "failed", "attempt": 1, "errorDetails": {"code": "timeout"}}),
    );
}

#[tokio::test]
async fn one_bad_report_does_not_spoil_the_others() {
    let world = World::new().await;
    world.submit_batch(5, json!({})).await;
    let claimed = world.claim_with(json!({"max": 5})).await;
    let report = |index: usize, action: &str, key: &str, value: Value| json!({"jobId": claimed[index]["jobId"], "lease": claimed[index]["lease"], "action": action, key: value});
    let reports = [
        report(0, "complete", "result", json!({"text": "a\0b"})),
        report(1, "heartbeat", "progress", json!(101)),
        report(2, "dance", "stage", json!("x")),
        report(3, "cancelled", "stage", json!("x")),
        json!(7),
        report(4, "heartbeat", "logs", json!(["first"])),
        report(4, "complete", "result", json!("fine")),
        report(0, "complete", "lease", json!("not a lease")),
    ];
    let results = world.post("/v1/workers/report", json!({"reports": reports})).await.ok()["results"].take();
    assert_eq!(
        pluck(&results, "outcome"),
        json!(["invalid", "invalid", "invalid", "invalid", "invalid", "ok", "ok", "lease_lost"])
    );
    assert_has(
        &results[0],
        json!({"jobId": claimed[0]["jobId"], "error": "result.text must not contain NUL (\\u0000)."}),
    );
    assert_eq!(world.job(&claimed[4]).await["result"], "fine");
    assert_eq!(world.report(&claimed[0], "complete", json!({})).await, "ok");
}

#[tokio::test]
async fn concurrent_claims_take_each_job_once_and_no_more_than_asked() {
    let world = World::new().await;
    world.submit_batch(60, json!({})).await;
    let claims = futures_util::future::join_all((0..40).map(|_| world.claim_with(json!({"wait": 30})))).await;
    assert!(claims.iter().all(|jobs| jobs.len() == 1));
    assert_eq!(
        claims.iter().map(|jobs| text(&jobs[0]["jobId"])).collect::<std::collections::HashSet<_>>().len(),
        40
    );
    assert_eq!(world.count("jobdock.job_overview where type = 'echo' and status = 'processing'").await, 40);
    assert_has(
        &world.get("/v1/workers").await.ok()["items"][0],
        json!({"worker": "tester", "types": ["echo"], "running": 40}),
    );
}

#[tokio::test]
async fn every_idle_worker_gets_a_job_when_enough_arrive() {
    let world = World::new().await;
    let claims = futures_util::future::join_all((0..10).map(|_| world.claim()));
    let (claimed, batch) = tokio::join!(claims, world.submit_batch(10, json!({})));
    assert_eq!(claimed.len(), 10);
    assert_eq!(world.job(&batch).await["status"], "processing");
}

#[tokio::test]
async fn built_in_types_are_not_for_outside_workers() {
    let world = World::new().await;
    world.post("/v1/workers/claim", json!({"types": ["data_export"]})).await.refused(400, "invalid_request");
    world.post("/v1/workers/claim", json!({"types": ["echo_release"]})).await.refused(422, "unknown_type");
}

#[tokio::test]
async fn a_lease_is_not_reaped_until_one_period_after_the_service_is_back() {
    let mut world = World::new().await;
    world.submit_batch(2, json!({})).await;
    let patient = world.claim_with(json!({"leaseSeconds": 600})).await.remove(0);
    let brief = world.claim_with(json!({"leaseSeconds": 1})).await.remove(0);
    world.server.process.stop(nix::sys::signal::Signal::SIGKILL);
    world.execute("update jobdock.running_jobs set lease_expires_at = now() - interval '1 hour' where type = 'echo'").await;
    let (_server, api) = world.replica();
    api.until(&brief, |job| job["status"] == "pending").await;
    assert_eq!(api.report(&patient, "complete", json!({})).await, "ok");
}

#[tokio::test]
async fn a_claim_applies_its_reports_first_and_so_gets_the_slot_that_they_free() {
    let world = World::new().await;
    world.define("echo", json!({"maxRunning": 1})).await;
    let (first, second) = (world.submit(json!({})).await, world.submit(json!({})).await);
    let claimed = world.claim().await;
    let done =
        json!({"jobId": claimed["jobId"], "lease": claimed["lease"], "action": "complete", "result": 7});
    let claim = async |request| world.post("/v1/workers/claim", request).await;

    let refused = claim(json!({"types": ["unknown"], "reports": [done]})).await;
    assert_eq!(refused.json()["code"], "unknown_type");
    let outsider = world.workspace("other").await;
    let foreign = outsider.post("/v1/workers/claim", json!({"types": ["echo"], "reports": [done]})).await;
    assert_eq!(foreign.ok()["results"][0]["outcome"], "lease_lost");
    assert_eq!(claim(json!({"types": ["echo"]})).await.ok(), json!({"jobs": []}));

    let answer = claim(json!({"types": ["echo"], "reports": [{"action": "dance"}, done]})).await.ok();
    assert_eq!(pluck(&answer["results"], "outcome"), json!(["invalid", "ok"]));
    assert_eq!(pluck(&answer["jobs"], "jobId"), json!([second["jobId"]]));
    assert_has(&world.job(&first).await, json!({"status": "completed", "result": 7}));
}

#[tokio::test]
async fn a_claim_that_waits_does_not_hold_back_its_reports() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let claimed = world.claim().await;
    let done = json!({"jobId": claimed["jobId"], "lease": claimed["lease"], "action": "complete"});
    let waiting = world.post("/v1/workers/claim", json!({"types": ["echo"], "wait": 30, "reports": [done]}));
    let (answer, next) = tokio::join!(waiting, async {
        world.ended(&job).await;
        world.submit(json!({})).await
    });
    assert_eq!(answer.ok()["jobs"][0]["jobId"], next["jobId"]);
}

#[tokio::test]
async fn a_failure_counts_whatever_its_text_quotes() {
    let world = World::new().await;
    world.submit(json!({})).await;
    let job = world.claim().await;
    let quoted = r#""cut \ud83d, \ude00\u0000, whole \ud83d\ude00 \\ud83d""#;
    let body = format!(
        r#"{{"reports": [{{"jobId": {}, "lease": {}, "action": "fail", "retry": false, "error": {quoted},
            "errorDetails": {{"line": {quoted}}}, "statusMessage": {quoted}, "logs": [{quoted}], "failedIds": [{quoted}]}}]}}"#,
        job["jobId"], job["lease"]
    );
    assert_eq!(world.send("POST", "/v1/workers/report", body).await.ok()["results"][0]["outcome"], "ok");
    let stored = "cut \u{fffd}, \u{fffd}\u{fffd}, whole \u{1f600} \\ud83d";
    assert_has(
        &world.job(&job).await,
        json!({"status": "failed", "error": stored, "errorDetails": {"line": stored}, "failedIds": [stored]}),
    );
}

#[tokio::test]
async fn what_each_run_spends_is_charged_once() {
    let world = World::new().await;
    world.define("echo", json!({"credits": 10, "backoffSeconds": 0})).await;
    for (last_action, expected) in [("complete", 11.5), ("fail", 1.5)] {
        let job = world.submit(json!({})).await;
        for (action, credits) in [("fail", 1.0), ("requeue", 0.5)] {
            let claimed = world.claim().await;
            for _ in 0..2 {
                world.report(&claimed, action, json!({"creditsCharged": credits})).await;
            }
        }
        world.report(&world.claim().await, last_action, json!({"retry": false})).await;
        assert_eq!(world.ended(&job).await["creditsCharged"].as_f64(), Some(expected));
    }
    let usage = world.sql("select sum(credits)::float8 from jobdock.usage_overview").await;
    assert_eq!(usage[0].as_f64(), Some(13.0));
}
