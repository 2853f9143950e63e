//! Rows are the truth. Whatever else leads a server to a job may cost time when it is lost or wrong, but nothing more.

use std::{cmp::Reverse, collections::BTreeSet};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

const CAP: usize = 3;

const FALSE_HINTS: [&str; 5] = [
    "delete from jobdock.last_served_workspaces",
    "update jobdock.last_served_workspaces set workspace_id = gen_random_uuid()",
    // Bookmarks that lag far behind, or lead to no job.
    "insert into jobdock.queue_bookmarks (workspace_id, type, priority, job_id)
    select id, 'echo', priority, (array[jobdock.nil_id(), jobdock.last_id()])[1 + random()::int]
    from jobdock.workspaces, generate_series(-2, 2) priority",
    "update jobdock.workspaces set oldest_kept_at = 'epoch'",
    r#"select pg_notify('jobdock', json_build_object(
        'workspaceId', id, 'signals', '["work:echo", "slots", "cleanup", "related_jobs"]'::json)::text)
    from jobdock.workspaces"#,
];

/// A workspace as the test expects it to be.
#[derive(Default)]
struct Expected {
    id: String,
    /// In the order in which they are to be claimed.
    waiting: BTreeSet<(Reverse<i64>, String)>,
    running: Vec<(i64, Value)>,
}

impl Expected {
    fn has_a_job_to_give(&self) -> bool {
        !self.waiting.is_empty() && self.running.len() < CAP
    }
}

/// Half of the servers hear no notice but their own, and the others also hear false ones.
#[tokio::test]
async fn with_every_hint_lost_or_wrong_claims_are_still_full_in_order_and_within_their_caps() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(seed);
    let world = World::new().await;
    let mut workspaces = Vec::new();
    for name in ["a", "b", "c"] {
        let made = world.root.post("/v1/workspaces", json!({"name": name, "maxRunningJobs": CAP})).await.ok();
        workspaces.push(Expected { id: text(&made["workspaceId"]).into(), ..Expected::default() });
    }
    let elsewhere = Database::create();
    let deaf = Server::start(&world.database.url, &[("JOBDOCK_LISTENER_DATABASE_URL", &elsewhere.url)]);
    let servers = [world.root.clone(), Api::new(&deaf.url, &world.root.token)];

    let mut completed = 0;
    for step in 0..600 {
        let (api, context) = (servers.choose(&mut rng).unwrap(), format!("seed {seed}, step {step}"));
        let (chosen, stranger) = (rng.random_range(0..3), workspaces[0].id.clone());
        let own = &mut workspaces[chosen];
        match rng.random_range(0..10) {
            0..3 => {
                let priority = rng.random_range(-1..2);
                let job =
                    api.submit(json!({"workspaceId": own.id, "priority": priority, "input": priority})).await;
                own.waiting.insert((Reverse(priority), text(&job["jobId"]).into()));
            }
            3..5 => {
                let most = rng.random_range(1..5);
                let claimed = api.claim_with(json!({"max": most, "leaseSeconds": 600})).await;
                let is_full = claimed.len() == most;
                for job in claimed {
                    let own = workspaces.iter_mut().find(|own| job["workspaceId"] == own.id).unwrap();
                    assert!(own.has_a_job_to_give(), "over a cap: {context}");
                    let (Reverse(priority), best) = own.waiting.pop_first().unwrap();
                    assert_eq!(job["jobId"], best, "out of order: {context}");
                    own.running.push((priority, job));
                }
                assert!(
                    is_full || !workspaces.iter().any(Expected::has_a_job_to_give),
                    "a job was missed: {context}"
                );
            }
            5..8 => {
                let Some((priority, mut job)) = own.running.pop() else { continue };
                let lease = text(&job["lease"]).split_once('.').unwrap().0.to_owned();
                if chosen != 0 {
                    let misled = json!({"jobId": job["jobId"], "lease": format!("{lease}.{stranger}")});
                    assert_eq!(api.report(&misled, "complete", json!({})).await, "lease_lost", "{context}");
                }
                if rng.random() {
                    job["lease"] = lease.into();
                }
                let action = if rng.random_bool(0.3) { "requeue" } else { "complete" };
                assert_eq!(api.report(&job, action, json!({})).await, "ok", "{context}");
                match action {
                    "requeue" => assert!(own.waiting.insert((Reverse(priority), text(&job["jobId"]).into()))),
                    _ => completed += 1,
                }
            }
            _ => world.execute(FALSE_HINTS.choose(&mut rng).unwrap()).await,
        }
    }
    assert!(completed > 30, "the history was too tame");
    assert_eq!(world.count("jobdock.job_overview where status = 'completed'").await, completed);
}

#[tokio::test]
async fn an_idle_worker_that_hears_no_notice_still_gets_its_job() {
    let world = World::new().await;
    let elsewhere = Database::create();
    let deaf = Server::start(&world.database.url, &[("JOBDOCK_LISTENER_DATABASE_URL", &elsewhere.url)]);
    let submit = async {
        eventually("the worker has asked", async || world.count("jobdock.workers").await == 1).await;
        world.submit(json!({})).await
    };
    let worker = Api::new(&deaf.url, &world.api.token);
    let (claimed, job) = tokio::join!(worker.claim_with(json!({"wait": 30})), submit);
    assert_eq!(claimed[0]["jobId"], job["jobId"]);
}
