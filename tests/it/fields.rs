//! Asking for only some keys of a job.

use futures_util::future::join_all;

use crate::support::*;

async fn with_fields(api: &Api, job: &Value, fields: &str) -> Reply {
    api.under(job, &format!("?fields={fields}")).await
}

#[tokio::test]
async fn every_read_of_jobs_answers_only_the_fields_that_it_names() {
    let world = World::new().await;
    let job = world.submit(json!({"requiresRelease": true})).await;
    let id = text(&job["jobId"]);
    let expected = json!({"jobId": id, "status": "pending", "progress": 0});
    let fields = "status,progress,status";

    assert_eq!(with_fields(&world, &job, fields).await.ok(), expected);
    assert_eq!(world.get(&format!("/v1/status?jobId={id}&fields={fields}")).await.ok(), expected);
    let page = world.get(&format!("/v1/jobs?type=echo&fields={fields}")).await.ok();
    assert_eq!(page, json!({"items": [expected], "nextCursor": null}));
    let waited =
        world.post("/v1/jobs/wait", json!({"jobIds": [id, id], "fields": ["status", "progress"]})).await;
    assert_eq!(waited.ok(), json!({"done": false, "openJobIds": [id, id], "items": [expected, expected]}));

    world.complete_next(json!(1)).await;
    let inbox = world.get("/v1/releases?fields=sourceJobId").await.ok();
    assert_eq!(inbox["items"], json!([{"jobId": job["releaseJobId"], "sourceJobId": id}]));
}

#[tokio::test]
async fn each_key_has_its_value_of_the_whole_document_so_holds_apply() {
    let world = World::new().await;
    let held = world.submit(json!({"requiresRelease": true, "input": {"n": 1}, "ref": "held"})).await;
    let output = json!({"result": "secret", "statusMessage": "secret", "metrics": {"secret": 1}});
    world.report(&world.claim().await, "complete", output).await;
    let running = world.submit(json!({})).await;
    world.report(&world.claim().await, "heartbeat", json!({"stage": "half", "progress": 50})).await;
    let done = world.submit(json!({})).await;
    world.complete_next(json!("open")).await;
    let jobs = [held.clone(), running, done, world.submit_batch(2, json!({})).await];

    let reader = world.token(&["read"]).await;
    // These follow the clock, or when a worker was last seen.
    let is_steady = |key: &&String| !matches!(key.as_str(), "pollAfterMs" | "pollHint" | "nextSteps");
    for api in [&world.api, &reader] {
        for job in &jobs {
            let whole = api.job(job).await;
            for key in whole.as_object().unwrap().keys().filter(is_steady) {
                let expected = json!({"jobId": job["jobId"], key: whole[key]});
                assert_eq!(with_fields(api, job, key).await.ok(), expected);
            }
        }
        let whole = api.get("/v1/jobs").await.ok()["items"].take();
        for key in whole[0].as_object().unwrap().keys().filter(is_steady) {
            let picked = api.get(&format!("/v1/jobs?fields={key}")).await.ok();
            assert_eq!(pluck(&picked["items"], key), pluck(&whole, key), "{key}");
        }
    }
    let guided = with_fields(&reader, &held, "result,statusMessage,metrics,pollHint").await;
    assert!(guided.text.contains("is held") && !guided.text.contains("secret"), "{}", guided.text);
    assert_eq!(with_fields(&world, &held, "result").await.ok()["result"], "secret");
}

#[tokio::test]
async fn reads_of_different_fields_at_one_time_each_get_their_own() {
    let world = World::new().await;
    let small = world.submit(json!({"input": "small", "ref": "r"})).await;
    let large = world.submit(json!({"input": "x".repeat(100_000), "ref": "r"})).await;
    let reads =
        [(&small, "status"), (&large, "status"), (&small, "input"), (&large, "ref"), (&large, "input")];
    let check = async |(job, key): (&Value, &str)| {
        assert_eq!(with_fields(&world, job, key).await.ok(), json!({"jobId": job["jobId"], key: job[key]}));
    };
    join_all(reads.repeat(20).into_iter().map(check)).await;
}

#[tokio::test]
async fn a_key_that_the_answer_cannot_have_is_refused_by_name() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let id = text(&job["jobId"]);
    for (path, named) in [
        (format!("/v1/jobs/{id}?fields=status,colour"), r#""colour""#),
        (format!("/v1/status?jobId={id}&fields=Status"), r#""Status""#),
        (format!("/v1/status?specId={id}&fields=status"), "jobId"),
        ("/v1/jobs?fields=status,result".into(), "result"),
        ("/v1/releases?fields=input".into(), "input"),
    ] {
        let problem = world.get(&path).await.refused(400, "invalid_request");
        assert_eq!(problem["field"], "fields");
        assert!(text(&problem["detail"]).contains(named), "{problem}");
    }
}

#[tokio::test]
async fn fields_show_no_job_of_another_workspace_or_type() {
    let world = World::new().await;
    world.define("other", json!({})).await;
    let job = world.submit(json!({})).await;
    let batch = world.submit_batch(1, json!({})).await;
    let limited_to = async |job_type: &str| {
        let grant = json!({"subject": "agent", "scopes": ["read"], "types": [job_type], "workspaceIds": [job["workspaceId"]]});
        Api::new(&world.server.url, text(&world.root.post("/v1/tokens", grant).await.ok()["token"]))
    };
    for outsider in [world.workspace("elsewhere").await, limited_to("other").await] {
        for job in [&job, &batch] {
            with_fields(&outsider, job, "status").await.refused(404, "not_found");
            let request = json!({"jobIds": [job["jobId"]], "fields": "status"});
            outsider.post("/v1/jobs/wait", request).await.refused(404, "not_found");
        }
        assert_eq!(outsider.get("/v1/jobs?fields=status").await.ok()["items"], json!([]));
    }
    with_fields(&limited_to("echo").await, &batch, "status").await.ok();
}

#[tokio::test]
async fn a_wait_with_fields_ends_at_a_change_or_at_the_end() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let claimed = world.claim().await;
    let report_to_a_waiter = async |action: &str| {
        eventually("it waits", async || world.get("/metrics").await.text.contains("jobdock_waiters 1\n"))
            .await;
        world.report(&claimed, action, json!({"progress": 40})).await
    };

    let until_a_change = format!("progress&wait=45&afterVersion={}", world.job(&job).await["version"]);
    let (changed, _) =
        tokio::join!(with_fields(&world, &job, &until_a_change), report_to_a_waiter("heartbeat"));
    assert_eq!(changed.ok()["progress"], 40);
    let (ended, _) =
        tokio::join!(with_fields(&world, &job, "succeeded&wait=45"), report_to_a_waiter("complete"));
    assert_eq!(ended.ok(), json!({"jobId": job["jobId"], "succeeded": true}));
}

#[tokio::test]
async fn a_brief_agent_gets_every_field_that_it_names() {
    let world = World::new().await;
    let id = world.submit(json!({})).await["jobId"].take();
    let expected = json!({"jobId": id, "progress": 0, "stage": null, "version": 1});
    let call = async |tool: &str, mut arguments: Value| {
        arguments["fields"] = "progress,stage,version".into();
        world.tool_at("/mcp?brief=true", tool, arguments).await.unwrap()
    };
    assert_eq!(call("get_job", json!({"jobId": id})).await, expected);
    assert_eq!(call("get_status", json!({"jobId": id})).await, expected);
    assert_eq!(call("list_jobs", json!({})).await["items"], json!([expected]));
    assert_eq!(call("wait_for_jobs", json!({"jobIds": [id]})).await["items"], json!([expected]));

    // The other list has output schemas, which such answers would not fit.
    assert!(world.tools("?brief=true").await.to_string().contains(r#""fields":"#));
    assert!(!world.tools("").await.to_string().contains(r#""fields":"#));
    let refusal =
        world.tool_at("/mcp", "get_job", json!({"jobId": id, "fields": "status"})).await.unwrap_err();
    assert!(refusal.to_string().contains("fields needs brief=true"), "{refusal}");
}

#[tokio::test]
async fn an_empty_list_of_fields_gives_only_the_id() {
    let world = World::new().await;
    let id = world.submit(json!({})).await["jobId"].take();
    let answer = world.post("/v1/jobs/wait", json!({"jobIds": [id], "fields": [], "wait": 0})).await.ok();
    assert_eq!(answer["items"], json!([{"jobId": id}]));
}

#[tokio::test]
async fn the_command_line_shows_the_fields_as_a_table_or_as_json() {
    let world = World::new().await;
    let job = world.submit(json!({"ref": "mine"})).await;
    let id = text(&job["jobId"]);
    let run = |arguments: &[&str]| stdout(world.command(arguments).output().unwrap());

    let json: Value = serde_json::from_str(&run(&["status", id, "--fields", "status", "--json"])).unwrap();
    assert_eq!(json, json!({"jobId": id, "status": "pending"}));
    let table = run(&["list", "--fields", "ref,progress,stage"]);
    assert_eq!(
        Vec::from_iter(table.split_whitespace()),
        ["jobId", "ref", "progress", "stage", id, "mine", "0"]
    );
}
