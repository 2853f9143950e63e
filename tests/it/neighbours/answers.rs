//! Every answer is bounded in bytes and counted, and its memory goes back to the system.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::{SMALL_BUDGET, names_the_budget};
use crate::support::*;

/// Leaves a job with 8 MB of steps in the queue.
async fn queue_large_job(api: &Api) {
    api.submit(json!({})).await;
    let claimed = api.claim_with(json!({"leaseSeconds": 600})).await.remove(0);
    for step in 0..8 {
        let steps = json!({"steps": {step.to_string(): "x".repeat(1_000_000)}});
        assert_eq!(api.report(&claimed, "heartbeat", steps).await, "ok");
    }
    assert_eq!(api.report(&claimed, "requeue", json!({})).await, "ok");
}

#[tokio::test]
async fn claimed_jobs_that_do_not_fit_in_memory_wait_until_earlier_answers_are_read() {
    let world = World::with(&SMALL_BUDGET).await;
    let mut workers = Vec::new();
    for number in 0..8 {
        let worker = world.workspace(&format!("w{number}")).await;
        queue_large_job(&worker).await;
        workers.push(worker);
    }
    let mut claims = Vec::new();
    for (worker, running) in workers.iter().zip(1..) {
        let claim = json!({"types": ["echo"], "leaseSeconds": 600});
        claims.push(tokio::spawn(worker.request("POST", "/v1/workers/claim").json(&claim).send()));
        eventually("it is claimed", async || world.count("jobdock.running_jobs").await == running).await;
    }
    let answered = || claims.iter().filter(|claim| claim.is_finished()).count();
    eventually("one that fits and three more are answered", async || answered() >= 4).await;
    world.get("/v1/jobs").await.ok();
    assert_eq!(answered(), 4);

    let sizes =
        claims.into_iter().map(async |claim| claim.await.unwrap().unwrap().bytes().await.unwrap().len());
    assert!(join_all(sizes).await.into_iter().all(|bytes| bytes > 8_000_000));
}

#[tokio::test]
async fn the_memory_of_large_answers_goes_back_to_the_system() {
    let world = World::new().await;
    let before = world.server.heap_megabytes();
    world.submit_batch(1_000, json!({"metadata": {"note": "x".repeat(8_000)}})).await;
    for list in join_all((0..4).map(|_| world.get("/v1/jobs?limit=1000"))).await {
        assert!(list.text.len() > 8_000_000);
    }
    eventually("it is given back", async || world.server.heap_megabytes() < before + 15).await;
}

#[tokio::test]
async fn an_answer_that_comes_from_no_query_is_bounded_by_the_budget_too() {
    let world = World::with(&SMALL_BUDGET).await;
    for number in 0..20 {
        world
            .define(&format!("t{number}"), json!({"inputSchema": {"description": "x".repeat(900_000)}}))
            .await;
    }
    names_the_budget(world.get("/v1/job-types").await.refused(413, "too_large"));
    world.get("/v1/job-types?limit=10").await.ok();
}

#[tokio::test]
async fn a_tools_answer_is_counted_as_the_tree_that_it_becomes() {
    let world = World::with(&SMALL_BUDGET).await;
    let dense = world.submit(json!({"input": vec![json!({"a": 0}); 120_000]})).await;
    names_the_budget(world.tool("get_job", json!({"jobId": dense["jobId"]})).await.unwrap_err());
}

#[tokio::test]
async fn many_tools_are_listed_in_pages_and_each_once() {
    let world = World::new().await;
    let own_tools = world.tool_names("").await.len();
    let types =
        "insert into jobdock.job_types (name, tool) select 't' || n, true from generate_series(1, 799) n";
    world.execute(types).await;
    world.define("last", json!({"tool": true})).await;

    let (mut names, mut request) = (BTreeSet::new(), json!({}));
    loop {
        let reply = world.mcp("tools/list", request).await;
        assert!(reply.text.len() < 2_200_000, "{} bytes", reply.text.len());
        let page = reply.ok()["result"].take();
        assert!(list(&page["tools"]).iter().all(|tool| names.insert(tool["name"].to_string())));
        let Some(cursor) = page.get("nextCursor") else { break };
        request = json!({"cursor": cursor});
    }
    assert_eq!(names.len(), own_tools + 800);
}

#[tokio::test]
async fn a_list_of_tools_is_refused_while_its_workspace_has_no_memory_left() {
    let world = World::with(&SMALL_BUDGET).await;
    let never_ends = futures_util::stream::pending::<std::io::Result<Vec<u8>>>();
    let nearly_all = world.request("POST", "/v1/batches").header("content-length", (4 << 20) - 10_000);
    let _hog = tokio::spawn(nearly_all.body(reqwest::Body::wrap_stream(never_ends)).send());
    eventually("it is refused", async || {
        world.mcp("tools/list", json!({})).await.json()["error"]["data"]["code"] == "workspace_busy"
    })
    .await;
}
