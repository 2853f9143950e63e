use std::path::Path;

use sqlx::{Executor, migrate::Migrator, postgres::PgListener};

use crate::support::*;

async fn submit_in_sql(world: &World, job_type: &str, input: Value) -> Value {
    json!({"jobId": world.sql(&format!("select jobdock.submit('main', '{job_type}', '{input}')")).await[0]})
}

#[tokio::test]
async fn a_job_submitted_in_sql_commits_or_rolls_back_with_its_transaction() {
    let world = World::new().await;
    world.execute("begin; select jobdock.submit('main', 'echo', '{}'); rollback").await;
    assert_eq!(world.count("jobdock.job_overview").await, 0);

    let mut transaction = world.pool.begin().await.unwrap();
    transaction.execute("select jobdock.submit('main', 'echo', '{\"n\": 1}')").await.unwrap();
    world.submit(json!({})).await;
    assert_eq!(world.claim_with(json!({"max": 9})).await.len(), 1, "an open transaction holds nobody up");
    let (claimed, _) = tokio::join!(world.claim(), transaction.commit());
    assert_has(&world.job(&claimed).await, json!({"input": {"n": 1}, "createdBy": "jobdock"}));
}

#[tokio::test]
async fn input_from_sql_is_checked_before_a_worker_gets_it() {
    let world = World::new().await;
    world.define("echo", json!({"inputSchema": {"required": ["n"]}})).await;
    let bad = submit_in_sql(&world, "echo", json!({})).await;
    let good = submit_in_sql(&world, "echo", json!({"n": 1})).await;
    assert_eq!(world.claim().await["jobId"], good["jobId"]);
    assert_has(
        &world.ended(&bad).await,
        json!({"status": "failed", "attempt": 0, "errorDetails": {"code": "invalid_input"}}),
    );

    let theirs = world.workspace("other").await.loaded("a\n1\n").await;
    assert_eq!(
        world.ended(&submit_in_sql(&world, "data_export", json!({"specId": theirs["specId"]})).await).await["status"],
        "failed"
    );
    let ours = world.loaded("a\n1\n").await;
    assert_eq!(
        world.ended(&submit_in_sql(&world, "data_export", json!({"specId": ours["specId"]})).await).await["result"]
            ["rowCount"],
        1
    );
    for call in ["'nowhere', 'echo'", "'main', 'nothing'"] {
        let error = sqlx::query(sqlx::AssertSqlSafe(format!("select jobdock.submit({call})")))
            .execute(&world.pool)
            .await
            .unwrap_err();
        assert!(error.to_string().contains("There is no"), "{error}");
    }
}

#[tokio::test]
async fn decisions_in_sql_wake_streams_and_send_webhooks() {
    let world = World::new().await;
    let mut receiver =
        Receiver::subscribed(&world, json!(["release.released", "release.rejected"]), []).await;
    for (function, event) in [("release", "release.released"), ("reject", "release.rejected")] {
        let job = world.submit(json!({"requiresRelease": true})).await;
        world.complete_next(json!(1)).await;
        assert_eq!(
            world.sql("select release_job_id from jobdock.pending_releases where ready").await,
            [job["releaseJobId"].clone()]
        );
        let mut stream = world.events("/v1/events").await;
        world.sql(&format!("select jobdock.{function}('{}', 'Because.')", text(&job["jobId"]))).await;
        stream.until("job", |event| event["jobId"] == job["releaseJobId"] && event["terminal"] == true).await;
        assert_has(
            &receiver.next().await.event,
            json!({"type": event, "data": {"decision": {"by": "jobdock", "note": "Because."}}}),
        );
    }
    let batch = world.submit_batch(500, json!({})).await;
    assert_eq!(world.sql(&format!("select jobdock.cancel('{}')", text(&batch["jobId"]))).await, ["accepted"]);
    let again =
        json!({"jobId": world.sql(&format!("select jobdock.retry('{}')", text(&batch["jobId"]))).await[0]});
    assert_has(&world.job(&again).await, json!({"retryOf": batch["jobId"], "totalItems": 500}));
}

#[tokio::test]
async fn listen_shows_every_changed_id_in_payloads_that_fit() {
    let world = World::new().await;
    let mut listener = PgListener::connect(&world.database.url).await.unwrap();
    listener.listen("jobdock").await.unwrap();
    let batch = world.submit_batch(1_000, json!({})).await;
    let mut seen = 0;
    while seen < 1_001 {
        let notice: Value = serde_json::from_str(listener.recv().await.unwrap().payload()).unwrap();
        if !list(&notice["jobIds"]).is_empty() {
            assert_has(&notice, json!({"workspaceId": batch["workspaceId"], "specIds": []}));
        }
        seen += list(&notice["jobIds"]).len();
    }
}

#[tokio::test]
async fn a_role_can_do_only_what_it_is_granted_and_is_recorded_by_name() {
    let mut world = World::new().await;
    let role = format!("app_{}", uuid::Uuid::new_v4().simple());
    world.execute(&format!("create role {role} login; grant usage on schema jobdock to {role}")).await;
    let app = sqlx::PgPool::connect(&world.database.url.replace("user=jobdock", &format!("user={role}")))
        .await
        .unwrap();
    let is_denied = async |statement: &'static str| {
        app.execute(statement).await.is_err_and(|error| error.to_string().contains("permission denied"))
    };
    let submit = "select jobdock.submit('main', 'echo', '{}')";
    assert!(is_denied(submit).await);

    let views = [
        "job_overview",
        "queue_overview",
        "worker_overview",
        "pending_releases",
        "failing_deliveries",
        "usage_overview",
    ]
    .map(|view| format!("jobdock.{view}"));
    world
        .execute(&format!(
            "grant execute on function jobdock.submit to {role}; grant select on {} to {role}",
            views.join(", ")
        ))
        .await;
    // An upgrade must keep the grants.
    world.upgrade().await;
    app.execute(submit).await.unwrap();
    assert_eq!(world.job(&world.claim().await).await["createdBy"], role);
    for view in views {
        app.execute(sqlx::AssertSqlSafe(format!("select * from {view}"))).await.unwrap();
        assert!(world.sql(&format!("select obj_description('{view}'::regclass)")).await[0].is_string());
    }
    assert!(
        is_denied("select jobdock.release(gen_random_uuid())").await
            && is_denied("select * from jobdock.jobs").await
    );
    app.close().await;
    world.execute(&format!("drop owned by {role}; drop role {role}")).await;
}

#[tokio::test]
async fn replicas_that_start_together_migrate_safely_and_keep_to_their_schema() {
    // Objects below this oid come with PostgreSQL. Those in pg_toast are parts of a table elsewhere.
    const OUTSIDE_THE_SCHEMA: &str = "
        select kind || ' ' || name from (
            select 'relation', relname, oid, relnamespace from pg_class
            union all select 'function', proname, oid, pronamespace from pg_proc
            union all select 'type', typname, oid, typnamespace from pg_type
            union all select 'operator', oprname, oid, oprnamespace from pg_operator
            union all select 'schema', nspname, oid, oid from pg_namespace
        ) objects(kind, name, oid, namespace)
        where oid >= 16384 and namespace not in ('jobdock'::regnamespace, 'pg_toast'::regnamespace)";
    const SECRET: (&str, &str) = ("JOBDOCK_SECRET", "a secret that the racing replicas share");

    // The world's own database is migrated already, so it only serves to make an empty one.
    let world = World::new().await;
    let url = world.database.url.replace("test_", "fresh_");
    let name = url.split(['/', '?']).nth(3).unwrap();
    world.execute(&format!("create database {name}")).await;
    // The role is named like the schema, so the default path would hide a name that lacks its schema.
    world.execute(&format!("alter database {name} set search_path = public")).await;
    let servers = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| Server::start(&url, &[SECRET]))).map(|start| start.join().unwrap())
    });

    let mut create_token = jobdock();
    create_token.env("DATABASE_URL", &url).envs([SECRET]);
    create_token.args(["token", "create", "--subject", "root", "--all-workspaces"]);
    let token = stdout(create_token.args(["--scopes", "admin,write,work"]).output().unwrap());
    let replicas = servers.each_ref().map(|server| Api::new(&server.url, token.trim()));
    replicas[0].post("/v1/workspaces", json!({"name": "main"})).await.ok();
    replicas[0].call("PUT", "/v1/job-types/echo", Some(json!({}))).await.ok();
    for replica in &replicas {
        replica.anonymous().get("/readyz").await.ok();
        let job = replica.submit(json!({})).await;
        replica.complete_next(json!("done")).await;
        assert_has(&replica.ended(&job).await, json!({"status": "completed", "result": "done"}));
    }

    let raced = sqlx::PgPool::connect(&url).await.unwrap();
    let recorded = sqlx::query_as("select version, success from jobdock.migrations order by version");
    let recorded: Vec<(i64, bool)> = recorded.fetch_all(&raced).await.unwrap();
    let shipped = Migrator::new(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations"))).await.unwrap();
    let shipped: Vec<_> = shipped.iter().map(|migration| (migration.version, true)).collect();
    assert_eq!(recorded, shipped);
    let strays: Vec<String> = sqlx::query_scalar(OUTSIDE_THE_SCHEMA).fetch_all(&raced).await.unwrap();
    assert!(strays.is_empty(), "made outside the schema: {strays:?}");

    drop(servers);
    world.execute(&format!("drop database {name} with (force)")).await;
}

#[tokio::test]
async fn readiness_and_calls_follow_the_database_away_and_back() {
    let world = World::new().await;
    world.database.set_reachable(false);
    eventually("it is not ready", async || world.anonymous().get("/readyz").await.status == 503).await;
    let refused = world.get("/v1/jobs").await;
    assert_eq!(refused.headers["retry-after"], "1");
    refused.refused(503, "unavailable");
    world.anonymous().get("/healthz").await.ok();
    assert!(world.anonymous().get("/metrics").await.text.contains("jobdock_database_up 0"));
    world.database.set_reachable(true);
    eventually("it is ready", async || world.anonymous().get("/readyz").await.status == 200).await;
    world.submit(json!({})).await;
}

#[tokio::test]
async fn metrics_count_queues_outcomes_and_deliveries_and_name_no_workspace() {
    let world = World::new().await;
    let _receiver = Receiver::subscribed(&world, Value::Null, []).await;
    let job = world.submit(json!({})).await;
    world.complete_next(json!(1)).await;
    world.submit_batch(2, json!({})).await;
    world.until(&job, |job| job["webhookStatus"] == "delivered").await;
    let metrics = world.anonymous().get("/metrics").await.text;
    for line in [
        r#"jobdock_queue_depth{type="echo",state="runnable"} 2"#,
        r#"jobdock_queue_oldest_age_seconds{type="echo"}"#,
        r#"jobdock_jobs_ended_total{type="echo",status="completed"} 1"#,
        r#"jobdock_delivery_attempts_total{outcome="delivered"} 1"#,
        r#"jobdock_http_request_duration_seconds_count{route="/v1/jobs",status="2xx"} 1"#,
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("main") && !metrics.contains(text(&job["workspaceId"])));
}

#[tokio::test]
async fn an_operators_open_transaction_does_not_stop_the_reaping_of_other_jobs() {
    let world = World::new().await;
    world.submit(json!({})).await;
    world.submit(json!({})).await;
    let claimed = world.claim_with(json!({"max": 2})).await;
    let mut open = world.pool.begin().await.unwrap();
    open.execute(sqlx::AssertSqlSafe(format!("select jobdock.cancel('{}')", text(&claimed[0]["jobId"]))))
        .await
        .unwrap();
    world.execute("update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0").await;
    world.until(&claimed[1], |job| job["status"] == "pending").await;
    open.commit().await.unwrap();
    assert_eq!(world.ended(&claimed[0]).await["status"], "cancelled");
}

#[tokio::test]
async fn a_manual_job_from_sql_completes_only_if_its_input_fits() {
    let world = World::new().await;
    world.define("sign_off", json!({"manual": true, "inputSchema": {"required": ["n"]}})).await;
    for (input, status) in [(json!({}), "failed"), (json!({"n": 1}), "completed")] {
        assert_eq!(world.ended(&submit_in_sql(&world, "sign_off", input).await).await["status"], status);
    }
    // The one that completed still waits for a person.
    assert_eq!(world.sql("select sum(jobs) from jobdock.open_counts").await, [1]);
}

#[tokio::test]
async fn a_counter_goes_on_growing_after_a_workspace_is_deleted() {
    let world = World::new().await;
    let counter_is = async |count: u32| {
        let line = format!("jobdock_jobs_ended_total{{type=\"echo\",status=\"completed\"}} {count}\n");
        eventually(&line, async || world.anonymous().get("/metrics").await.text.contains(&line)).await;
    };
    let other = world.workspace("other").await;
    for _ in 0..2 {
        other.submit(json!({})).await;
        other.complete_next(json!(1)).await;
    }
    counter_is(2).await;
    world.root.call("DELETE", "/v1/workspaces/other", None).await.ok();
    eventually("it is purged", async || world.count("jobdock.workspaces").await == 1).await;
    world.submit(json!({})).await;
    world.complete_next(json!(1)).await;
    counter_is(3).await;
}

#[tokio::test]
async fn the_servers_own_statements_are_never_compiled() {
    let world = World::new().await;
    // Saving a type is a plain statement, outside the functions that have their own settings.
    world
        .execute(
            "create table public.settings_seen (jit text);
            create function public.note_jit() returns trigger language plpgsql as $$
            begin insert into public.settings_seen values (current_setting('jit')); return null; end $$;
            create trigger note_jit after insert on jobdock.job_types execute function public.note_jit()",
        )
        .await;
    world.define("noted", json!({})).await;
    assert_eq!(world.sql("select distinct jit from public.settings_seen").await, [json!("off")]);
    assert_eq!(world.sql("select current_setting('jit')").await, [json!("on")]);
}
