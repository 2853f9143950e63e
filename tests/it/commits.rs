//! What shares a commit, and that sharing it changes no outcome.

use nix::sys::signal::Signal;
use sqlx::Executor;

use crate::support::*;

/// From now on, `public.writes` has the transaction that gave each job each status.
async fn watch_writes(world: &World) {
    let watcher = "create table public.writes (job_id uuid, status text, transaction xid8);
        create function public.note_write() returns trigger language plpgsql as $$
        begin insert into public.writes values (new.id, new.status, pg_current_xact_id()); return null; end $$;
        create trigger note_write after insert or update of status on jobdock.jobs
        for each row execute function public.note_write()";
    world.execute(watcher).await;
}

async fn commit_of(world: &World, job: &Value, status: &str) -> Value {
    let id = text(&job["jobId"]);
    world
        .sql(&format!("select transaction from public.writes where (job_id, status) = ('{id}', '{status}')"))
        .await
        .remove(0)
}

fn completion(job: &Value) -> Value {
    json!({"jobId": job["jobId"], "lease": job["lease"], "action": "complete"})
}

#[tokio::test]
async fn a_job_goes_to_an_idle_worker_in_the_commit_that_stores_it() {
    let world = World::new().await;
    watch_writes(&world).await;
    // Nothing shows when a claim has begun to stand by, so a submit may come too early.
    eventually("a job is handed over", async || {
        let submit = async {
            world.count("pg_sleep(0.1)").await;
            world.submit(json!({})).await
        };
        let (claimed, job) = tokio::join!(world.claim_with(json!({"wait": 30, "max": 1000})), submit);
        assert_eq!(claimed[0]["jobId"], job["jobId"]);
        commit_of(&world, &job, "pending").await == commit_of(&world, &job, "processing").await
    })
    .await;
}

#[tokio::test]
async fn an_idle_worker_is_handed_no_job_that_must_wait_or_is_not_its_own() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    world.define("else", json!({})).await;
    let submits = async {
        eventually("the worker has asked", async || world.count("jobdock.workers").await == 1).await;
        other.submit(json!({})).await;
        for request in [
            json!({"type": "else"}),
            json!({"requiresApproval": true}),
            json!({"runAt": "2999-01-01T00:00:00Z"}),
        ] {
            world.submit(request).await;
        }
        world.submit(json!({})).await
    };
    let (claimed, job) = tokio::join!(world.claim_with(json!({"wait": 30, "max": 10})), submits);
    assert_eq!(pluck(&claimed.into(), "jobId"), json!([job["jobId"]]));
}

#[tokio::test]
async fn a_report_and_the_claim_that_carries_it_share_a_commit_and_the_slot_that_it_frees() {
    let world = World::new().await;
    world.set_limits(json!({"maxRunningJobs": 1})).await;
    watch_writes(&world).await;
    world.submit_batch(2, json!({})).await;
    let first = world.claim().await;
    let second = world.claim_with(json!({"reports": [completion(&first)]})).await.remove(0);
    assert_eq!(commit_of(&world, &first, "completed").await, commit_of(&world, &second, "processing").await);
}

#[tokio::test]
async fn a_claim_takes_no_job_while_its_report_waits_for_a_lock() {
    let world = World::new().await;
    let (held, next) = (world.submit(json!({})).await, world.submit(json!({})).await);
    let running = world.claim().await;
    let mut lock = world.pool.begin().await.unwrap();
    let locking =
        sqlx::query("select from jobdock.jobs where id = $1::uuid for update").bind(text(&held["jobId"]));
    lock.execute(locking).await.unwrap();
    let meanwhile = async {
        let waiting = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually("the report waits", async || world.count(waiting).await == 1).await;
        assert_eq!(world.job(&next).await["status"], "pending");
        lock.commit().await.unwrap();
    };
    let (claimed, ()) = tokio::join!(world.claim_with(json!({"reports": [completion(&running)]})), meanwhile);
    assert_eq!(claimed[0]["jobId"], next["jobId"]);
    assert_eq!(world.job(&held).await["status"], "completed");
}

#[tokio::test]
async fn a_report_under_the_lease_of_another_workspace_shifts_no_other_outcome() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    other.submit(json!({})).await;
    let foreign = other.claim().await;
    world.submit_batch(2, json!({})).await;
    world.submit(json!({})).await;
    let jobs = world.claim_with(json!({"max": 3})).await;
    let under = |job: &Value, lender: &Value| json!({"jobId": job["jobId"], "lease": lender["lease"], "action": "complete"});

    let reports =
        [under(&jobs[1], &foreign), completion(&jobs[0]), under(&jobs[2], &jobs[0]), completion(&foreign)];
    let worker = world.token_in(&["main", "other"], &["work"]).await;
    let answer = worker.post("/v1/workers/report", json!({"reports": reports})).await.ok();
    assert_eq!(pluck(&answer["results"], "outcome"), json!(["lease_lost", "ok", "lease_lost", "ok"]));
}

#[tokio::test]
async fn a_claim_gives_plain_jobs_and_the_items_of_batches_best_first() {
    let world = World::new().await;
    world.submit_batch(1, json!({"priority": 1})).await;
    world.submit_batch(1, json!({"priority": 2})).await;
    world.submit(json!({"priority": 3})).await;
    let mut priorities = Vec::new();
    for job in world.claim_with(json!({"max": 3})).await {
        priorities.push(world.job(&job).await["priority"].take());
    }
    assert_eq!(priorities, [3, 2, 1]);
}

#[tokio::test]
async fn a_server_that_freezes_during_a_large_claim_keeps_no_lock() {
    let world = World::new().await;
    let (mut frozen, there) = world.replica();
    for job_type in ["echo", "small"] {
        world.define(job_type, json!({"maxRunning": 1000})).await;
    }
    for _ in 0..4 {
        world.submit(json!({"input": "x".repeat(900_000)})).await;
    }
    let small = world.submit(json!({"type": "small"})).await;
    let mut gate = world.pool.begin().await.unwrap();
    gate.execute("select jobdock.lock_caps()").await.unwrap();

    let meanwhile = async {
        let waiting = "pg_stat_activity where datname = current_database() and wait_event = 'advisory'";
        eventually("the claim has arrived", async || world.count(waiting).await == 1).await;
        frozen.process.signal(Signal::SIGSTOP);
        gate.commit().await.unwrap();
        let stuck = "pg_stat_activity where datname = current_database() and wait_event = 'ClientWrite'";
        eventually("its answer is stuck", async || world.count(stuck).await == 1).await;
        let claimed = world.claim_with(json!({"types": ["small"]})).await;
        frozen.process.signal(Signal::SIGCONT);
        claimed
    };
    let (large, claimed) = tokio::join!(there.claim_with(json!({"max": 200})), meanwhile);
    assert_eq!((large.len(), &claimed[0]["jobId"]), (4, &small["jobId"]));
}

#[tokio::test]
async fn a_claim_that_has_given_up_on_a_lock_leases_no_job_afterwards() {
    let world = World::new().await;
    world.define("echo", json!({"maxRunning": 10})).await;
    let job = world.submit(json!({})).await;
    let mut gate = world.pool.begin().await.unwrap();
    gate.execute("select jobdock.lock_caps()").await.unwrap();
    world.post("/v1/workers/claim", json!({"types": ["echo"]})).await.refused(503, "unavailable");
    gate.commit().await.unwrap();
    assert_has(&world.claim().await, json!({"jobId": job["jobId"], "attempt": 1}));
}

#[tokio::test]
async fn submits_beside_open_transactions_that_have_submitted_make_no_multixact() {
    let world = World::new().await;
    let mut open = Vec::new();
    for _ in 0..2 {
        open.push(world.pool.begin().await.unwrap());
        open.last_mut().unwrap().execute("select jobdock.submit('main', 'echo')").await.unwrap();
    }
    for _ in 0..3 {
        world.submit(json!({})).await;
    }
    world.execute("create extension pgrowlocks").await;
    let shared_locks = "pg_class, pgrowlocks(oid::regclass::text)
        where relnamespace = 'jobdock'::regnamespace and relkind = 'r' and multi";
    assert_eq!(world.count(shared_locks).await, 0);
}
