//! Walks every REST operation and every MCP tool with no token, the wrong scope and another workspace's token.

use std::collections::BTreeSet;

use crate::support::*;

/// What another workspace's token gets.
#[derive(Clone, Copy, PartialEq)]
enum Stranger {
    /// The call names something of ours, and is answered as if that did not exist.
    NotFound,
    /// The call is about the caller's own workspace, and is not found when it names ours.
    KeepsToItsOwn,
    /// It needs admin over all workspaces.
    Forbidden,
    /// Our lease is of no use to it.
    LeaseLost,
}
use Stranger::*;

/// An operation, the least scope for it, what a stranger gets, and its arguments. `$name` is one of our ids.
const OPERATIONS: &[(&str, &str, Stranger, &str)] = &[
    ("get_status", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("get_status", "read", NotFound, r#"{"specId": "$specId"}"#),
    ("submit_job", "write", KeepsToItsOwn, r#"{"type": "echo"}"#),
    ("submit_job", "write", NotFound, r#"{"type": "echo", "inputFileIds": ["$fileId"]}"#),
    ("submit_job", "write", NotFound, r#"{"type": "data_export", "input": {"specId": "$specId"}}"#),
    ("submit_batch", "write", KeepsToItsOwn, r#"{"type": "echo", "items": [{}]}"#),
    ("list_jobs", "read", KeepsToItsOwn, r#"{"specId": "$specId"}"#),
    ("get_job", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("wait_for_jobs", "read", NotFound, r#"{"jobIds": ["$jobId"]}"#),
    ("get_job_items", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("get_job_logs", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("get_job_steps", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("get_job_dependencies", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("create_progress_link", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("create_review_link", "release", NotFound, r#"{"jobId": "$heldId", "subject": "a"}"#),
    ("request_changes", "release", NotFound, r#"{"jobId": "$otherHeldId", "note": "a"}"#),
    (
        "read_outcome",
        "work",
        LeaseLost,
        r#"{"jobId": "$jobId", "forJobId": "$runningId", "lease": "$lease"}"#,
    ),
    (
        "read_outcome_items",
        "work",
        LeaseLost,
        r#"{"jobId": "$jobId", "forJobId": "$runningId", "lease": "$lease"}"#,
    ),
    ("cancel_job", "write", NotFound, r#"{"jobId": "$jobId"}"#),
    ("retry_job", "write", NotFound, r#"{"jobId": "$jobId"}"#),
    ("list_releases", "release", KeepsToItsOwn, "{}"),
    ("release_job", "release", NotFound, r#"{"jobId": "$heldId"}"#),
    ("reject_job", "release", NotFound, r#"{"jobId": "$otherHeldId"}"#),
    ("decide_release", "release", NotFound, r#"{"jobId": "$heldId", "decision": "release"}"#),
    ("run_echo", "write", KeepsToItsOwn, r#"{"wait": 0}"#),
    ("stream_workspace", "read", KeepsToItsOwn, "{}"),
    ("stream_job", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("create_stream_link", "read", NotFound, r#"{"jobId": "$jobId"}"#),
    ("claim", "work", KeepsToItsOwn, r#"{"types": ["echo"], "max": 100}"#),
    ("report", "work", KeepsToItsOwn, r#"{"reports": []}"#),
    ("list_workers", "read", KeepsToItsOwn, "{}"),
    ("list_job_types", "read", KeepsToItsOwn, "{}"),
    ("get_job_type", "read", KeepsToItsOwn, r#"{"type": "echo"}"#),
    ("update_job_type", "admin", Forbidden, r#"{"type": "echo"}"#),
    ("put_job_type", "admin", Forbidden, r#"{"type": "other"}"#),
    ("get_schedule", "read", NotFound, r#"{"name": "$scheduleName"}"#),
    ("update_schedule", "write", NotFound, r#"{"name": "$scheduleName", "paused": true}"#),
    ("run_schedule", "write", NotFound, r#"{"name": "$scheduleName"}"#),
    ("trigger_schedule", "write", NotFound, r#"{"name": "$scheduleName"}"#),
    ("list_schedules", "read", KeepsToItsOwn, "{}"),
    ("delete_schedule", "write", NotFound, r#"{"name": "$scheduleName"}"#),
    (
        "put_schedule",
        "write",
        KeepsToItsOwn,
        r#"{"name": "new", "cron": "@yearly", "job": {"type": "echo"}}"#,
    ),
    (
        "put_schedule",
        "write",
        NotFound,
        r#"{"name": "new", "cron": "@yearly", "job": {"type": "echo", "inputFileIds": ["$fileId"]}}"#,
    ),
    ("list_schedule_times", "read", KeepsToItsOwn, r#"{"cron": "@daily"}"#),
    ("send_file", "write", KeepsToItsOwn, "{}"),
    ("read_file", "read", NotFound, r#"{"fileId": "$fileId"}"#),
    ("create_upload", "write", KeepsToItsOwn, "{}"),
    ("create_spec", "write", NotFound, r#"{"name": "a", "fileId": "$fileId"}"#),
    ("list_specs", "read", KeepsToItsOwn, "{}"),
    ("get_spec", "read", NotFound, r#"{"specId": "$specId"}"#),
    ("read_rows", "read", NotFound, r#"{"specId": "$specId"}"#),
    ("search_rows", "read", NotFound, r#"{"specId": "$specId", "q": "a"}"#),
    ("update_spec", "write", NotFound, r#"{"specId": "$specId"}"#),
    ("start_analysis", "write", NotFound, r#"{"specId": "$specId"}"#),
    ("delete_spec", "write", NotFound, r#"{"specId": "$specId"}"#),
    ("create_webhook", "admin", KeepsToItsOwn, r#"{"url": "$url"}"#),
    ("list_webhooks", "admin", KeepsToItsOwn, "{}"),
    ("get_webhook", "admin", NotFound, r#"{"webhookId": "$webhookId"}"#),
    ("update_webhook", "admin", NotFound, r#"{"webhookId": "$webhookId"}"#),
    ("rotate_secret", "admin", NotFound, r#"{"webhookId": "$webhookId"}"#),
    ("test_webhook", "admin", NotFound, r#"{"webhookId": "$webhookId"}"#),
    ("list_deliveries", "admin", KeepsToItsOwn, r#"{"webhookId": "$webhookId"}"#),
    ("replay_delivery", "admin", NotFound, r#"{"deliveryId": "$deliveryId"}"#),
    ("delete_webhook", "admin", NotFound, r#"{"webhookId": "$webhookId"}"#),
    (
        "create_token",
        "admin",
        NotFound,
        r#"{"subject": "a", "scopes": ["read"], "workspaceIds": ["$workspaceId"]}"#,
    ),
    ("list_tokens", "admin", KeepsToItsOwn, "{}"),
    ("revoke_token", "admin", NotFound, r#"{"tokenId": "$tokenId"}"#),
    ("add_member", "admin", KeepsToItsOwn, r#"{"subject": "a", "scopes": ["read"]}"#),
    ("put_member", "admin", KeepsToItsOwn, r#"{"subject": "a", "scopes": ["read"]}"#),
    ("list_members", "admin", KeepsToItsOwn, "{}"),
    ("remove_member", "admin", KeepsToItsOwn, r#"{"subject": "a"}"#),
    ("get_usage", "read", KeepsToItsOwn, "{}"),
    ("get_stats", "read", KeepsToItsOwn, "{}"),
    ("list_workspaces", "read", KeepsToItsOwn, "{}"),
    ("get_workspace", "read", NotFound, r#"{"workspaceId": "$workspaceId"}"#),
    ("create_workspace", "admin", Forbidden, r#"{"name": "new"}"#),
    ("update_workspace", "admin", Forbidden, r#"{"workspaceId": "$workspaceId"}"#),
    ("delete_workspace", "admin", Forbidden, r#"{"workspaceId": "new"}"#),
];

/// These take a signed link in place of a token, or any token at all.
const WITHOUT_SCOPE: [&str; 9] = [
    "answer_callback",
    "review_by_link",
    "decide_by_link",
    "progress_by_link",
    "stream_progress",
    "stream_by_link",
    "send_by_link",
    "read_by_link",
    "get_identity",
];

struct Fixture {
    world: World,
    stranger: Api,
    ids: Value,
    _receiver: Receiver,
}

impl Fixture {
    async fn new() -> Self {
        let world = World::new().await;
        world.define("echo", json!({"tool": true})).await;
        world.define("sign_off", json!({"manual": true})).await;
        let receiver = Receiver::subscribed(&world, json!(["spec.ready"]), []).await;
        let spec = world.loaded("word\na\n").await;
        let job = world.run("data_index", json!({"specId": spec["specId"]})).await;
        world.submit(json!({"after": [job["jobId"]]})).await;
        let running = world.claim_with(json!({"wait": 30, "leaseSeconds": 3600})).await.remove(0);
        let schedule = json!({"cron": "@yearly", "job": {"type": "echo"}});
        let ids = json!({
            "scheduleName": world.call("PUT", "/v1/schedules/yearly", Some(schedule)).await.ok()["name"],
            "runningId": running["jobId"], "lease": running["lease"],
            "jobId": job["jobId"], "specId": spec["specId"], "fileId": spec["fileId"], "workspaceId": spec["workspaceId"],
            "heldId": world.submit(json!({"type": "sign_off"})).await["jobId"],
            "otherHeldId": world.submit(json!({"type": "sign_off"})).await["jobId"],
            "webhookId": receiver.webhook["webhookId"], "url": receiver.url,
            "deliveryId": world.get("/v1/deliveries").await.ok()["items"][0]["deliveryId"],
            "tokenId": world.post("/v1/tokens", json!({"subject": "a", "scopes": ["read"]})).await.ok()["tokenId"],
        });
        Self { stranger: world.workspace("other").await, world, ids, _receiver: receiver }
    }

    /// `call` gives the code of a refusal, or "ok", and the answer less what differs between calls.
    async fn walk(
        &self,
        names: &BTreeSet<String>,
        call: impl AsyncFn(&Api, &str, Value) -> (String, String),
    ) {
        for &(name, scope, expected, template) in OPERATIONS.iter().filter(|(name, ..)| names.contains(*name))
        {
            let fill = |id: &dyn Fn(&Value) -> String| {
                let filled =
                    self.ids.as_object().unwrap().iter().fold(template.to_owned(), |text, (key, value)| {
                        text.replace(&format!("${key}"), &id(value))
                    });
                serde_json::from_str::<Value>(&filled).unwrap()
            };
            let arguments = fill(&|id| text(id).to_owned());
            assert_eq!(
                call(&self.world.anonymous(), name, arguments.clone()).await.0,
                "unauthorized",
                "{name}"
            );
            let others: Vec<_> = if scope == "read" {
                vec!["work"]
            } else {
                EVERY_SCOPE.into_iter().filter(|other| *other != scope).collect()
            };
            assert_eq!(
                call(&self.world.token(&others).await, name, arguments.clone()).await.0,
                "forbidden",
                "{name}"
            );

            let strangers = call(&self.stranger, name, arguments.clone()).await;
            match expected {
                Forbidden => assert_eq!(strangers.0, "forbidden", "{name}"),
                LeaseLost => assert_eq!(strangers.0, "lease_lost", "{name}"),
                NotFound => {
                    assert_eq!(strangers.0, "not_found", "{name}");
                    assert_eq!(
                        strangers,
                        call(&self.stranger, name, fill(&|_| uuid::Uuid::now_v7().to_string())).await,
                        "{name}"
                    );
                }
                KeepsToItsOwn => {
                    assert!(
                        strangers.0 == "ok" && !strangers.1.contains(text(&self.ids["workspaceId"])),
                        "{name}: {strangers:?}"
                    );
                    let mut in_ours = arguments.clone();
                    in_ours["workspaceId"] = "main".into();
                    assert_eq!(call(&self.stranger, name, in_ours).await.0, "not_found", "{name}");
                }
            }
            let entitled = if expected == Forbidden {
                self.world.root.clone()
            } else {
                self.world.token(&[scope]).await
            };
            let answered = call(&entitled, name, arguments).await;
            assert_eq!(answered.0, "ok", "{name}: {}", answered.1);
        }
        let covered: BTreeSet<_> = OPERATIONS.iter().map(|(name, ..)| *name).chain(WITHOUT_SCOPE).collect();
        assert_eq!(
            names.iter().filter(|name| !covered.contains(name.as_str())).collect::<Vec<_>>(),
            Vec::<&String>::new(),
            "these have no case"
        );
    }
}

#[tokio::test]
async fn every_rest_operation_checks_token_scope_and_workspace() {
    let fixture = Fixture::new().await;
    let openapi = fixture.world.anonymous().get("/openapi.json").await.ok();
    let routes = openapi["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(move |(method, operation)| {
            (text(&operation["operationId"]).to_owned(), (method.to_uppercase(), path, operation))
        })
    });
    let routes: std::collections::BTreeMap<_, _> = routes.collect();
    for (name, scope, ..) in OPERATIONS.iter().filter(|(name, ..)| routes.contains_key(*name)) {
        assert_eq!(routes[*name].2["security"][0]["token"], json!([scope]), "{name} documents its scope");
    }
    for (method, path, _) in WITHOUT_SCOPE.map(|name| &routes[name]) {
        fixture
            .world
            .anonymous()
            .call(method, &path.replace("{link}", &fixture.world.token), None)
            .await
            .refused(401, "unauthorized");
    }

    let call = async |api: &Api, name: &str, mut arguments: Value| {
        let (method, path, operation) = &routes[name];
        let in_path = path.split(['{', '}']).nth(1).unwrap_or_default();
        let id = arguments.as_object_mut().unwrap().remove(in_path).unwrap_or_default();
        let request =
            api.request(method, &path.replace(&format!("{{{in_path}}}"), id.as_str().unwrap_or_default()));
        let takes_json = operation["requestBody"]["content"].get("application/json").is_some();
        let response = if takes_json { request.json(&arguments) } else { request.query(&arguments) }
            .send()
            .await
            .unwrap();
        let is_stream =
            response.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream");
        let (succeeded, body) = (
            response.status().is_success(),
            if is_stream { String::new() } else { response.text().await.unwrap() },
        );
        let problem: Value = serde_json::from_str(&body).unwrap_or_default();
        if succeeded {
            ("ok".into(), body)
        } else {
            (text(&problem["code"]).into(), problem["detail"].to_string())
        }
    };
    fixture.walk(&routes.keys().cloned().collect(), call).await;
}

#[tokio::test]
async fn every_mcp_tool_checks_token_scope_and_workspace() {
    let fixture = Fixture::new().await;
    let listed = async |api: &Api| -> BTreeSet<String> {
        list(&api.mcp("tools/list", json!({})).await.ok()["result"]["tools"])
            .iter()
            .map(|tool| text(&tool["name"]).into())
            .collect()
    };
    let names = listed(&fixture.world).await;
    let reading: BTreeSet<_> = OPERATIONS
        .iter()
        .filter(|(name, scope, ..)| *scope == "read" && names.contains(*name))
        .map(|(name, ..)| name.to_string())
        .collect();
    assert_eq!(listed(&fixture.world.token(&["read"]).await).await, reading);
    assert_eq!(listed(&fixture.world.token(&["work"]).await).await, BTreeSet::new());

    let call = async |api: &Api, name: &str, arguments: Value| match api.token.is_empty() {
        true => (
            text(&api.mcp("tools/call", json!({"name": name, "arguments": arguments})).await.json()["code"])
                .into(),
            String::new(),
        ),
        false => api.tool(name, arguments).await.map_or_else(
            |error| (text(&error["code"]).into(), error.to_string()),
            |answer| ("ok".into(), answer.to_string()),
        ),
    };
    fixture.walk(&names, call).await;
}

#[tokio::test]
async fn a_worker_cannot_report_on_another_workspaces_job_even_with_its_lease() {
    let world = World::new().await;
    world.submit(json!({})).await;
    let claimed = world.claim().await;
    assert_eq!(world.workspace("other").await.report(&claimed, "complete", json!({})).await, "lease_lost");
}

#[tokio::test]
async fn an_admin_grants_nothing_beyond_its_own_rights() {
    let world = World::new().await;
    let admin = world.token(&["admin", "write"]).await;
    let beyond = [
        json!({"scopes": ["release"]}),
        json!({"scopes": ["read"], "allWorkspaces": true}),
        json!({"scopes": ["read"], "expiresAt": "2999-01-01T00:00:00Z"}),
    ];
    for mut request in beyond {
        request["subject"] = "a".into();
        admin.post("/v1/tokens", request).await.refused(403, "forbidden");
    }
    admin.post("/v1/members", json!({"subject": "a", "scopes": ["work"]})).await.refused(403, "forbidden");

    world.workspace("other").await;
    let wider = world
        .root
        .post("/v1/tokens", json!({"subject": "a", "scopes": ["read"], "workspaceIds": ["main", "other"]}))
        .await
        .ok();
    admin
        .call("DELETE", &format!("/v1/tokens/{}", text(&wider["tokenId"])), None)
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_token_stops_at_its_expiry_and_cannot_be_altered() {
    let world = World::new().await;
    let expires_at = chrono::Utc::now() + chrono::TimeDelta::seconds(2);
    let issued = world
        .post("/v1/tokens", json!({"subject": "a", "scopes": ["read"], "expiresAt": expires_at}))
        .await
        .ok();
    let brief = Api::new(&world.url, text(&issued["token"]));
    eventually("it expires", async || brief.get("/v1/jobs").await.status == 401).await;

    let ((claims, _), (_, signature)) =
        (world.root.token.rsplit_once('.').unwrap(), world.token.rsplit_once('.').unwrap());
    let forged = Api::new(&world.url, &format!("{claims}.{signature}")).get("/v1/jobs").await;
    assert!(forged.headers["www-authenticate"].to_str().unwrap().contains("invalid_token"));
    forged.refused(401, "unauthorized");
}
