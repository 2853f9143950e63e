//! One version serves a database at a time. `World::outdate` makes its server stand for an earlier one.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use nix::sys::signal::Signal;
use sqlx::{Connection, Executor, PgConnection};

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn start_migrating(world: &World) -> Child {
    on_database(&world.database.url).arg("migrate").stderr(Stdio::piped()).spawn().unwrap()
}

async fn first_complaint(migrating: &mut Child) -> String {
    let mut log = BufReader::new(migrating.stderr.take().unwrap());
    let reading = tokio::task::spawn_blocking(move || {
        let mut line = String::new();
        log.read_line(&mut line).unwrap();
        (line, log.into_inner())
    });
    let (line, log) = reading.await.unwrap();
    migrating.stderr = Some(log);
    line
}

fn refusal(world: &World, arguments: &[&str]) -> String {
    let output =
        on_database(&world.database.url).args(arguments).env("JOBDOCK_LISTEN", "127.0.0.1:0").output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

async fn installed_version(world: &World) -> Value {
    world.sql("select version from jobdock.installation").await.remove(0)
}

async fn has_left(server: &mut Server) {
    let process = std::cell::RefCell::new(&mut server.process);
    eventually("the server has left", async || process.borrow_mut().exit_status().is_some()).await;
    assert!(server.process.exit_status().unwrap().success());
}

#[tokio::test]
async fn an_upgrade_names_the_running_servers_which_fail_readiness_and_leave_by_themselves() {
    let mut world = World::new().await;
    let (mut replica, _) = world.replica();
    let job = world.submit(json!({})).await;
    world.outdate().await;

    let mut migrating = start_migrating(&world);
    let complaint = first_complaint(&mut migrating).await;
    for server in [&world.server, &replica] {
        assert!(
            complaint.contains(&format!("jobdock {VERSION}, pid {} on", server.process.id())),
            "{complaint}"
        );
    }
    eventually("it is not ready", async || world.anonymous().get("/readyz").await.status == 503).await;
    assert_eq!(installed_version(&world).await, "0.2.9");
    has_left(&mut world.server).await;
    has_left(&mut replica).await;
    assert!(migrating.wait().unwrap().success());

    world.restart();
    assert_eq!(installed_version(&world).await, VERSION);
    assert_eq!(world.claim().await["jobId"], job["jobId"]);
}

#[tokio::test]
async fn servers_that_start_together_upgrade_once_and_all_stay() {
    let mut world = World::new().await;
    world.outdate().await;
    let url = &world.database.url;
    let mut servers = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| Server::start(url, &[]))).map(|starting| starting.join().unwrap())
    });
    has_left(&mut world.server).await;
    assert_eq!(world.sql("select upgrade_to from jobdock.installation").await, [Value::Null]);
    for server in &mut servers {
        Api::new(&server.url, &world.api.token).get("/readyz").await.ok();
        assert_eq!(server.process.exit_status(), None);
    }
}

#[tokio::test]
async fn a_database_of_a_newer_version_is_refused_by_that_name() {
    let mut world = World::new().await;
    world.server.process.stop(Signal::SIGTERM);
    world.execute("update jobdock.installation set version = '0.10.0'").await;
    for command in [&["serve"][..], &["migrate"], &["workspace", "list"]] {
        assert!(refusal(&world, command).contains("Jobdock 0.10.0 has upgraded this database"));
    }

    world.outdate().await;
    let unknown = "insert into jobdock.migrations (version, description, success, checksum, execution_time)
        values (9999, 'newer', true, '', 0)";
    world.execute(unknown).await;
    assert!(refusal(&world, &["serve"]).contains("to migration 9999"));
}

#[tokio::test]
async fn a_server_does_not_start_while_a_newer_one_waits_but_does_once_that_has_given_up() {
    let mut world = World::new().await;
    world.server.process.stop(Signal::SIGTERM);
    world
        .execute("update jobdock.installation set upgrade_to = '9.0.0', upgrade_asked_at = now() + '1 hour'")
        .await;
    assert!(refusal(&world, &["serve"]).contains("Jobdock 9.0.0 is about to upgrade this database"));
    world.execute("update jobdock.installation set upgrade_asked_at = now() - interval '6 seconds'").await;
    world.restart();
    world.submit(json!({})).await;
}

#[tokio::test]
async fn a_server_that_missed_an_upgrade_leaves_when_it_notices() {
    let mut world = World::new().await;
    world.execute("update jobdock.installation set version = '9.0.0', installed_at = now()").await;
    has_left(&mut world.server).await;
    assert!(world.server.log().contains("Jobdock 9.0.0 has upgraded the database"));
}

#[tokio::test]
async fn a_command_that_only_manages_tokens_stops_no_server_of_an_earlier_version() {
    let mut world = World::new().await;
    world.outdate().await;
    assert!(
        refusal(&world, &["token", "list"]).contains("servers of an earlier version are using the database")
    );
    world.anonymous().get("/readyz").await.ok();

    world.server.process.stop(Signal::SIGTERM);
    stdout(on_database(&world.database.url).args(["token", "list"]).output().unwrap());
    assert_eq!(installed_version(&world).await, VERSION);
}

#[tokio::test]
async fn servers_go_on_serving_while_an_upgrade_waits_for_an_open_transaction() {
    let mut world = World::new().await;
    let mut open = PgConnection::connect(&world.database.url).await.unwrap();
    open.execute("set application_name = 'till'; begin; select jobdock.submit('main', 'echo')")
        .await
        .unwrap();
    world.outdate().await;

    let mut migrating = start_migrating(&world);
    let complaint = first_complaint(&mut migrating).await;
    assert!(complaint.contains("(till, jobdock, in a transaction"), "{complaint}");
    assert_eq!(world.sql("select upgrade_to from jobdock.installation").await, [Value::Null]);
    world.submit(json!({})).await;

    // So does one that begins meanwhile, and reads any other table.
    let mut later = PgConnection::connect(&world.database.url).await.unwrap();
    later.execute("begin; select from jobdock.tokens; select pg_sleep(2)").await.unwrap();
    open.execute("commit").await.unwrap();
    later.execute("select pg_sleep(2)").await.unwrap();
    assert_eq!(world.sql("select upgrade_to from jobdock.installation").await, [Value::Null]);
    world.anonymous().get("/readyz").await.ok();

    later.execute("commit").await.unwrap();
    has_left(&mut world.server).await;
    assert!(migrating.wait().unwrap().success());
}

#[tokio::test]
async fn a_role_that_cannot_upgrade_sends_no_server_away() {
    let world = World::new().await;
    let role = format!("server_{}", uuid::Uuid::new_v4().simple());
    world
        .execute(&format!(
            "create role {role} login; grant all on schema jobdock to {role};
            grant all on all tables in schema jobdock to {role}; grant all on all routines in schema jobdock to {role}"
        ))
        .await;
    world.outdate().await;

    let as_role = world.database.url.replace("user=jobdock", &format!("user={role}"));
    let refusal = String::from_utf8(on_database(&as_role).arg("migrate").output().unwrap().stderr).unwrap();
    assert!(refusal.contains("needs the role jobdock"), "{refusal}");
    assert_eq!(world.sql("select upgrade_to from jobdock.installation").await, [Value::Null]);
    world.execute(&format!("drop owned by {role}; drop role {role}")).await;
}

#[tokio::test]
async fn submits_in_sql_pause_for_an_upgrade_and_none_fails() {
    let mut world = World::new().await;
    world.server.process.stop(Signal::SIGTERM);
    world.outdate().await;
    let mut restored = Vec::new();
    // A call of version 0.1.0 that is under way names internal functions that have gone, and so fails.
    for release in
        Release::all().filter(|release| release.json::<Value>("release.json")["version"] != "0.1.0")
    {
        restored.push(release.restore("").await);
    }
    let released = restored.iter().map(|database| (database, "acme", "chore"));

    for (database, workspace, job_type) in released.chain([(&world.database, "main", "echo")]) {
        let mut app = PgConnection::connect(&database.url).await.unwrap();
        let mut migrating = on_database(&database.url).arg("migrate").spawn().unwrap();
        let mut submitted = Vec::<uuid::Uuid>::new();
        let mut has_ended = false;
        while !has_ended {
            has_ended = migrating.try_wait().unwrap().is_some();
            let submit = sqlx::query_scalar("select jobdock.submit($1, $2)").bind(workspace).bind(job_type);
            submitted.push(submit.fetch_one(&mut app).await.unwrap());
        }
        assert!(migrating.wait().unwrap().success());
        let stored = sqlx::query_scalar("select count(*) from jobdock.job_overview where job_id = any ($1)");
        let stored: i64 = stored.bind(&submitted).fetch_one(&mut app).await.unwrap();
        assert_eq!(stored, submitted.len() as i64);
    }
}

#[tokio::test]
async fn neither_a_lease_nor_a_timeout_that_passes_in_the_gap_costs_an_attempt() {
    let mut world = World::new().await;
    world.submit_batch(2, json!({})).await;
    let claimed = world.claim_with(json!({"max": 2, "leaseSeconds": 600})).await;
    world.server.process.stop(Signal::SIGTERM);
    let long_gap = format!(
        "update jobdock.running_jobs set lease_expires_at = now() where lease_seconds is not null;
        update jobdock.running_jobs set times_out_at = now() where job_id = '{}'",
        text(&claimed[0]["jobId"])
    );
    world.execute(&long_gap).await;
    world.upgrade().await;

    // Once this one has lapsed, the others have been looked at too.
    world.submit(json!({})).await;
    world.lapse(&world.claim().await).await;
    for job in &claimed {
        assert_eq!(world.report(job, "complete", json!({})).await, "ok");
        assert_has(&world.job(job).await, json!({"status": "completed", "attempt": 1}));
    }
}
