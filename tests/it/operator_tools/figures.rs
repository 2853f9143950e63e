//! The figures of `/v1/stats`. The dashboard's tests compare them with the lists after a random history.

use super::counts;
use crate::support::*;

const MAKE_AN_HOUR_OLDER: &str = "update jobdock.jobs set created_at = created_at - interval '1 hour'";

#[tokio::test]
async fn only_a_wait_for_a_worker_that_came_counts_as_waiting() {
    let world = World::new().await;
    let cancelled = world.submit(json!({})).await;
    let approved = world.submit(json!({"requiresApproval": true})).await;
    world.submit(json!({"after": [approved["jobId"]]})).await;
    world.submit_batch(1, json!({"after": [approved["jobId"]]})).await;
    world.execute(MAKE_AN_HOUR_OLDER).await;
    world.act(&cancelled, "cancel", json!({})).await.ok();
    world.act(&approved, "release", json!({})).await.ok();
    for _ in 0..3 {
        world.complete_next(json!({})).await;
    }
    let totals = world.get("/v1/stats").await.ok()["totals"].take();
    assert_has(&totals, json!({"ended": 4, "neverStarted": 1}));
    assert!(totals["waitMs"].as_i64() < Some(600_000), "{totals}");

    world.submit(json!({})).await;
    world.execute(MAKE_AN_HOUR_OLDER).await;
    world.complete_next(json!({})).await;
    let average = world.get("/v1/stats").await.ok()["totals"]["averageWaitMs"].as_f64().unwrap();
    assert!((900_000.0..1_000_000.0).contains(&average), "{average}");
}

#[tokio::test]
async fn a_job_that_is_handed_back_waits_from_then_on() {
    let world = World::new().await;
    world.submit(json!({"runAt": "2000-01-01T00:00:00Z"})).await;
    let claimed = world.claim().await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    let handed_back_at = std::time::Instant::now();
    world.report(&claimed, "requeue", json!({})).await;
    let oldest = world.get("/v1/stats").await.ok()["open"]["oldestWaitMs"].as_u64().unwrap();
    assert!(u128::from(oldest) <= handed_back_at.elapsed().as_millis() + 1);
}

#[tokio::test]
async fn a_queue_state_picks_out_what_the_queue_counts_by_any_index() {
    let world = World::new().await;
    world.define("echo", json!({"rateLimit": {"limit": 2, "perSeconds": 3_600}})).await;
    for options in [json!({"concurrencyKey": "a"}), json!({"concurrencyKey": "a"}), json!({}), json!({})] {
        let mut request = options;
        request["ref"] = "same".into();
        world.submit(request).await;
    }
    world.submit(json!({"ref": "same", "requiresApproval": true})).await;

    for expected in [[3, 1, 1], [2, 1, 1], [0, 2, 1]] {
        let open = world.get("/v1/stats").await.ok()["open"].take();
        assert_eq!(json!([open["ready"], open["limited"], open["notDue"]]), json!(expected));
        for (state, count) in ["ready", "limited", "not_due"].into_iter().zip(expected) {
            for more in ["", "&ref=same", "&retried=false"] {
                assert_eq!(
                    counts(&world, &format!("queueState={state}{more}")).await[0]["count"],
                    count,
                    "{state}{more}"
                );
            }
        }
        world.claim_with(json!({})).await;
    }
    assert_eq!(counts(&world, "kind=release").await[0]["count"], 1);
    for bad in ["kind=job", "queueState=soon", "endedAfter=today"] {
        world.get(&format!("/v1/jobs?{bad}")).await.refused(400, "invalid_request");
    }
}
