//! Random, concurrent histories of jobs with keys, rates and debouncing, on two replicas. They are cancelled, lapse,
//! fail and suspend, and no limit may be passed, and no job or key be left behind.

use std::sync::Mutex;

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

const SEEDS: [u64; 2] = [1, 2];
const ACTORS: u64 = 8;
const ACTS_EACH: usize = 150;

/// Each with its `maxRunningPerKey` and what its rate limit is by.
const TYPES: [(&str, i64, Option<&str>); 4] = [
    ("keyed", 2, None),
    ("by_type", 1, Some("type")),
    ("by_workspace", 3, Some("workspace")),
    ("by_key", 1, Some("key")),
];
const RATE_LIMIT: i64 = 3;
const TIDY: &str = "set local search_path = jobdock; select tidy_queues(id, array(select name from job_types)) from workspaces";
const RATE_SECONDS: f64 = 0.2;

#[derive(Default)]
struct History {
    jobs: Mutex<Vec<Value>>,
    leases: Mutex<Vec<Value>>,
    /// Each answer to a debounced submit: the job, and the input that the submit gave it.
    debounced: Mutex<Vec<(Value, Value)>>,
}

struct Actor<'a> {
    world: &'a World,
    /// Every scope in every workspace, on one of the replicas.
    api: Api,
    history: &'a History,
    rng: StdRng,
}

#[tokio::test(flavor = "multi_thread")]
async fn random_histories_pass_no_limit_and_leave_no_key_held() {
    for seed in std::env::var("SEED").map_or(SEEDS.into(), |seed| vec![seed.parse().unwrap()]) {
        println!("SEED={seed}");
        let world = World::new().await;
        let (replica, _) = world.replica();
        world.workspace("capped").await;
        world.root.call("PATCH", "/v1/workspaces/capped", Some(json!({"maxRunningJobs": 6}))).await.ok();
        for (name, per_key, by) in TYPES {
            let rate = by.map(|by| json!({"limit": RATE_LIMIT, "perSeconds": RATE_SECONDS, "by": by}));
            world
                .define(name, json!({"maxRunningPerKey": per_key, "rateLimit": rate, "backoffSeconds": 0}))
                .await;
        }
        world.execute(include_str!("watchers.sql")).await;

        let history = History::default();
        join_all((0..ACTORS).map(async |number| {
            let api = Api::new(if number % 2 == 0 { &world.url } else { &replica.url }, &world.root.token);
            let rng = StdRng::seed_from_u64(seed * 100 + number);
            let mut actor = Actor { world: &world, api, history: &history, rng };
            for _ in 0..ACTS_EACH {
                actor.act().await;
            }
        }))
        .await;
        end_every_job(&world).await;
        assert_invariants(&world, &history).await;
    }
}

impl Actor<'_> {
    async fn act(&mut self) {
        match self.rng.random_range(0..21) {
            0..=2 => self.submit().await,
            3 => self.submit_batch().await,
            4..=5 => self.debounce().await,
            6..=10 => self.claim().await,
            11..=17 => self.report().await,
            18 => self.lapse().await,
            19 => self.cancel().await,
            // As a claim does now and then.
            _ => self.world.execute(TIDY).await,
        }
    }

    fn request(&mut self) -> Value {
        json!({
            "workspaceId": (["main", "capped"].choose(&mut self.rng)),
            "type": TYPES.choose(&mut self.rng).unwrap().0,
            "concurrencyKey": ([Some("a"), Some("a"), Some("b"), None].choose(&mut self.rng)),
            "rateKey": ([Some("a"), Some("a"), None].choose(&mut self.rng)),
            "priority": self.rng.random_range(0..3),
        })
    }

    async fn submit(&mut self) {
        let request = self.request();
        let job = self.api.submit(request).await;
        self.history.jobs.lock().unwrap().push(job);
    }

    async fn submit_batch(&mut self) {
        let (items, request) = (self.rng.random_range(1..5), self.request());
        let batch = self.api.submit_batch(items, request).await;
        self.history.jobs.lock().unwrap().push(batch);
    }

    async fn debounce(&mut self) {
        let (mut request, input) = (self.request(), json!(self.rng.random::<u32>()));
        request["input"] = input.clone();
        request["dedupe"] = json!({"key": "d", "debounceSeconds": 0.1, "maxWaitSeconds": 0.3});
        let job = self.api.submit(request).await;
        self.history.debounced.lock().unwrap().push((job["jobId"].clone(), input));
        self.history.jobs.lock().unwrap().push(job);
    }

    async fn claim(&mut self) {
        let count = self.rng.random_range(1..=TYPES.len());
        let types: Vec<_> = TYPES.sample(&mut self.rng, count).map(|(name, ..)| name).collect();
        let claimed = self.api.claim_with(json!({"types": types, "max": self.rng.random_range(1..5)})).await;
        self.history.leases.lock().unwrap().extend(claimed);
    }

    async fn report(&mut self) {
        let Some(claimed) = self.take_lease() else { return };
        let (action, fields) = match self.rng.random_range(0..8) {
            0 => ("fail", json!({"retryAfterSeconds": 0.05})),
            1 => ("fail", json!({"retry": false})),
            2 => ("requeue", json!({})),
            3 => ("suspend", json!({"delaySeconds": 0.05})),
            _ => ("complete", json!({})),
        };
        assert_eq!(self.api.report(&claimed, action, fields).await, "ok");
    }

    async fn lapse(&mut self) {
        let Some(claimed) = self.take_lease() else { return };
        let id = text(&claimed["jobId"]);
        let lapse = format!(
            "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where job_id = '{id}'"
        );
        self.world.execute(&lapse).await;
    }

    /// In SQL, which leaves notes where a server would move the lines up itself.
    async fn cancel(&mut self) {
        let job = {
            let jobs = self.history.jobs.lock().unwrap();
            jobs[jobs.len().saturating_sub(30)..].choose(&mut self.rng).cloned()
        };
        let Some(job) = job else { return };
        if job["type"] == "batch" || self.rng.random_bool(0.5) {
            self.world.execute(&format!("select jobdock.cancel('{}')", text(&job["jobId"]))).await;
        } else if self.api.job(&job).await["status"] == "pending" {
            self.api.act(&job, "cancel", json!({})).await.ok();
        }
    }

    fn take_lease(&mut self) -> Option<Value> {
        let mut leases = self.history.leases.lock().unwrap();
        let place = self.rng.random_range(0..leases.len().max(1));
        (!leases.is_empty()).then(|| leases.swap_remove(place))
    }
}

/// Only by what workers can do, and with no change to any type: a job that this does not reach is stranded.
async fn end_every_job(world: &World) {
    world.execute("update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where type <> 'batch'").await;
    eventually("every job has ended", async || {
        for claimed in
            world.root.claim_with(json!({"types": TYPES.map(|(name, ..)| name), "max": 1000})).await
        {
            world.root.report(&claimed, "complete", json!({})).await;
        }
        world.count("jobdock.jobs where ended_at is null").await == 0
    })
    .await;
}

async fn assert_invariants(world: &World, history: &History) {
    assert_eq!(world.sql("select distinct what from public.broken").await, Vec::<Value>::new());
    assert_eq!(world.count("jobdock.key_holders").await, 0, "a job that has ended holds a key");
    // Each limit must also have been reached, or the history was too tame.
    for (name, per_key, by) in TYPES {
        let under_way = format!("select max(under_way) from public.starts where type = '{name}'");
        assert_eq!(world.sql(&under_way).await, [per_key], "jobs of {name} under way with one key");
        let Some(by) = by else { continue };
        let sharing = match by {
            "type" => "type",
            "workspace" => "workspace_id",
            _ => "workspace_id, rate_key",
        };
        let in_one_span = format!(
            "select max(starts) from (
                select count(*) over (partition by {sharing} order by at range '{RATE_SECONDS} s' preceding) as starts
                from public.starts where type = '{name}') spans"
        );
        assert_eq!(world.sql(&in_one_span).await, [RATE_LIMIT], "starts of {name} in one span");
    }

    let debounced = history.debounced.lock().unwrap().clone();
    let stored =
        world.sql("select json_build_array(id, input) from jobdock.jobs where dedupe_key is not null").await;
    assert!(stored.len() < debounced.len(), "no submit was debounced");
    assert_eq!(world.count("public.replacements").await as usize, debounced.len() - stored.len());
    assert!(stored.iter().all(|job| debounced.contains(&(job[0].clone(), job[1].clone()))));
}
