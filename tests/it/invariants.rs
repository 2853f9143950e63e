//! Random, concurrent sequences of everything that can happen to a job. Triggers watch every write, so an
//! invariant that is broken only for a moment is caught too.

use std::{collections::HashSet, sync::Mutex};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

const SECRET: &str = "held-result";

const WATCHERS: &str = "
    create table public.broken (what text, job_id uuid);
    create table public.awaited_release (job_id uuid);
    create function watch() returns trigger language plpgsql as $$ begin
        insert into public.broken select what, new.id from (values
            ('a terminal status changed', old.ended_at is not null
                and (new.status, new.result::text, new.credits) is distinct from (old.status, old.result::text, old.credits)),
            ('a second live lease', old.status = 'processing' and new.lease is distinct from old.lease),
            ('an attempt after commit', old.committed and new.status = 'pending'),
            ('cancelled after commit', new.committed and new.status = 'cancelled'),
            ('the version went back', new.version < old.version)
        ) checks(what, is_broken) where is_broken;
        insert into public.awaited_release select new.id
        where old.ended_at is null and new.status = 'completed' and new.release_status = 'pending';
        return null;
    end $$;
    create trigger watch after update on jobdock.jobs for each row execute function watch()";

/// Each names the rows that break an invariant.
const CHECKS: [(&str, &str); 8] = [
    ("a watcher saw nothing broken", "select what from public.broken"),
    ("no job is stranded", "select id from jobdock.jobs where ended_at is null"),
    ("the narrow tables agree", "
        select id from jobdock.jobs full join (
            select job_id as id, status from jobdock.ended_jobs union all select job_id, 'pending' from jobdock.pending_jobs
            union all select job_id, 'processing' from jobdock.running_jobs) narrow using (id, status)
        where narrow.id is null or jobs.id is null"),
    ("batch counts equal their items", "
        select batch.id from jobdock.jobs batch, lateral (
            select count(*) as total, count(*) filter (where status = 'completed') as good, max(ended_at) as last
            from jobdock.jobs where parent_id = batch.id) items
        where batch.type = 'batch' and (last > ended_at or
            (total_items, processed_items, success_items, failed_items, coalesce(cardinality(failed_ids), 0)) <> (total, total, good, total - good, total - good))"),
    ("each ending makes its event once", "
        select id from jobdock.jobs job
        where (select count(*) from jobdock.deliveries where job_id = job.id)
            <> (parent_id is null or id in (select job_id from public.awaited_release))::int"),
    ("each completion is charged once", "
        select 1 where (select sum(credits) from jobdock.usage_overview) <> (select count(*) from jobdock.jobs where type = 'echo' and status = 'completed')"),
    ("a source and its release job agree", "
        select source.id from jobdock.jobs source join jobdock.jobs release on release.id = source.release_id
        where source.release_status <> release.release_status or (release.status = 'completed') <> (source.release_status = 'released')
            or release.status = 'completed' and release.result::text <> source.result::text"),
    ("the open count is back to zero", "select 1 from jobdock.open_counts having sum(jobs) <> 0"),
];

#[derive(Default)]
struct Seen {
    jobs: Vec<Value>,
    leases: Vec<Value>,
    committed: HashSet<String>,
    accepted: HashSet<String>,
}

/// One of the last few, so that the actors often meet on the same job.
fn recent(list: &[Value], rng: &mut StdRng) -> Option<Value> {
    list[list.len().saturating_sub(10)..].choose(rng).cloned()
}

async fn act(world: &World, api: &Api, reader: &Api, seen: &Mutex<Seen>, rng: &mut StdRng) {
    let (job, leases) = {
        let seen = seen.lock().unwrap();
        (recent(&seen.jobs, rng), [(); 3].map(|()| recent(&seen.leases, rng)))
    };
    let note = |job: Value| {
        let items = job["result"]["items"].as_array().cloned().unwrap_or_default();
        let all = items
            .into_iter()
            .chain([job])
            .flat_map(|job| [job["jobId"].clone(), job["releaseJobId"].clone()]);
        seen.lock().unwrap().jobs.extend(all.filter(Value::is_string).map(|id| json!({"jobId": id})));
    };
    match (rng.random_range(0..20), job) {
        (0..=1, _) | (_, None) => note(api.submit(json!({"requiresRelease": rng.random_bool(0.5)})).await),
        (2..=3, _) => {
            let options = json!({"requiresRelease": rng.random_bool(0.5), "onError": *["continue", "abort"].choose(rng).unwrap()});
            note(api.submit_batch(rng.random_range(1..5), options).await);
        }
        (4..=7, _) => {
            let claimed = api.claim_with(json!({"max": rng.random_range(1..5)})).await;
            seen.lock().unwrap().leases.extend(claimed);
        }
        (8..=12, _) => {
            let reports = leases.iter().flatten().map(|claimed| {
                let action = *["heartbeat", "commit", "complete", "complete", "fail", "cancelled", "requeue"].choose(rng).unwrap();
                let result = (action == "complete").then_some(SECRET);
                json!({"jobId": claimed["jobId"], "lease": claimed["lease"], "action": action, "result": result, "retry": rng.random_bool(0.5), "statusMessage": SECRET})
            });
            let reports: Vec<_> = reports.collect();
            let results =
                api.post("/v1/workers/report", json!({"reports": reports})).await.ok()["results"].take();
            let committed = reports
                .iter()
                .zip(list(&results))
                .filter(|(report, result)| report["action"] == "commit" && result["outcome"] == "ok");
            seen.lock().unwrap().committed.extend(committed.map(|(report, _)| report["jobId"].to_string()));
        }
        (13, _) => {
            let id =
                leases[0].as_ref().map_or("null".into(), |claimed| format!("'{}'", text(&claimed["jobId"])));
            world.execute(&format!("update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where job_id = {id}")).await;
            world.execute("select jobdock.reap('1 day', 100)").await;
        }
        (14, Some(job)) if rng.random_bool(0.2) => {
            if api.act(&job, "cancel", json!({})).await.ok()["cancel"] == "accepted" {
                seen.lock().unwrap().accepted.insert(job["jobId"].to_string());
            }
        }
        // The same transition as over REST, without its two seconds of waiting.
        (14..=15, Some(job)) => {
            if world.sql(&format!("select jobdock.cancel('{}')", text(&job["jobId"]))).await == ["accepted"] {
                seen.lock().unwrap().accepted.insert(job["jobId"].to_string());
            }
        }
        (choice @ 16..=18, Some(job)) => {
            let reply = api.act(&job, ["release", "reject", "retry"][choice - 16], json!({})).await;
            assert!(matches!(reply.status, 200 | 202 | 409), "{reply:?}");
            if reply.status == 202 {
                note(reply.json());
            }
        }
        (_, Some(job)) => {
            let job = reader.job(&job).await;
            assert!(
                job["releaseStatus"].is_null()
                    || job["releaseStatus"] == "released"
                    || !job.to_string().contains(SECRET),
                "{job}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn random_concurrent_histories_keep_the_invariants() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let world = World::new().await;
    let (_server, other) = world.replica();
    world.define("echo", json!({"credits": 1, "backoffSeconds": 0, "maxAttempts": 2})).await;
    world.execute(WATCHERS).await;
    let _receiver = Receiver::subscribed(&world, Value::Null, []).await;
    let (reader, seen) = (world.token(&["read"]).await, Mutex::default());
    futures_util::future::join_all((0..8).map(async |actor| {
        let mut rng = StdRng::seed_from_u64(seed * 100 + actor);
        for _ in 0..250 {
            act(&world, [&world.api, &other][actor as usize % 2], &reader, &seen, &mut rng).await;
        }
    }))
    .await;

    // Only by what workers and people can do: a job that none of this reaches is stranded.
    world
        .execute(
            "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where type = 'echo'",
        )
        .await;
    eventually("all that can end has", async || {
        for claimed in world.claim_with(json!({"max": 1000})).await {
            world.report(&claimed, "complete", json!({"result": SECRET})).await;
        }
        for release in list(&world.get("/v1/releases?limit=1000").await.ok()["items"]) {
            world.act(release, "release", json!({})).await.ok();
        }
        world.count("jobdock.jobs where ended_at is null").await == 0
    })
    .await;

    for (invariant, offenders) in CHECKS {
        assert_eq!(world.sql(offenders).await, Vec::<Value>::new(), "{invariant} (seed {seed})");
    }
    let seen = std::mem::take(&mut *seen.lock().unwrap());
    assert!(
        seen.committed.is_disjoint(&seen.accepted) && !seen.committed.is_empty() && !seen.accepted.is_empty()
    );
    assert_eq!(
        world.count("(select distinct status from jobdock.jobs) statuses").await,
        4,
        "the run reached every ending"
    );
}
