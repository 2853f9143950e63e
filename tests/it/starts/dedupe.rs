use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;

use super::*;

/// Gives the status and the job.
async fn submit(api: &Api, dedupe: Value, mut request: Value) -> (u16, Value) {
    request["dedupe"] = dedupe;
    request.as_object_mut().unwrap().entry("type").or_insert("echo".into());
    let reply = api.post("/v1/jobs", request).await;
    (reply.status, reply.ok())
}

fn time(job: &Value, key: &str) -> DateTime<Utc> {
    text(&job[key]).parse().unwrap()
}

#[tokio::test]
async fn a_key_leads_to_the_same_job_until_it_has_started_or_until_it_has_ended() {
    let world = World::new().await;
    let until = async |until: &str| {
        submit(&world, json!({"key": "a", "until": until}), json!({"input": until})).await
    };
    let (status, first) = until("started").await;
    assert_eq!((status, &first["dedupeKey"]), (202, &json!("a")));
    let (status, again) = until("ended").await;
    assert_eq!((status, &again["jobId"], &again["input"]), (200, &first["jobId"], &json!("started")));

    let running = world.claim().await;
    assert_eq!(until("ended").await.1["jobId"], first["jobId"]);
    let (status, second) = until("started").await;
    assert_eq!(status, 202);
    world.act(&second, "cancel", json!({})).await.ok();
    assert_eq!(until("ended").await.1["jobId"], first["jobId"]);
    complete(&world, &running).await;
    assert_eq!(until("ended").await.0, 202);
}

#[tokio::test]
async fn only_a_job_of_the_same_workspace_type_gate_and_dependencies_matches() {
    let world = World::new().await;
    world.define("other", json!({})).await;
    let (one, two) =
        (world.submit(json!({})).await["jobId"].take(), world.submit(json!({})).await["jobId"].take());
    let requests = [
        json!({}),
        json!({"type": "other"}),
        json!({"requiresRelease": true}),
        json!({"requiresApproval": true}),
        json!({"after": [one]}),
        json!({"after": [one, two]}),
    ];
    for expected in [202, 200] {
        for request in &requests {
            assert_eq!(submit(&world, json!({"key": "a"}), request.clone()).await.0, expected, "{request}");
        }
    }
    assert_eq!(submit(&world.workspace("other").await, json!({"key": "a"}), json!({})).await.0, 202);
    world.define("other", json!({"requiresApproval": true})).await;
    assert_eq!(submit(&world, json!({"key": "a"}), json!({"type": "other"})).await.0, 202);
}

#[tokio::test]
async fn racing_submits_on_two_replicas_make_one_job() {
    let world = World::new().await;
    let (_server, other) = world.replica();
    for dedupe in [json!({"key": "a"}), json!({"key": "a"}), json!({"key": "b", "debounceSeconds": 0})] {
        let racing =
            (0..24).map(|n| submit([&world.api, &other][n % 2], dedupe.clone(), json!({"input": n})));
        let answers = join_all(racing).await;
        assert_eq!(answers.iter().filter(|(status, _)| *status == 202).count(), 1);
        assert!(answers.iter().all(|(_, job)| job["jobId"] == answers[0].1["jobId"]));
        world.complete_next(json!({})).await;
    }
}

#[tokio::test]
async fn idempotency_comes_first_and_a_full_workspace_still_answers_the_twin() {
    let world = World::new().await;
    world.set_limits(json!({"maxPendingJobs": 1})).await;
    let keyed = async |key: &str| submit(&world, json!({"key": "a"}), json!({"idempotencyKey": key})).await;
    let first = keyed("one").await.1;
    assert_eq!(keyed("two").await.1["jobId"], first["jobId"]);
    world.set_limits(json!({"maxPendingJobs": 9})).await;
    assert_eq!(keyed("three").await.1["jobId"], first["jobId"]);
    world.complete_next(json!({})).await;
    for key in ["one", "two", "three"] {
        assert_eq!(keyed(key).await.1["jobId"], first["jobId"], "{key}");
    }
    let changed = json!({"type": "echo", "idempotencyKey": "two", "dedupe": {"key": "b"}});
    world.post("/v1/jobs", changed).await.refused(422, "idempotency_mismatch");
}

#[tokio::test]
async fn debouncing_takes_the_newest_input_and_moves_the_start_up_to_its_limit() {
    let world = World::new().await;
    let (old_file, new_file) = (world.upload("old", "1").await, world.upload("new", "22").await);
    let bounce = async |seconds: u32, n: u32, file: &Value| {
        let request =
            json!({"input": n, "metadata": {"n": n}, "inputFileIds": [file], "requiresRelease": true});
        submit(&world, json!({"key": "a", "debounceSeconds": seconds, "maxWaitSeconds": 1000}), request)
            .await
            .1
    };
    let first = bounce(600, 1, &old_file).await;
    assert_eq!(time(&first, "runAt") - time(&first, "createdAt"), TimeDelta::seconds(600));
    let second = bounce(700, 2, &new_file).await;
    assert_has(
        &second,
        json!({"jobId": first["jobId"], "input": 2, "metadata": {"n": 2}, "inputFileIds": [new_file], "jobSize": 3, "waitingFor": "time"}),
    );
    assert!(time(&second, "runAt") >= time(&first, "runAt") + TimeDelta::seconds(100));
    assert_eq!(world.related(&second, "releaseJobId").await["metadata"], json!({"n": 2}));
    assert_eq!(world.sql("select file_id from jobdock.file_uses").await, std::slice::from_ref(&new_file));
    assert_eq!(
        time(&bounce(5000, 3, &new_file).await, "runAt") - time(&first, "createdAt"),
        TimeDelta::seconds(1000)
    );
}

#[tokio::test]
async fn debouncing_takes_a_due_job_out_of_the_queue_and_leaves_a_started_one_alone() {
    let world = World::new().await;
    let bounce = async |seconds: f64, n: u32| {
        submit(
            &world,
            json!({"key": "a", "debounceSeconds": seconds}),
            json!({"input": n, "concurrencyKey": "k"}),
        )
        .await
    };
    bounce(0.0, 1).await;
    bounce(0.1, 2).await;
    let running = world.claim().await;
    assert_eq!(running["input"], 2);
    assert_eq!(bounce(0.0, 3).await.0, 202);
    assert_eq!(world.job(&running).await["input"], 2);

    world.submit(json!({"ref": "behind", "concurrencyKey": "k"})).await;
    complete(&world, &running).await;
    assert_eq!(bounce(600.0, 4).await.0, 200);
    assert_eq!(world.claim().await["ref"], "behind");
}

#[tokio::test]
async fn a_batch_is_deduplicated_whole() {
    let world = World::new().await;
    world.define("other", json!({})).await;
    let batch = async |mut options: Value| {
        options["dedupe"] = json!({"key": "a"});
        world.submit_batch(2, options).await["jobId"].take()
    };
    let first = batch(json!({})).await;
    assert_eq!(batch(json!({})).await, first);
    assert_ne!(batch(json!({"type": "other"})).await, first);
    assert_ne!(batch(json!({"requiresApproval": true})).await, first);
    world.claim().await;
    assert_ne!(batch(json!({})).await, first);
}

#[tokio::test]
async fn a_key_is_forgotten_when_its_job_expires() {
    let world = World::new().await;
    submit(&world, json!({"key": "a"}), json!({})).await;
    world.complete_next(json!({})).await;
    assert_eq!(world.count("jobdock.dedupe_keys").await, 1);
    world.set_limits(json!({"retentionDays": 0.000_001})).await;
    eventually("the key is gone", async || world.count("jobdock.dedupe_keys").await == 0).await;
}

#[tokio::test]
async fn what_dedupe_cannot_do_is_refused_by_name() {
    let world = World::new().await;
    world.define("sign_off", json!({"manual": true})).await;
    world.define("gated", json!({"requiresApproval": true})).await;
    let debounce = json!({"key": "a", "debounceSeconds": 1});
    for (path, request, field) in [
        ("jobs", json!({"type": "echo", "dedupe": {}}), "dedupe.key"),
        ("jobs", json!({"type": "echo", "dedupe": {"key": "a", "until": "never"}}), "dedupe.until"),
        (
            "jobs",
            json!({"type": "echo", "dedupe": {"key": "a", "maxWaitSeconds": 1}}),
            "dedupe.maxWaitSeconds",
        ),
        (
            "jobs",
            json!({"type": "echo", "dedupe": {"key": "a", "debounceSeconds": 1, "until": "ended"}}),
            "dedupe.until",
        ),
        (
            "jobs",
            json!({"type": "echo", "dedupe": debounce, "requiresApproval": true}),
            "dedupe.debounceSeconds",
        ),
        ("jobs", json!({"type": "gated", "dedupe": debounce}), "dedupe.debounceSeconds"),
        ("jobs", json!({"type": "sign_off", "dedupe": debounce}), "dedupe.debounceSeconds"),
        (
            "jobs",
            json!({"type": "echo", "dedupe": debounce, "runAt": "2040-01-01T00:00:00Z"}),
            "dedupe.debounceSeconds",
        ),
        (
            "jobs",
            json!({"type": "echo", "dedupe": debounce, "startBy": "2040-01-01T00:00:00Z"}),
            "dedupe.debounceSeconds",
        ),
        ("batches", json!({"type": "echo", "items": [{}], "dedupe": debounce}), "dedupe.debounceSeconds"),
        ("batches", json!({"type": "echo", "items": [{"dedupe": {"key": "a"}}]}), "items[0].dedupe"),
    ] {
        let refusal = world.post(&format!("/v1/{path}"), request).await.refused(400, "invalid_request");
        assert_eq!(refusal["field"], field);
    }
    assert_eq!(world.count("jobdock.jobs").await, 0);
}
