use std::{cmp::Reverse, collections::HashMap};

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sqlx::{Connection, PgConnection};

use crate::support::*;

/// The buffers that a claim over all workspaces touches to take this job, whose turn it must be.
async fn cost_of_claiming(job: &Value, connection: &mut PgConnection) -> u64 {
    const CLAIM: &str = "select (jobs[1]).job_id from jobdock.write_together('{}',
            array[('{echo}', null, '{}', 1, 1000, 30, array[gen_random_uuid()], '{worker}', false)::jobdock.claim], true, '1s')";

    // This also warms the connection, whose first claim reads the catalogue to make its plans.
    let mut transaction = connection.begin().await.unwrap();
    let claimed: uuid::Uuid = sqlx::query_scalar(CLAIM).fetch_one(&mut *transaction).await.unwrap();
    assert_eq!(job["jobId"], claimed.to_string());
    transaction.rollback().await.unwrap();

    // The least of a few, as autovacuum can void those plans at any moment.
    let mut least = u64::MAX;
    for _ in 0..3 {
        let mut transaction = connection.begin().await.unwrap();
        least = least.min(buffers_touched(&mut transaction, CLAIM).await);
        transaction.rollback().await.unwrap();
    }
    least
}

#[tokio::test]
async fn a_backlog_of_200_000_does_not_delay_another_workspaces_job() {
    let world = World::new().await;
    let (_server, other_replica) = world.replica();
    let replicas = [world.root.clone(), Api::new(&other_replica.url, &world.root.token)];
    let quiet = world.workspace("quiet").await;
    let mut connection = world.pool.acquire().await.unwrap();
    let cost_alone = cost_of_claiming(&quiet.submit(json!({})).await, &mut connection).await;
    quiet.complete_next(json!({})).await;

    let backlog = json!({"type": "echo", "items": vec![json!({}); 10_000]});
    for _ in 0..10 {
        join_all([0, 1].map(async |_| world.post("/v1/batches", backlog.clone()).await.ok())).await;
    }
    for round in 0..4 {
        let job = quiet.submit(json!({})).await;
        let next_two = [replicas[0].claim().await, replicas[1].claim().await];
        assert!(next_two.iter().any(|claimed| claimed["jobId"] == job["jobId"]), "round {round}");
    }

    // The backlog has its turn, so that the quiet workspace is next.
    world.root.claim().await;
    let cost_beside_backlog = cost_of_claiming(&quiet.submit(json!({})).await, &mut connection).await;
    // Deeper indexes cost a little more. Reading through the backlog costs thousands.
    assert!(
        cost_beside_backlog <= 3 * cost_alone,
        "the claim touched {cost_beside_backlog} buffers beside the backlog, and {cost_alone} without it"
    );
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

#[tokio::test]
async fn caps_hold_and_no_call_fails_whatever_the_databases_default_isolation() {
    for level in ["repeatable read", "serializable"] {
        let world = World::new().await;
        world.define("echo", json!({"maxRunning": 1})).await;
        let database = text(&world.sql("select current_database()").await[0]).to_owned();
        world
            .execute(&format!("alter database {database} set default_transaction_isolation = '{level}'"))
            .await;
        let (_server, api) = world.replica();
        api.submit_batch(10, json!({})).await;
        for _ in 0..10 {
            let claimed = join_all((0..8).map(|_| api.claim_with(json!({})))).await.concat();
            assert_eq!(claimed.len(), 1, "{level}");
            join_all((0..4).map(|_| api.report(&claimed[0], "heartbeat", json!({"progress": 1})))).await;
            assert_eq!(api.report(&claimed[0], "complete", json!({})).await, "ok");
        }
    }
}

#[tokio::test]
async fn the_slots_of_a_capped_type_go_round_however_other_jobs_are_shared() {
    let world = World::new().await;
    world.define("scarce", json!({"maxRunning": 1})).await;
    for api in [world.api.clone(), world.workspace("other").await] {
        api.submit_batch(50, json!({})).await;
        api.submit_batch(4, json!({"type": "scarce", "priority": 1})).await;
    }
    let mut winners = Vec::new();
    for most in [10, 11, 10, 11] {
        let claimed = world.root.claim_with(json!({"types": ["echo", "scarce"], "max": most})).await;
        let scarce = claimed.into_iter().find(|job| job["type"] == "scarce").unwrap();
        world.root.report(&scarce, "complete", json!({})).await;
        winners.push(scarce["workspaceId"].clone());
    }
    assert!(winners.windows(2).all(|pair| pair[0] != pair[1]), "{winners:?}");
}

/// A job that the test expects to be waiting. They sort as they should be claimed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    priority: Reverse<i64>,
    id: String,
    workspace: String,
    job_type: String,
}

#[tokio::test]
async fn random_claims_are_full_even_and_in_order_within_every_cap() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(seed);
    let world = World::new().await;
    for case in 0..24 {
        // Of workspaces and of types alike: how many more of their jobs may run.
        let mut rooms = HashMap::new();
        let mut random_cap = |rng: &mut StdRng, name: &str, odds: f64| {
            let cap = rng.random_bool(odds).then(|| rng.random_range(1..12));
            rooms.insert(name.to_owned(), cap.unwrap_or(i64::MAX));
            cap
        };
        let types = [format!("first_{case}"), format!("second_{case}")];
        let has_type_caps = case % 2 == 1;
        for name in &types {
            let cap = random_cap(&mut rng, name, if has_type_caps { 0.7 } else { 0.0 });
            world.define(name, json!({"maxRunning": cap})).await;
        }
        let (mut waiting, mut workspaces) = (Vec::new(), Vec::new());
        for index in 0..rng.random_range(1..7) {
            let made = world.root.post("/v1/workspaces", json!({"name": format!("w{case}-{index}")})).await;
            let workspace = text(&made.ok()["workspaceId"]).to_owned();
            let limits = json!({"maxRunningJobs": random_cap(&mut rng, &workspace, 0.3)});
            world.root.call("PATCH", &format!("/v1/workspaces/{workspace}"), Some(limits)).await.ok();
            for _ in 0..rng.random_range(0..15) {
                let (job_type, priority) = (types.choose(&mut rng).unwrap().clone(), rng.random_range(-1..2));
                let request = json!({"workspaceId": workspace, "type": job_type, "priority": priority});
                let id = text(&world.root.submit(request).await["jobId"]).to_owned();
                waiting.push(Waiting {
                    priority: Reverse(priority),
                    id,
                    workspace: workspace.clone(),
                    job_type,
                });
            }
            workspaces.push(workspace);
        }
        waiting.sort();
        let names: Vec<_> = workspaces.iter().map(String::as_str).collect();
        let worker = if case % 4 < 2 { world.root.clone() } else { world.token_in(&names, &["work"]).await };

        loop {
            let most = rng.random_range(1..20);
            let claimed = worker.claim_with(json!({"types": types, "max": most, "leaseSeconds": 600})).await;
            let context = format!("seed {seed}, case {case}, max {most}");
            let mut shares: HashMap<_, usize> = names.iter().map(|name| (*name, 0)).collect();
            for name in claimed.iter().flat_map(|job| [text(&job["workspaceId"]), text(&job["type"])]) {
                *rooms.get_mut(name).unwrap() -= 1;
                assert!(rooms[name] >= 0, "over a cap: {context}");
            }
            let mut last_place = 0;
            for job in &claimed {
                let (workspace, job_type) = (text(&job["workspaceId"]), text(&job["type"]));
                let is_rival = |other: &Waiting| {
                    other.workspace == workspace && (other.job_type == job_type || rooms[&other.job_type] > 0)
                };
                let best = waiting.remove(waiting.iter().position(is_rival).expect(&context));
                assert_eq!(job["jobId"], best.id, "out of order: {context}");
                assert!(shares[workspace] >= last_place, "not in turns: {context}");
                last_place = shares[workspace];
                *shares.get_mut(workspace).unwrap() += 1;
            }
            let passed_over: Vec<_> =
                waiting.iter().filter(|job| rooms[&job.workspace] > 0 && rooms[&job.job_type] > 0).collect();
            assert!(claimed.len() == most || claimed.len() < most && passed_over.is_empty(), "{context}");
            let largest = shares.values().max().unwrap();
            let is_even = passed_over.iter().all(|job| shares[&*job.workspace] + 1 >= *largest);
            assert!(is_even || types.iter().any(|name| rooms[name] == 0), "uneven: {context}");
            if passed_over.is_empty() {
                break;
            }
        }
    }
}
