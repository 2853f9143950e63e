//! Concurrent submits and reads share statements, which no caller may notice.

use futures_util::future::join_all;

use crate::support::*;

const BACKENDS: &str = "pg_stat_activity where datname = current_database() and application_name = 'jobdock'";

/// Keeps submits from the table until all have arrived, so that they go together.
async fn submit_together(world: &World, requests: &[(&Api, Value)]) -> Vec<Reply> {
    let hold = world.execute("begin; lock jobdock.open_counts; select pg_sleep(0.5); commit");
    let submit = async {
        let is_held = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
        eventually("the table is locked", async || world.count(is_held).await == 1).await;
        join_all(requests.iter().map(|(api, request)| api.post("/v1/jobs", request.clone()))).await
    };
    tokio::join!(hold, submit).1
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
