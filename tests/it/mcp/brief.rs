//! `/mcp?brief=true` and `/mcp?tools=`.

use crate::support::*;

async fn brief(api: &Api, name: &str, arguments: Value) -> Value {
    api.tool_at("/mcp?brief=true", name, arguments).await.unwrap()
}

fn characters(value: &Value) -> usize {
    value.to_string().chars().count()
}

#[tokio::test]
async fn the_brief_list_has_every_tool_and_argument_in_24_000_characters() {
    let world = World::new().await;
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    world.define("echo", json!({"tool": true, "inputSchema": schema})).await;
    let (whole, tools) = (world.root.tools("").await, world.root.tools("?brief=true").await);
    assert!(characters(&tools) <= 24_000, "{}", characters(&tools));

    assert_eq!(pluck(&tools, "name"), pluck(&whole, "name"));
    // Only the brief list has `fields`.
    let arguments = |tool: &Value| {
        let names = tool["inputSchema"]["properties"].as_object().unwrap().keys().cloned();
        Vec::from_iter(names.filter(|name| name != "fields"))
    };
    for (tool, whole) in list(&tools).iter().zip(list(&whole)) {
        assert_eq!((tool.get("outputSchema"), arguments(tool)), (None, arguments(whole)));
        assert_eq!(tool["annotations"]["readOnlyHint"] == true, whole["annotations"]["readOnlyHint"]);
    }
    assert!(!world.tools("?brief=true").await.to_string().contains(r#""workspaceId":"#), "it has only one");
}

#[tokio::test]
async fn a_brief_job_with_a_small_result_has_at_most_400_characters_and_keeps_what_programs_read() {
    let world = World::new().await;
    let job = world.submit(json!({"ref": "invoice-2030-01", "input": {"text": "long ".repeat(500)}})).await;
    world.complete_next(json!({"ok": false, "rest": [], "none": null})).await;
    let answer = brief(&world, "get_job", json!({"jobId": job["jobId"]})).await;
    assert!(characters(&answer) <= 400, "{answer}");
    let expected = json!({
        "jobId": job["jobId"], "type": "echo", "status": "completed", "terminal": true, "ref": "invoice-2030-01",
        "result": {"ok": false, "rest": [], "none": null}, "error": null, "failedIds": [], "webhookStatus": "none",
    });
    assert_eq!(answer, expected);
}

#[tokio::test]
async fn a_brief_answer_keeps_what_an_agent_must_act_on() {
    let world = World::new().await;
    let agent = world.token(&["write"]).await;
    let failing = brief(&agent, "submit_job", json!({"type": "echo", "input": {"n": 1}})).await;
    assert_has(&failing, json!({"terminal": false, "waitingFor": "no_worker"}));
    assert!(text(&failing["pollHint"]).contains("tell the user") && failing.get("nextSteps").is_none());
    world.report(&world.claim().await, "fail", json!({"retry": false, "error": "No ink."})).await;
    let failed = brief(&agent, "get_job", json!({"jobId": failing["jobId"]})).await;
    assert_has(&failed, json!({"error": "No ink.", "input": {"n": 1}}));
    assert_eq!(pluck(&failed["nextSteps"], "tool"), json!(["get_job_logs", "retry_job"]));

    let held = world.submit(json!({"requiresRelease": true})).await;
    world.complete_next(json!("secret")).await;
    let answer = brief(&agent, "get_status", json!({"jobId": held["jobId"]})).await;
    assert_has(&answer, json!({"held": true, "result": null, "releaseJobId": held["releaseJobId"]}));
    assert!(text(&answer["pollHint"]).contains("held until a person releases it"));

    let gated = world.submit(json!({"requiresApproval": true})).await;
    let waited = brief(&agent, "wait_for_jobs", json!({"jobIds": [gated["jobId"], failing["jobId"]]})).await;
    assert_has(&waited, json!({"done": false, "openJobIds": [gated["jobId"]]}));
    assert_eq!(pluck(&waited["items"], "pollHint"), json!([gated["pollHint"], null]));

    let batch = world.submit_batch(1, json!({})).await;
    let item = world.complete_next(json!("")).await;
    let items =
        json!([{"index": 0, "ref": "0", "jobId": item["jobId"], "status": "completed", "result": ""}]);
    assert_eq!(
        brief(&agent, "get_job", json!({"jobId": batch["jobId"]})).await["result"],
        json!({"items": items})
    );
    assert_eq!(brief(&agent, "list_specs", json!({})).await, json!({"items": []}));
}

#[tokio::test]
async fn two_brief_calls_lead_from_a_file_of_5_000_rows_to_a_sum_by_group() {
    let world = World::new().await;
    let rows: String = (0..5_000).map(|row| format!("{},{row}\n", ["nut", "bolt", ""][row % 3])).collect();
    let table =
        brief(&world, "load_table", json!({"name": "parts", "content": format!("Kind,n\n{rows}")})).await;
    let columns =
        json!([{"name": "kind", "source": "Kind", "type": "text"}, {"name": "n", "type": "bigint"}]);
    assert_has(&table, json!({"rowCount": 5_000, "status": "ready", "columns": columns}));

    let query =
        json!({"specId": table["specId"], "groupBy": ["kind"], "aggregates": [{"fn": "sum", "column": "n"}]});
    let sum = |first: usize| (first..5_000).step_by(3).sum::<usize>();
    let items = json!([{"kind": "bolt", "sum_n": sum(1)}, {"kind": "nut", "sum_n": sum(0)}, {"kind": null, "sum_n": sum(2)}]);
    assert_eq!(brief(&world, "query_rows", query).await, json!({"items": items}));
}

#[tokio::test]
async fn groups_pick_the_tools_that_are_listed_called_and_suggested() {
    let world = World::new().await;
    world.define("echo", json!({"tool": true})).await;
    let samples =
        [("jobs", "submit_job"), ("run", "run_echo"), ("data", "query_rows"), ("schedules", "put_schedule")];
    for (group, _) in samples {
        let names = world.tool_names(&format!("?tools={group}")).await;
        assert!(samples.iter().all(|(other, tool)| names.contains(*tool) == (*other == group)), "{names:?}");
        assert!(names.contains("get_job"), "each group starts jobs, so it can wait for them");
    }
    assert_eq!(world.tool_names("?tools=jobs,run&tools=Data,%20schedules").await, world.tool_names("").await);

    let call = json!({"name": "submit_job", "arguments": {"type": "echo"}});
    assert_eq!(world.mcp_at("/mcp?tools=run", "tools/call", call).await.json()["error"]["code"], -32602);
    let job = world.submit(json!({})).await;
    world.report(&world.claim().await, "fail", json!({"retry": false})).await;
    let failed = world.tool_at("/mcp?tools=run", "get_job", json!({"jobId": job["jobId"]})).await.unwrap();
    assert_eq!(failed["nextSteps"], json!([]));

    let refusal =
        world.mcp_at("/mcp?tools=job", "tools/list", json!({})).await.refused(400, "invalid_request");
    assert_eq!(refusal["choices"], json!(["jobs", "run", "data", "schedules"]));
    world.mcp_at("/mcp?brief=maybe", "tools/list", json!({})).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn a_brief_wait_gives_up_early_only_on_a_job_that_has_no_worker() {
    let world = World::new().await;
    world.define("orphan", json!({"tool": true})).await;
    let staffed = world.submit(json!({})).await;
    let claimed = world.claim().await;
    let give_up_then_complete = async {
        let (by_run, by_batch) = tokio::join!(
            brief(&world, "run_orphan", json!({"wait": 50})),
            brief(&world, "submit_batch", json!({"type": "orphan", "items": [{}], "wait": 50})),
        );
        assert!([by_run, by_batch].iter().all(|job| text(&job["pollHint"]).contains("Do not keep waiting")));
        // Had those waited to the end, the other wait would have run out before this.
        world.report(&claimed, "complete", json!({})).await
    };
    let (waited, _) = tokio::join!(
        brief(&world, "get_job", json!({"jobId": staffed["jobId"], "wait": 25})),
        give_up_then_complete
    );
    assert_eq!(waited["status"], "completed");
}
