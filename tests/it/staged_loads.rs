//! A large load goes into a staged table by short commits, and that table then takes the place of the spec's.

use nix::sys::signal::Signal;
use sqlx::{AssertSqlSafe, Executor, PgTransaction};

use crate::support::*;

const ROWS: i64 = 11_000;
const STAGED: &str = "pg_tables where tablename like 'staged%'";
const STALLED: &str = "pg_stat_activity where datname = current_database() and wait_event = 'relation'
    and query like 'insert into jobdock.file_chunks%'";

/// Of over a megabyte, with one bad row.
async fn request(world: &World, spec: &Value, mode: &str) -> Value {
    let rows: String = (1..=ROWS).map(|n| format!("{n},{}\n", "x".repeat(100))).collect();
    let file = world.upload("large.csv", format!("n,word\n{rows}bad,row\n")).await;
    json!({"type": "data_load", "input": {"specId": spec["specId"], "fileId": file, "mode": mode, "onBadRow": "skip"}})
}

async fn load(world: &World, spec: &Value, mode: &str) -> Value {
    world.ended(&world.submit(request(world, spec, mode).await).await).await
}

/// A load whose rows are staged, and that waits to store its rejects until the transaction ends.
async fn stalled_load(world: &World, spec: &Value, mode: &str) -> (Value, PgTransaction<'static>) {
    let request = request(world, spec, mode).await;
    let mut in_the_way = world.pool.begin().await.unwrap();
    in_the_way.execute("lock jobdock.file_chunks in share mode").await.unwrap();
    let job = world.submit(request).await;
    eventually("the load is stalled", async || world.count(STALLED).await == 1).await;
    (job, in_the_way)
}

async fn identity(world: &World, spec: &Value) -> Value {
    world.sql(&format!("select '{}'::regclass::oid", text(&spec["table"]))).await.remove(0)
}

#[tokio::test]
async fn a_staged_load_keeps_the_tables_rows_numbers_names_and_grants() {
    let world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let table = text(&spec["table"]);
    world.execute(&format!("grant select on {table} to pg_monitor with grant option")).await;
    let outline = "select (relname, relkind, relacl) from pg_class
        where relnamespace = 'jobdock'::regnamespace and relname ~ '^data_' order by relname";
    let (before, first_identity) = (world.sql(outline).await, identity(&world, &spec).await);
    let numbers =
        async || world.sql(&format!("select array[min(_row), max(_row), count(*)] from {table}")).await;

    assert_eq!(load(&world, &spec, "append").await["result"]["rowCount"], ROWS + 1);
    assert_eq!(numbers().await, [json!([1, ROWS + 1, ROWS + 1])]);
    assert_eq!(world.rows(&spec).await[0]["word"], "first");
    assert_ne!(identity(&world, &spec).await, first_identity);

    assert_eq!(load(&world, &spec, "replace").await["result"]["rowCount"], ROWS);
    assert_eq!(numbers().await, [json!([ROWS + 2, 2 * ROWS + 1, ROWS])]);
    assert_eq!((world.sql(outline).await, world.count(STAGED).await), (before, 0));
}

#[tokio::test]
async fn the_rows_of_a_staged_load_are_committed_long_before_anyone_sees_them() {
    let world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let (job, in_the_way) = stalled_load(&world, &spec, "replace").await;

    let staged = world.sql(&format!("select tablename from {STAGED}")).await;
    assert_eq!(world.count(&format!("jobdock.{}", text(&staged[0]))).await, ROWS);
    assert_eq!(pluck(&world.rows(&spec).await, "word"), json!(["first"]));
    // The server's chores have transactions too, so this picks the one that has its turn at the spec's table.
    let holds_no_snapshot = format!(
        "select coalesce(backend_xid, backend_xmin) is null from pg_stat_activity join pg_locks using (pid)
        where state = 'idle in transaction' and locktype = 'advisory'
            and (classid::bigint << 32 | objid::bigint) = hashtextextended('{}', 0)",
        text(&spec["specId"])
    );
    assert_eq!(world.sql(&holds_no_snapshot).await, [true]);
    let open = "pg_stat_activity where datname = current_database() and application_name = 'jobdock'
        and state = 'idle in transaction'";
    eventually("no other stays open", async || world.count(open).await == 1).await;

    in_the_way.rollback().await.unwrap();
    assert_has(&world.ended(&job).await, json!({"status": "completed", "attempt": 1}));
    assert_eq!(world.count(text(&spec["table"])).await, ROWS);
}

#[tokio::test]
async fn a_job_that_waits_for_its_turn_at_a_table_holds_no_snapshot() {
    let world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let mut in_the_way = world.pool.begin().await.unwrap();
    let turn =
        sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))").bind(text(&spec["specId"]));
    turn.execute(&mut *in_the_way).await.unwrap();
    world.submit(request(&world, &spec, "append").await).await;

    let harmless = "pg_stat_activity where datname = current_database() and application_name = 'jobdock'
        and state = 'idle in transaction' and query like '%advisory%' and backend_xmin is null and backend_xid is null";
    eventually("it waits", async || world.count(harmless).await == 1).await;
}

#[tokio::test]
async fn the_table_of_a_deleted_spec_stays_until_the_job_whose_turn_it_is_has_stopped() {
    let world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let mut job = world.pool.begin().await.unwrap();
    let turn =
        sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))").bind(text(&spec["specId"]));
    turn.execute(&mut *job).await.unwrap();
    world.spec("DELETE", &spec, "", None).await.ok();
    let is_dropped = async || {
        world.execute("select jobdock.clean_up_specs()").await;
        world.sql(&format!("select to_regclass('{}')", text(&spec["table"]))).await == [Value::Null]
    };
    assert!(!is_dropped().await);
    job.rollback().await.unwrap();
    eventually("it is dropped", is_dropped).await;
}

#[tokio::test]
async fn a_staged_load_happens_once_if_its_server_is_killed_and_leaves_nothing_if_it_is_cancelled() {
    let mut world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let (cancelled, in_the_way) = stalled_load(&world, &spec, "replace").await;
    world.act(&cancelled, "cancel", json!({})).await.ok();
    assert_eq!(world.ended(&cancelled).await["status"], "cancelled");
    in_the_way.rollback().await.unwrap();
    eventually("its table is dropped", async || world.count(STAGED).await == 0).await;

    let (interrupted, in_the_way) = stalled_load(&world, &spec, "append").await;
    world.server.process.stop(Signal::SIGKILL);
    in_the_way.rollback().await.unwrap();
    let (_server, api) = world.replica();
    assert_has(&api.ended(&interrupted).await, json!({"status": "completed", "attempt": 2}));
    assert_eq!(world.count(text(&spec["table"])).await, ROWS + 1);
    eventually("the first attempt's table is dropped", async || world.count(STAGED).await == 0).await;
}

#[tokio::test]
async fn a_table_to_which_someone_has_added_something_is_loaded_in_place() {
    let world = World::new().await;
    for addition in [
        "create view public.words as select word from _",
        "create index on _ (word)",
        "alter table _ add column note text",
        "alter table _ add check (n >= 0)",
        "alter table _ enable row level security",
        "grant select (word) on _ to pg_monitor",
    ] {
        let spec = world.loaded("n,word\n0,first\n").await;
        world.execute(&addition.replace(" _", &format!(" {}", text(&spec["table"])))).await;
        let before = identity(&world, &spec).await;
        assert_eq!(load(&world, &spec, "replace").await["result"]["rowCount"], ROWS, "{addition}");
        assert_eq!(identity(&world, &spec).await, before, "{addition}");
    }
}

#[tokio::test]
async fn a_view_that_is_made_during_a_staged_load_is_kept() {
    let world = World::new().await;
    let spec = world.loaded("n,word\n0,first\n").await;
    let (job, in_the_way) = stalled_load(&world, &spec, "replace").await;
    world.execute(&format!("create view public.words as select word from {}", text(&spec["table"]))).await;
    in_the_way.rollback().await.unwrap();

    assert_has(&world.ended(&job).await, json!({"status": "completed", "attempt": 1}));
    assert_eq!(world.count("public.words").await, ROWS);
    eventually("the staged table is dropped", async || world.count(STAGED).await == 0).await;
}

#[tokio::test]
async fn a_transaction_from_before_a_staged_load_neither_holds_it_up_nor_loses_its_view_of_the_table() {
    let world = World::new().await;
    for (begin, rows_seen) in [("repeatable read; select", 1), ("read committed; select from _", ROWS + 1)] {
        let spec = world.loaded("n,word\n0,first\n").await;
        let table = text(&spec["table"]);
        let begin = format!("begin isolation level {}", begin.replace('_', table));
        let mut earlier = world.pool.begin_with(AssertSqlSafe(begin)).await.unwrap();

        assert_has(&load(&world, &spec, "append").await, json!({"status": "completed", "attempt": 1}));
        let count = sqlx::query_scalar::<_, i64>(AssertSqlSafe(format!("select count(*) from {table}")));
        assert_eq!(count.fetch_one(&mut *earlier).await.unwrap(), rows_seen);
        assert_eq!(
            world.sql(&format!("select array[max(_row), count(*)] from {table}")).await,
            [json!([ROWS + 1, ROWS + 1])]
        );
    }
}
