//! Random, concurrent sequences of everything that can happen to a job. Triggers watch every write, so an
//! invariant that is broken only for a moment is caught too.

mod actor;
mod checks;
mod stage;

use futures_util::future::join_all;

use self::{
    actor::{Actor, SECRET},
    checks::{INVARIANTS, MILESTONES},
    stage::{Stage, TYPES},
};
use crate::support::*;

const SEEDS: [u64; 3] = [1, 2, 3];
const ACTORS: u64 = 8;
const ACTS_EACH: usize = 200;

#[tokio::test(flavor = "multi_thread")]
async fn random_concurrent_histories_keep_the_invariants() {
    let seeds = std::env::var("SEED").map_or(SEEDS.into(), |seed| vec![seed.parse().unwrap()]);
    for seed in seeds {
        println!("SEED={seed}");
        let stage = Stage::new().await;
        play(&stage, seed).await;
        // Also now, since what broke could make the waits below run out without a word on why.
        assert_watchers_saw_nothing_broken(&stage.world).await;
        assert_milestones(&stage).await;
        end_every_job(&stage).await;
        empty_the_fleeting_workspace(&stage.world).await;
        assert_invariants(&stage).await;
    }
}

async fn play(stage: &Stage, seed: u64) {
    join_all((0..ACTORS).map(async |number| {
        let replica = if number % 2 == 0 { &stage.world.server } else { &stage.replica };
        let mut actor = Actor::new(stage, replica, seed * 100 + number);
        for _ in 0..ACTS_EACH {
            actor.act().await;
        }
    }))
    .await;
}

async fn assert_watchers_saw_nothing_broken(world: &World) {
    let broken = world.sql("select distinct what from public.broken").await;
    assert!(broken.is_empty(), "a watcher saw {broken:?}");
}

async fn assert_milestones(stage: &Stage) {
    for (milestone, rows) in MILESTONES {
        assert!(!stage.world.sql(rows).await.is_empty(), "the run did not reach {milestone}");
    }
    assert!(!stage.committed.lock().unwrap().is_empty(), "no job committed");
    assert!(!stage.cancelled.lock().unwrap().is_empty(), "no cancel was accepted");
}

/// Only by what workers and people can do: a job that none of this reaches is stranded.
async fn end_every_job(stage: &Stage) {
    let world = &stage.world;
    let lapse_all =
        "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where type <> 'batch'";
    world.execute(lapse_all).await;
    eventually("all that can end has", async || {
        complete_all_that_can_be_claimed(&world.root).await;
        for workspace in &stage.workspaces {
            for release in list(&workspace.owner.get("/v1/releases?limit=1000").await.ok()["items"]) {
                workspace.owner.act(release, "release", json!({})).await.ok();
            }
        }
        world.count("jobdock.jobs where ended_at is null").await == 0
    })
    .await;
}

async fn complete_all_that_can_be_claimed(worker: &Api) {
    loop {
        let claimed = worker.claim_with(json!({"types": TYPES, "max": 1000})).await;
        if claimed.is_empty() {
            return;
        }
        let complete = |job: &Value| {
            json!({
                "jobId": job["jobId"], "lease": job["lease"],
                "action": "complete", "result": SECRET
            })
        };
        let reports: Value = claimed.iter().map(complete).collect();
        worker.post("/v1/workers/report", json!({"reports": reports})).await.ok();
    }
}

async fn empty_the_fleeting_workspace(world: &World) {
    let leftovers = "(
        select workspace_id from jobdock.jobs
        union all select workspace_id from jobdock.deliveries
        union all select workspace_id from jobdock.files
            where job_id is null and id not in (select file_id from jobdock.specs)
    ) kept where workspace_id = (select id from jobdock.workspaces where name = 'fleeting')";
    eventually("the fleeting workspace's jobs, deliveries and dropped files have expired", async || {
        world.clean_up(1000).await;
        world.count(leftovers).await == 0
    })
    .await;
}

async fn assert_invariants(stage: &Stage) {
    assert_watchers_saw_nothing_broken(&stage.world).await;
    for (invariant, offenders) in INVARIANTS {
        assert_eq!(stage.world.sql(offenders).await, Vec::<Value>::new(), "{invariant}");
    }
    let (committed, cancelled) = (stage.committed.lock().unwrap(), stage.cancelled.lock().unwrap());
    assert!(committed.is_disjoint(&cancelled), "a job both committed and had its cancel accepted");
}
