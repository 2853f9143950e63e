//! How an upgrade goes about its work. `upgrades/` checks what it does to the data of a release.

use std::process::{Child, Stdio};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::support::*;

const REVISIONS: &str = include_str!("../../src/database/upgrade/revisions.txt");
/// As in a release that changes every function and view.
const OUTDATE_EVERYTHING: &str =
    "update jobdock.routines set checksum = 'older'; delete from jobdock.installed_views";

fn start_migrating(url: &str) -> Child {
    on_database(url).arg("migrate").stderr(Stdio::piped()).spawn().unwrap()
}

fn migrate(url: &str) {
    stdout(start_migrating(url).wait_with_output().unwrap());
}

async fn first_value(url: &str, query: &str) -> Value {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("select to_json(({query}))")));
    query.fetch_one(&mut PgConnection::connect(url).await.unwrap()).await.unwrap()
}

#[tokio::test]
async fn the_sql_does_not_change_without_its_revision() {
    let installed = "select json_build_array(revision, checksum) from jobdock.routines";
    let revisions: Vec<_> = (1..).zip(REVISIONS.lines()).map(|revision| json!(revision)).collect();
    for release in Release::all() {
        let released = first_value(&release.restore("").await.url, installed).await;
        assert!(
            revisions.contains(&released),
            "revisions.txt must keep the released line {released}, and add one"
        );
    }

    let database = Database::create();
    migrate(&database.url);
    let today = first_value(&database.url, installed).await;
    assert!(
        revisions.last() == Some(&today),
        "The SQL has changed. End src/database/upgrade/revisions.txt with the line {}. It replaces the last line only \
        if that was never released.",
        text(&today[1])
    );
}

/// An upgrade drops no function, since a call that is under way may still need it.
#[tokio::test]
async fn no_function_that_an_upgrade_leaves_behind_shares_its_name_with_a_new_one() {
    for release in Release::all() {
        let database = release.restore("").await;
        migrate(&database.url);
        let shared = "array(select proname from pg_proc where pronamespace = 'jobdock'::regnamespace
            group by proname having count(*) > 1)";
        assert_eq!(first_value(&database.url, &format!("select {shared}")).await, json!([]));
    }
}

#[tokio::test]
async fn an_upgrade_waits_for_an_open_transaction_and_says_so_while_calls_go_on() {
    let world = World::new().await;
    let mut open = PgConnection::connect(&world.database.url).await.unwrap();
    open.execute("set application_name = 'till'; begin; select jobdock.submit('main', 'echo')")
        .await
        .unwrap();
    world.execute(OUTDATE_EVERYTHING).await;
    let mut migrating = start_migrating(&world.database.url);

    let log = std::io::BufReader::new(migrating.stderr.take().unwrap());
    let first_line = tokio::task::spawn_blocking(|| std::io::BufRead::lines(log).next().unwrap().unwrap());
    while !first_line.is_finished() {
        let job = world.submit(json!({})).await;
        world.complete_next(json!(1)).await;
        world.ended(&job).await;
    }
    let complaint = first_line.await.unwrap();
    assert!(
        complaint.contains("views/job_details.sql") && complaint.contains("(till, jobdock, in a"),
        "{complaint}"
    );
    assert_eq!(migrating.try_wait().unwrap(), None);

    open.execute("commit").await.unwrap();
    assert!(migrating.wait().unwrap().success());
}

#[tokio::test]
async fn an_upgrade_that_changes_only_functions_waits_for_nobody() {
    let world = World::new().await;
    let mut open = world.pool.begin().await.unwrap();
    open.execute("select jobdock.submit('main', 'echo'); select from jobdock.job_overview").await.unwrap();
    world.execute("update jobdock.routines set checksum = 'older'").await;
    migrate(&world.database.url);
    assert_ne!(world.sql("select checksum from jobdock.routines").await, ["older"]);
}

#[tokio::test]
async fn calls_that_wait_while_a_newer_server_adds_a_column_all_succeed() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let calls =
        async || tokio::join!(world.job(&job), world.get("/v1/jobs"), world.submit_batch(1, json!({})));
    calls().await;

    let mut newer = world.pool.begin().await.unwrap();
    let add_column = "do $$ begin execute 'create or replace view jobdock.job_details as '
        || regexp_replace(pg_get_viewdef('jobdock.job_details'), 'FROM \\S+ job;$', ', 1 as computed \\&'); end $$";
    newer.execute(add_column).await.unwrap();
    let commit_once_they_wait = async {
        let waiting = "pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()
            and query like 'with locked as%'";
        // The fourth is the input checker's.
        eventually("the calls wait for the view", async || world.count(waiting).await == 4).await;
        newer.commit().await.unwrap();
    };
    let ((_, listed, _), ()) = tokio::join!(calls(), commit_once_they_wait);
    listed.ok();
    assert_eq!(world.sql("select distinct computed from jobdock.job_details").await, [1]);
}

#[tokio::test]
async fn a_job_that_waits_for_something_that_only_a_newer_server_knows_is_read_and_left_alone() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let newer = "alter table jobdock.pending_jobs drop constraint known_wait_reason;
        create or replace function jobdock.wait_reason(job jobdock.jobs, checked boolean, now timestamptz)
            returns text language sql immutable return 'full_moon';
        update jobdock.pending_jobs set awaits = 'full_moon'";
    world.execute(newer).await;
    assert!(text(&world.job(&job).await["pollHint"]).starts_with("It is waiting. "));
    assert_eq!(world.claim_with(json!({})).await.len(), 0);
}

#[tokio::test]
async fn a_webhook_snapshot_that_is_older_than_a_column_is_sent_with_its_default() {
    let world = World::new().await;
    let mut receiver = Receiver::subscribed(&world, json!(["job.completed"]), []).await;
    world.submit(json!({"priority": 5})).await;
    world.complete_next(json!(1)).await;
    assert_eq!(receiver.next().await.event["data"]["priority"], 5);

    world.execute("update jobdock.deliveries set subject = subject::jsonb - 'priority' - 'degraded'").await;
    let delivery = world.sql("select id from jobdock.deliveries").await.remove(0);
    world.post(&format!("/v1/deliveries/{}/replay", text(&delivery)), json!({})).await.ok();
    assert_has(&receiver.next().await.event["data"], json!({"priority": 0, "degraded": false, "result": 1}));
}

#[tokio::test]
async fn whoever_upgrades_everything_stays_with_the_role_that_installed_it() {
    for release in Release::all() {
        for upgrader in ["superuser", "member"] {
            let database = Database::create();
            let app = format!("app_{}", uuid::Uuid::new_v4().simple());
            let as_role = |role: &str| database.url.replace("user=jobdock", &format!("user={role}"));
            let mut admin = PgConnection::connect(&database.url).await.unwrap();
            let install = format!(
                "create role {app} login; create role {app}_member login in role {app};
                create role {app}_superuser login superuser;
                do $$ begin execute format('grant create on database %I to {app}', current_database()); end $$;
                set role {app}; {}; reset role",
                release.text("database.sql")
            );
            sqlx::raw_sql(AssertSqlSafe(install)).execute(&mut admin).await.unwrap();

            migrate(&as_role(&format!("{app}_{upgrader}")));
            let owners = "select array_agg(distinct owner::regrole) from (
                select relowner, relnamespace from pg_class union select proowner, pronamespace from pg_proc
                union select typowner, typnamespace from pg_type) owned(owner, schema)
                where schema = 'jobdock'::regnamespace";
            assert_eq!(first_value(&database.url, owners).await, json!([app]), "as a {upgrader}");

            let contents: Value = release.json("contents.json");
            let server = Server::start(&as_role(&app), &[("JOBDOCK_SECRET", text(&contents["secret"]))]);
            Api::new(&server.url, text(&contents["tokens"]["acme"])).loaded("a\n1\n").await;
            drop(server);
            let forget =
                format!("drop owned by {app} cascade; drop role {app}_member, {app}_superuser, {app}");
            sqlx::raw_sql(AssertSqlSafe(forget)).execute(&mut admin).await.unwrap();
        }
    }
}

#[tokio::test]
async fn every_state_is_checked_in_old_rows_and_in_new() {
    for release in Release::all() {
        let database = release.restore("").await;
        migrate(&database.url);
        let unchecked = "select count(*) from pg_constraint where not convalidated";
        assert_eq!(first_value(&database.url, unchecked).await, 0);
        let mut connection = PgConnection::connect(&database.url).await.unwrap();
        for change in [
            "jobs set kind = 'chore'",
            "jobs set status = 'done' where ended_at is not null",
            "jobs set release_status = 'maybe' where release_status is not null",
            "jobs set release_status = null",
            "jobs set webhook_status = 'none'",
            "jobs set started_at = null",
            "pending_jobs set awaits = 'luck'",
            "pending_jobs set run_at = null",
            "ended_jobs set status = 'pending'",
        ] {
            let refusal =
                connection.execute(AssertSqlSafe(format!("update jobdock.{change}"))).await.unwrap_err();
            assert!(refusal.as_database_error().unwrap().is_check_violation(), "{change}: {refusal}");
        }
    }
}

#[tokio::test]
async fn a_job_of_a_built_in_type_that_only_a_newer_server_knows_is_left_for_that_server() {
    let world = World::new().await;
    world.execute("insert into jobdock.job_types (name, built_in) values ('data_newer', true)").await;
    let newer = world.sql("select jobdock.submit('main', 'data_newer')").await.remove(0);
    let later = world.sql("select jobdock.submit('main', 'echo')").await.remove(0);
    assert_eq!(world.claim().await["jobId"], later);
    assert_eq!(world.job(&json!({"jobId": newer})).await["status"], "pending");
}

#[tokio::test]
async fn an_operators_function_that_an_upgrade_adds_is_closed_and_one_that_was_opened_stays_open() {
    let world = World::new().await;
    let earlier_release = "drop function jobdock.reject; grant execute on function jobdock.submit to public;
        update jobdock.routines set checksum = 'older'";
    world.execute(earlier_release).await;
    migrate(&world.database.url);
    let open = "select proname from pg_proc where pronamespace = 'jobdock'::regnamespace
        and has_function_privilege('public', oid, 'execute') order by proname";
    assert_eq!(world.sql(open).await, ["is_looked_up_by", "may_reach", "submit"]);
}

#[tokio::test]
async fn a_server_whose_role_was_only_granted_the_schema_goes_on_after_an_upgrade() {
    for release in Release::all() {
        let role = format!("server_{}", uuid::Uuid::new_v4().simple());
        let grants = format!(
            "create role {role} login; grant all on schema jobdock to {role};
            grant all on all tables in schema jobdock to {role}; grant all on all routines in schema jobdock to {role}"
        );
        let database = release.restore(&grants).await;
        migrate(&database.url);

        let contents: Value = release.json("contents.json");
        let as_role = database.url.replace("user=jobdock", &format!("user={role}"));
        let server = Server::start(&as_role, &[("JOBDOCK_SECRET", text(&contents["secret"]))]);
        Api::new(&server.url, text(&contents["tokens"]["acme"])).loaded("a\n1\n").await;
        drop(server);
        let forget = AssertSqlSafe(format!("drop owned by {role} cascade; drop role {role}"));
        sqlx::raw_sql(forget)
            .execute(&mut PgConnection::connect(&database.url).await.unwrap())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_data_job_that_is_at_work_on_its_table_holds_up_no_upgrade() {
    let world = World::new().await;
    let spec = world.loaded("a\n1\n").await;
    let mut in_the_way = world.pool.begin().await.unwrap();
    in_the_way.execute(AssertSqlSafe(format!("lock table {}", text(&spec["table"])))).await.unwrap();
    let export = world.submit(json!({"type": "data_export", "input": {"specId": spec["specId"]}})).await;
    let waiting = "pg_stat_activity where wait_event = 'relation' and datname = current_database()";
    eventually("the export waits for its table", async || world.count(waiting).await == 1).await;

    world.execute(OUTDATE_EVERYTHING).await;
    migrate(&world.database.url);
    in_the_way.commit().await.unwrap();
    assert_eq!(world.ended(&export).await["status"], "completed");
}
