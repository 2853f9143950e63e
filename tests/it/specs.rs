use crate::support::*;

async fn edit(world: &World, spec: &Value, change: Value) -> Reply {
    world.spec("PATCH", spec, "", Some(change)).await
}

#[tokio::test]
async fn analysis_makes_the_table_and_loads_the_file_once() {
    let world = World::new().await;
    let draft = world
        .post("/v1/specs", json!({"name": "Q3 \"parts\"; --", "content": "Part,Count\nbolt,12\nnut,40\n"}))
        .await
        .ok();
    assert_has(
        &draft,
        json!({"status": "draft", "terminal": false, "table": null, "lastJobId": null, "pollAfterMs": null}),
    );
    let load = json!({"type": "data_load", "input": {"specId": draft["specId"], "mode": "append"}});
    world.post("/v1/jobs", load).await.refused(409, "spec_not_ready");

    let spec = world.analyze(&draft).await;
    assert_has(
        &spec,
        json!({"status": "ready", "terminal": true, "progress": 100, "hasTransformationConfig": false, "warnings": []}),
    );
    assert!(text(&spec["sql"]).contains(text(&spec["table"])) && spec["analysisDurationMs"].is_u64());
    assert_eq!(world.analyze(&spec).await["lastJobId"], spec["lastJobId"]);
    let expected = json!({"status": "completed", "result": {"table": spec["table"], "rowCount": 2, "qualityScore": 100},
        "metrics": {"recordsRead": 2, "recordsWritten": 2, "recordsRejected": 0, "filesProcessed": 1}});
    assert_has(&world.ended(&json!({"jobId": spec["lastJobId"]})).await, expected);
    assert_eq!(
        world.sql(&format!("select count from {} order by _row", text(&spec["table"]))).await,
        [12, 40]
    );

    world.spec("DELETE", &spec, "", None).await.ok();
    assert_eq!(world.sql(&format!("select to_regclass('{}')", text(&spec["table"]))).await, [Value::Null]);
}

#[tokio::test]
async fn an_analysis_that_ends_unsuccessfully_fails_the_spec() {
    let world = World::with(&[("JOBDOCK_DATA_WORKERS", "0")]).await;
    let draft = world.post("/v1/specs", json!({"name": "a", "content": "a\n1\n"})).await.ok();
    let processing = world.spec("POST", &draft, "/analyze", None).await.ok();
    assert_eq!(
        world.spec("POST", &draft, "/analyze", None).await.ok()["analysisJobId"],
        processing["analysisJobId"]
    );
    let analysis = world.related(&processing, "analysisJobId").await;
    let (waited, _) =
        tokio::join!(world.spec("GET", &draft, "?wait=50", None), world.act(&analysis, "cancel", json!({})));
    assert_has(
        &waited.ok(),
        json!({"status": "failed", "terminal": true, "errorDetails": {"code": "cancelled"}}),
    );
}

#[tokio::test]
async fn a_job_begun_before_an_edit_fails_and_loaded_rows_stay() {
    let world = World::new().await;
    let spec = world.loaded("a\n1\n").await;
    world.execute("update jobdock.job_types set paused = true where name = 'data_load'").await;
    let load = world
        .submit(json!({"type": "data_load", "input": {"specId": spec["specId"], "mode": "replace"}}))
        .await;
    assert_eq!(edit(&world, &spec, json!({"name": "renamed"})).await.ok()["status"], "draft");
    world.execute("update jobdock.job_types set paused = false").await;
    assert_has(
        &world.ended(&load).await,
        json!({"status": "failed", "errorDetails": {"code": "spec_changed"}}),
    );
    assert_eq!(world.rows(&spec).await, json!([{"_row": 1, "a": 1}]));

    world.analyze(&spec).await;
    assert_eq!(world.ended(&world.act(&load, "retry", json!({})).await.ok()).await["status"], "completed");
}

#[tokio::test]
async fn loaded_rows_follow_a_rename_retype_drop_and_mask() {
    let world = World::new().await;
    let spec = world.loaded("a,b,n,email,note\nx,\"y\"\"\",7,ann@example.org,\\.\nz,,8,,\n").await;
    edit(&world, &spec, json!({"columns": [{"source": "A", "name": "b"}, {"source": "b", "name": "a"}]}))
        .await
        .ok();
    edit(
        &world,
        &spec,
        json!({"columns": [{"source": "n", "type": "text"}, {"source": "email", "mask": true}]}),
    )
    .await
    .ok();
    assert_has(
        &world.analyze(&spec).await,
        json!({"status": "ready", "hasTransformationConfig": true, "table": spec["table"]}),
    );
    let first = json!({"_row": 1, "b": "x", "a": "y\"", "n": "7", "email": "***@*******.***", "note": "\\."});
    assert_eq!(
        world.rows(&spec).await,
        json!([first, {"_row": 2, "b": "z", "a": null, "n": "8", "email": null, "note": null}])
    );

    edit(&world, &spec, json!({"columns": [{"source": "note", "drop": true}]})).await.ok();
    world.analyze(&spec).await;
    let later = world.upload("later.csv", "NOTE;Email;N;B;A\ngone;bo@example.org;9;q;p\n").await;
    world.run("data_load", json!({"specId": spec["specId"], "fileId": later, "mode": "append"})).await;
    assert_eq!(
        world.rows(&spec).await[2],
        json!({"_row": 3, "b": "p", "a": "q", "n": "9", "email": "**@*******.***"})
    );
    edit(&world, &spec, json!({"columns": [{"source": "email", "mask": false}]}))
        .await
        .refused(422, "incompatible_edit");
}

#[tokio::test]
async fn an_edit_that_the_loaded_rows_cannot_follow_is_refused_and_changes_nothing() {
    let world = World::new().await;
    let spec = world.loaded("price,word\n2.5,a\n").await;
    for (column, kind) in [("price", "bigint"), ("word", "date")] {
        let problem = edit(&world, &spec, json!({"columns": [{"source": column, "type": kind}]}))
            .await
            .refused(422, "incompatible_edit");
        assert!(text(&problem["detail"]).contains(column));
    }
    edit(&world, &spec, json!({"columns": [{"source": "missing", "drop": true}]}))
        .await
        .refused(400, "invalid_request");
    assert_has(
        &world.spec("GET", &spec, "", None).await.ok(),
        json!({"status": "ready", "version": spec["version"]}),
    );

    edit(&world, &spec, json!({"content": "price\n3\n"})).await.ok();
    assert!(text(&world.analyze(&spec).await["error"]).contains("word"));
    edit(&world, &spec, json!({"content": "price,word,extra\n3,b,c\n"})).await.ok();
    assert_eq!(pluck(&world.analyze(&spec).await["warnings"], "code"), json!(["type_kept", "column_added"]));
    assert_eq!(world.rows(&spec).await, json!([{"_row": 1, "price": "2.5", "word": "a", "extra": null}]));
}

#[tokio::test]
async fn setting_the_option_that_a_warning_names_converts_the_loaded_rows() {
    let world = World::new().await;
    let spec = world.loaded("due\n03/04/2025\n").await;
    assert_eq!(spec["warnings"][0]["option"], "options.dateOrder");
    edit(&world, &spec, json!({"options": {"dateOrder": "dmy"}})).await.ok();
    assert_eq!(
        edit(&world, &spec, json!({"options": {"nullWords": ["-"]}})).await.ok()["options"],
        json!({"dateOrder": "dmy", "nullWords": ["-"]})
    );
    assert_eq!(world.analyze(&spec).await["warnings"], json!([]));
    assert_eq!(world.rows(&spec).await, json!([{"_row": 1, "due": "2025-04-03"}]));
}

#[tokio::test]
async fn rows_page_in_order_and_keep_every_digit() {
    let world = World::new().await;
    let spec = world
        .loaded(
            "id,price,at,data\n9007199254740993,0.10,2025-01-02T03:04:05+01:00,\"{\"\"n\"\": 1}\"\n2,7,,\n",
        )
        .await;
    let first = world.spec("GET", &spec, "/rows?limit=1", None).await.ok();
    assert_eq!(
        first["items"],
        json!([{"_row": 1, "id": "9007199254740993", "price": "0.10", "at": "2025-01-02T02:04:05Z", "data": {"n": 1}}])
    );
    let second =
        world.spec("GET", &spec, &format!("/rows?cursor={}", text(&first["nextCursor"])), None).await.ok();
    assert_has(
        &second,
        json!({"items": [{"_row": 2, "id": 2, "price": "7", "at": null, "data": null}], "nextCursor": null}),
    );
}
