use std::io::Write;

use futures_util::{StreamExt, future::join_all, stream};

use super::{SMALL_BUDGET, names_the_budget, works};
use crate::support::*;

async fn counted_bytes(world: &World) -> f64 {
    let metrics = world.get("/metrics").await.text;
    metrics
        .lines()
        .find_map(|line| line.strip_prefix("jobdock_memory_counted_bytes "))
        .unwrap()
        .parse()
        .unwrap()
}

#[tokio::test]
async fn a_request_is_authorized_and_weighed_before_it_is_parsed() {
    let world = World::new().await;
    let body = format!(r#"{{"type": "echo", "items": [{}{{}}]}}"#, "{},".repeat(1_000_000));
    world.token(&["read"]).await.send("POST", "/v1/batches", body.clone()).await.refused(403, "forbidden");
    names_the_budget(world.send("POST", "/v1/batches", body.clone()).await.refused(413, "too_large"));
    let call = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"arguments": {body}}}}}"#
    );
    names_the_budget(world.send("POST", "/mcp", call).await.refused(413, "too_large"));
    assert!(world.server.peak_megabytes() < 150);
}

#[tokio::test]
async fn a_batchs_metadata_and_a_dense_input_are_not_multiplied_in_memory() {
    let world = World::with(&SMALL_BUDGET).await;
    let metadata = json!({"note": "x".repeat(16_000)});
    let batch = world.submit_batch(5_000, json!({"metadata": metadata, "idempotencyKey": "k"})).await;
    assert_eq!(world.job(&batch["result"]["items"][7]).await["metadata"], metadata);
    let dense = json!({"type": "echo", "input": vec![json!({"a": 0}); 120_000]});
    world.post("/v1/jobs", dense.clone()).await.ok();
    assert!(world.server.peak_megabytes() < 130);

    // A schema needs the input as a tree, so then that is counted.
    world.define("echo", json!({"inputSchema": {"type": "array"}})).await;
    names_the_budget(world.post("/v1/jobs", dense).await.refused(413, "too_large"));
    names_the_budget(world.get("/v1/jobs?limit=1000").await.refused(413, "too_large"));
    world.get("/v1/jobs?limit=100").await.ok();
}

#[tokio::test]
async fn a_workspace_that_has_used_its_memory_is_refused_and_the_others_are_not() {
    let world = World::with(&SMALL_BUDGET).await;
    let other = world.workspace("other").await;
    let large = json!({"type": "echo", "input": "x".repeat(900_000)});
    let never_ends = stream::iter([Ok::<_, std::io::Error>(vec![b' '; 3_900_000])]).chain(stream::pending());
    let hog = tokio::spawn(
        world.request("POST", "/v1/batches").body(reqwest::Body::wrap_stream(never_ends)).send(),
    );
    eventually("its body is counted", async || counted_bytes(&world).await > 15e6).await;

    names_the_budget(world.post("/v1/jobs", large.clone()).await.refused(429, "workspace_busy"));
    works(&world).await;
    works(&other).await;
    other.post("/v1/jobs", large.clone()).await.ok();

    hog.abort();
    eventually("all is given back", async || counted_bytes(&world).await == 0.0).await;
    world.post("/v1/jobs", large).await.ok();
}

#[tokio::test]
async fn waiters_do_not_keep_the_large_job_that_they_wait_for() {
    let world = World::with(&SMALL_BUDGET).await;
    let job = world.submit(json!({"input": "x".repeat(1_000_000)})).await;
    let mut waits = Vec::new();
    for waiting in 1..=30 {
        let path = format!("/v1/jobs/{}?wait=50", text(&job["jobId"]));
        waits.push(tokio::spawn(world.request("GET", &path).send()));
        let gauge = format!("jobdock_waiters {waiting}\n");
        eventually("it waits", async || {
            world.get("/metrics").await.text.contains(&gauge) && counted_bytes(&world).await < 1e6
        })
        .await;
    }
    assert!(waits.iter().all(|wait| !wait.is_finished()));
}

/// Its input and result are small, and the rest of it has about 400 KB.
async fn job_with_a_long_failure(world: &World) -> Value {
    let job = world.submit(json!({})).await;
    let failure = json!({
        "retry": false, "error": "e".repeat(65_000), "statusMessage": "s".repeat(65_000),
        "failedIds": vec!["i".repeat(255); 1_000],
    });
    assert_eq!(world.report(&world.claim().await, "fail", failure).await, "ok");
    job
}

#[tokio::test]
async fn a_wait_that_names_one_large_job_many_times_is_charged_for_each_copy() {
    let world = World::with(&SMALL_BUDGET).await;
    let id = job_with_a_long_failure(&world).await["jobId"].take();
    let wait = async |request| world.post("/v1/jobs/wait", request).await;
    names_the_budget(wait(json!({"jobIds": vec![&id; 1_000]})).await.refused(413, "too_large"));
    assert!(world.server.peak_megabytes() < 130);

    let twice = wait(json!({"jobIds": [id, id]})).await.ok()["items"].take();
    assert_eq!((list(&twice[0]["failedIds"]).len(), &twice[0]), (1_000, &twice[1]));
    let statuses = wait(json!({"jobIds": vec![&id; 1_000], "fields": "status"})).await.ok();
    assert_eq!(list(&statuses["items"]).len(), 1_000);
}

#[tokio::test]
async fn a_read_is_charged_for_whichever_part_of_its_job_is_large_unless_its_fields_leave_that_out() {
    let world = World::with(&SMALL_BUDGET).await;
    let failed = job_with_a_long_failure(&world).await;
    let with_input = world.submit(json!({"input": "x".repeat(900_000)})).await;
    let never_ends = stream::iter([Ok::<_, std::io::Error>(vec![b' '; 4_100_000])]).chain(stream::pending());
    let hog = tokio::spawn(
        world.request("POST", "/v1/batches").body(reqwest::Body::wrap_stream(never_ends)).send(),
    );
    eventually("its body is counted", async || counted_bytes(&world).await > 16.3e6).await;

    for job in [&failed, &with_input] {
        names_the_budget(world.under(job, "").await.refused(429, "workspace_busy"));
        world.under(job, "?fields=status,progress").await.ok();
    }
    world.under(&with_input, "?fields=statusMessage,error").await.ok();
    world.get("/v1/jobs?fields=status").await.ok();
    hog.abort();
}

#[tokio::test]
async fn a_report_of_very_many_lines_fills_the_log_and_says_so() {
    let world = World::with(&[("JOBDOCK_MAX_LOG_BYTES", "48")]).await;
    let job = world.submit(json!({})).await;
    assert_eq!(
        world.report(&world.claim().await, "heartbeat", json!({"logs": vec![""; 200_000]})).await,
        "ok"
    );
    let log = world.under(&job, "/logs").await.ok()["items"].take();
    assert_eq!(pluck(&log, "kind"), json!(["submitted", "attempt", "log", "log", "log", "truncated"]));
}

#[tokio::test]
async fn streams_share_one_read_of_each_change_and_each_sees_what_its_scopes_allow() {
    let world = World::new().await;
    // Counts the calls, each of which reads jobs.
    world
        .execute(
            "create sequence public.reads;
            create or replace function jobdock.read_job_details(job_ids uuid[]) returns setof jobdock.job_details
            language sql as 'select nextval(''public.reads''); select * from jobdock.job_details where id = any (job_ids)'",
        )
        .await;
    let job = world.submit(json!({"requiresRelease": true, "input": "x".repeat(100_000)})).await;
    let claimed = world.claim().await;
    let reader = world.token(&["read"]).await;
    let mut streams =
        join_all([&world.api, &reader].repeat(40).into_iter().map(|api| api.events("/v1/events"))).await;
    let reads = async || world.sql("select last_value from public.reads").await[0].as_i64().unwrap();

    let before = reads().await;
    world.report(&claimed, "complete", json!({"result": "held"})).await;
    let is_the_end = |event: &Value| event["jobId"] == job["jobId"] && event["terminal"] == true;
    let seen = join_all(streams.iter_mut().map(|stream| stream.until("job", is_the_end))).await;
    assert_eq!(
        pluck(&seen.into(), "result"),
        json!([json!("held"), Value::Null].iter().cycle().take(80).collect::<Vec<_>>())
    );
    assert!(reads().await - before < 16, "{} reads", reads().await - before);
}

fn workbook(shared_strings: &str, rows: &str) -> Vec<u8> {
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{relations}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#.into(),
        ),
        ("xl/sharedStrings.xml", format!("<sst><si><t>word</t></si>{shared_strings}</sst>")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_small_workbook_that_would_take_much_memory_or_time_is_refused() {
    let world = World::with(&[SMALL_BUDGET[0], ("JOBDOCK_MAX_WORKBOOK_BYTES", "8000000")]).await;
    let row = |string: usize| format!(r#"<row><c t="s"><v>{string}</v></c></row>"#);
    let score = async |strings: String, rows: String| {
        let file = world.upload("book.xlsx", workbook(&strings, &rows)).await;
        world.run("data_quality", json!({"fileId": file})).await
    };
    assert_eq!(score("<si/>".repeat(1_000), row(0).repeat(3)).await["result"]["rowCount"], 2);

    let long = |bytes| "x".repeat(bytes);
    for (strings, rows, cause) in [
        ("<si/>".repeat(400_000), row(0), "JOBDOCK_MEMORY_BYTES"),
        ("<a>".repeat(1_000_000), row(0), "JOBDOCK_MEMORY_BYTES"),
        (format!("<si><xf/><t>{}</t></si>", long(4_500_000)), row(0), "JOBDOCK_MEMORY_BYTES"),
        (
            String::new(),
            format!(r#"<row><c t="str"><v>{}</v></c></row>"#, long(7_000_000)),
            "JOBDOCK_MEMORY_BYTES",
        ),
        (
            format!("<si><t>{}</t></si>", long(1_000_000)),
            row(0) + &row(1).repeat(10_000),
            "32000000 bytes of text",
        ),
    ] {
        let refused = score(strings, rows).await;
        assert_has(&refused, json!({"attempt": 1, "errorDetails": {"code": "workbook_too_large"}}));
        assert!(text(&refused["error"]).contains(cause), "{}", refused["error"]);
    }
}

#[tokio::test]
async fn streams_and_waits_stop_at_their_workspaces_share_of_the_memory() {
    let world = World::with(&SMALL_BUDGET).await;
    let other = world.workspace("other").await;
    let job = world.submit(json!({})).await;
    let never_ends = stream::pending::<std::io::Result<Vec<u8>>>();
    let nearly_all = world.request("POST", "/v1/batches").header("content-length", (4 << 20) - 20_000);
    let _hog = tokio::spawn(nearly_all.body(reqwest::Body::wrap_stream(never_ends)).send());
    eventually("its body is counted", async || counted_bytes(&world).await > 16e6).await;

    let _streams = join_all((0..3).map(|_| world.events("/v1/events"))).await;
    names_the_budget(world.get("/v1/events").await.refused(429, "workspace_busy"));
    let wait = tokio::time::timeout(std::time::Duration::from_secs(30), world.under(&job, "?wait=50"));
    assert_eq!(wait.await.expect("the wait is cut short").ok()["status"], "pending");
    assert_eq!(world.claim().await["jobId"], job["jobId"]);
    other.events("/v1/events").await;
    works(&other).await;
}
