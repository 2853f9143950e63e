//! Dependencies, steps, children, callbacks, and the people who approve and edit.

mod approvals;
mod callbacks;
mod children;
mod command_line;
mod dependencies;
mod holds;
mod links;
mod random;
mod retries;
mod reviews;
mod standing;
mod steps;
mod timeline;
mod timeouts;
mod waiting;

use crate::support::*;

/// A world with the type `flow`, whose jobs may start `echo` and `flow` jobs.
async fn world_with(settings: &[(&'static str, &'static str)]) -> World {
    let world = World::with(settings).await;
    world.define("flow", json!({"childTypes": ["echo", "flow"], "backoffSeconds": 0})).await;
    world
}

async fn world() -> World {
    world_with(&[]).await
}

async fn claim_flow(api: &Api) -> Value {
    api.claim_with(json!({"types": ["flow"], "wait": 30})).await.pop().expect("a flow to claim")
}

/// Submits a `flow` job and claims it.
async fn start_flow(api: &Api, mut options: Value) -> Value {
    options["type"] = "flow".into();
    api.submit(options).await;
    claim_flow(api).await
}

fn child(step: &str) -> Value {
    json!({"step": step, "type": "echo", "ref": step})
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// Stands for a job where only its id is known.
fn job_of(id: &Value) -> Value {
    json!({"jobId": id})
}

/// Gives the result of a report that must be taken.
async fn send(api: &Api, claimed: &Value, action: &str, fields: Value) -> Value {
    let result = api.report_result(claimed, action, fields).await;
    assert_eq!(result["outcome"], "ok", "{result}");
    result
}

async fn assert_invalid(api: &Api, claimed: &Value, action: &str, fields: Value, code: &str, cause: &str) {
    let result = api.report_result(claimed, action, fields).await;
    assert_has(&result, json!({"outcome": "invalid", "code": code}));
    assert!(text(&result["error"]).contains(cause), "{result}");
}

/// Once this returns, every job that was to be woken or cancelled has been.
async fn followed_up(world: &World) {
    eventually("the related jobs are told", async || {
        world.count("jobdock.deferred_work where job_id is not null").await == 0
    })
    .await;
}

async fn waiting_for(world: &World, job: &Value) -> Value {
    followed_up(world).await;
    world.job(job).await["waitingFor"].take()
}

async fn upload_output(api: &Api, claimed: &Value, name: &str) -> Value {
    let path =
        format!("/v1/files?name={name}&jobId={}&lease={}", text(&claimed["jobId"]), text(&claimed["lease"]));
    api.send("POST", &path, name.to_owned()).await.ok()["fileId"].take()
}

async fn read_with_lease(api: &Api, claimed: &Value, file: &Value) -> Reply {
    api.get(&format!(
        "/v1/files/{}?jobId={}&lease={}",
        text(file),
        text(&claimed["jobId"]),
        text(&claimed["lease"])
    ))
    .await
}

async fn read_outcome(api: &Api, claimed: &Value, other: &Value, rest: &str) -> Reply {
    let (id, running, lease) = (text(&other["jobId"]), text(&claimed["jobId"]), text(&claimed["lease"]));
    api.get(&format!("/v1/workers/jobs/{id}{rest}?forJobId={running}&lease={lease}")).await
}

/// Makes these jobs look as if they had ended long ago, and runs retention.
async fn age(world: &World, jobs: &[&Value]) {
    for job in jobs {
        let id = text(&job["jobId"]);
        world
            .execute(&format!(
                "update jobdock.jobs set ended_at = '2000-01-01' where jobdock.is_in_family(id, '{id}');
                update jobdock.ended_jobs set retain_from = '2000-01-01' where job_id = '{id}'"
            ))
            .await;
    }
    eventually("retention has looked at them", async || {
        world.clean_up(1000).await;
        world.count("jobdock.ended_jobs where retain_from < '2001-01-01'").await == 0
    })
    .await;
}
