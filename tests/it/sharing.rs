//! Concurrent submits, reads, claims and reports share statements, which no caller may notice.

use futures_util::future::join_all;

use crate::support::*;

const BACKENDS: &str = "pg_stat_activity where datname = current_database() and application_name = 'jobdock'";

/// Makes the next statement that writes to this table slow, so that the calls which arrive meanwhile go together.
async fn behind_a_slow_statement<T>(world: &World, table: &str, calls: impl Future<Output = T>) -> T {
    let slow_once = format!(
        "create sequence public.statements;
        create function public.be_slow_once() returns trigger language plpgsql as $$
        begin
            perform pg_sleep(0.5) where nextval('public.statements') = 1;
            return null;
        end $$;
        create trigger slow before insert on jobdock.{table} execute function public.be_slow_once()"
    );
    world.execute(&slow_once).await;
    calls.await
}

async fn submit_together(world: &World, requests: &[(&Api, Value)]) -> Vec<Reply> {
    let submits = join_all(requests.iter().map(|(api, request)| api.post("/v1/jobs", request.clone())));
    behind_a_slow_statement(world, "jobs", submits).await
}

#[tokio::test]
async fn submits_that_share_a_statement_each_get_their_own_answer() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    world.define("approval", json!({"manual": true})).await;
    world.set_limits(json!({"maxPendingJobs": 5})).await;
    let requests: Vec<_> = (0..24)
        .map(|n| match n % 3 {
            0 => (&world.api, json!({"type": "echo", "input": n})),
            1 => (&other, json!({"type": "echo", "input": n, "requiresRelease": true})),
            _ => (&other, json!({"type": "approval", "input": n})),
        })
        .collect();
    let replies = submit_together(&world, &requests).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 429).count(), 3);
    for (reply, (api, request)) in replies.into_iter().zip(&requests).filter(|(reply, _)| reply.status != 429)
    {
        let job = reply.ok();
        assert_has(&job, json!({"type": request["type"], "input": request["input"]}));
        assert_eq!(job["terminal"], request["type"] == "approval");
        assert_eq!(api.job(&job).await["input"], request["input"]);
        if job["releaseJobId"].is_string() {
            assert_eq!(api.related(&job, "releaseJobId").await["sourceJobId"], job["jobId"]);
        }
    }
}

#[tokio::test]
async fn a_submit_outwaits_a_lock_on_a_table() {
    let world = World::new().await;
    let submit = async {
        let is_held = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
        eventually("the table is locked", async || world.count(is_held).await == 1).await;
        world.post("/v1/jobs", json!({"type": "echo"})).await
    };
    let hold = world.execute("begin; lock jobdock.open_counts; select pg_sleep(3.5); commit");
    assert_eq!(tokio::join!(hold, submit).1.status, 202);
}

#[tokio::test]
async fn jobs_that_were_submitted_together_expire_apart() {
    let world = World::new().await;
    let requests = vec![(&world.api, json!({"type": "echo", "requiresRelease": true})); 8];
    let jobs: Vec<_> = submit_together(&world, &requests).await.into_iter().map(Reply::ok).collect();
    for job in jobs.iter().step_by(2) {
        world.act(job, "cancel", json!({})).await.ok();
    }
    world.set_limits(json!({"retentionDays": 0.000_001})).await;
    eventually("the cancelled pairs have expired", async || {
        world.set_limits(json!({})).await;
        world.count("jobdock.jobs").await == 8
    })
    .await;
    for job in jobs.iter().skip(1).step_by(2) {
        assert_eq!(world.related(&world.job(job).await, "releaseJobId").await["status"], "pending");
    }
}

#[tokio::test]
async fn many_readers_of_one_job_all_get_it_and_no_other_workspace_does() {
    let world = World::new().await;
    let (other, job) = (world.workspace("other").await, world.submit(json!({})).await);
    let readers = [&world.api, &other].repeat(32);
    let replies = join_all(readers.iter().map(|api| api.under(&job, ""))).await;
    assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [200, 404].repeat(32));
}

#[tokio::test]
async fn submits_and_reads_go_on_after_their_connections_are_cut() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    world.job(&job).await;
    world.sql(&format!("select pg_terminate_backend(pid, 5000) from {BACKENDS}")).await;
    eventually("a read works", async || world.under(&job, "").await.status == 200).await;
    eventually("a submit works", async || {
        world.post("/v1/jobs", json!({"type": "echo"})).await.status == 202
    })
    .await;
    assert_eq!(world.count("jobdock.jobs").await, 2);
}

#[tokio::test]
async fn claims_that_share_a_statement_each_get_their_own_jobs_name_and_lease() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    for api in [&world.api, &other] {
        api.submit_batch(40, json!({})).await;
    }
    let request =
        |n: usize| json!({"max": 1 + n % 3, "worker": format!("w{n}"), "leaseSeconds": 100 + n % 5 / 4});
    let claims = join_all((0..24).map(|n| [&world.api, &other][n % 2].claim_with(request(n))));
    let answers = behind_a_slow_statement(&world, "running_jobs", claims).await;
    for (n, claimed) in answers.iter().enumerate() {
        assert_eq!(claimed.len(), 1 + n % 3);
        for job in claimed {
            assert_eq!([&world.api, &other][n % 2].job(job).await["worker"], format!("w{n}"));
            let lease = format!(
                "select lease_seconds from jobdock.running_jobs where job_id = '{}'",
                text(&job["jobId"])
            );
            assert_eq!(world.sql(&lease).await, [request(n)["leaseSeconds"].take()]);
        }
    }
    assert_eq!(world.count("jobdock.running_jobs where type = 'echo'").await, 48);
    let transactions = world.count("(select distinct xmin::text from jobdock.running_jobs) commits").await;
    assert!(transactions < 12, "{transactions} commits");
}

#[tokio::test]
async fn concurrent_reports_each_get_their_own_verdict_and_a_locked_job_holds_up_no_other() {
    let world = World::new().await;
    let stranger = world.workspace("other").await;
    join_all((0..13).map(|_| world.submit(json!({})))).await;
    let mut claimed = world.claim_with(json!({"max": 13})).await;
    let locked = claimed.pop().unwrap();
    let mut holder = world.pool.begin().await.unwrap();
    let lock = sqlx::query("select from jobdock.jobs where id = $1::uuid for no key update");
    lock.bind(text(&locked["jobId"])).execute(&mut *holder).await.unwrap();

    let others = async {
        // Each job is reported twice by its worker, and once by a stranger who has its lease.
        let reports = claimed.iter().flat_map(|job| {
            [&stranger, &world.api, &world.api]
                .map(|api| api.report(job, "complete", json!({"result": job["jobId"]})))
        });
        assert_eq!(join_all(reports).await, ["lease_lost", "ok", "ok"].repeat(12));
        holder.commit().await.unwrap();
    };
    assert_eq!(tokio::join!(world.report(&locked, "complete", json!({})), others).0, "ok");
    assert_eq!(world.count("jobdock.jobs where result #>> '{}' = id::text").await, 12);
}
