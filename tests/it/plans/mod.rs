//! A queue can fill long before its statistics say so. Whatever they say, an operation on a few jobs must cost about
//! the same beside tens of thousands as it does alone. The cost is counted in buffers, which a busy machine leaves alone.
//!
//! These tests call the SQL functions, so that no background loop of a server comes between.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::*;

/// Each has a comment with its name, and a blank line after it. A later one may use what an earlier one kept.
const OPERATIONS: &str = include_str!("operations.sql");

type Costs = Vec<(&'static str, u64)>;

async fn connect(database: &Database) -> PgConnection {
    PgConnection::connect(&database.url).await.unwrap()
}

async fn execute(connection: &mut PgConnection, statements: &str) {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(connection).await.unwrap();
}

async fn empty_queue() -> Database {
    let database = Database::create_alone();
    stdout(on_database(&database.url).arg("migrate").output().unwrap());
    let mut connection = connect(&database).await;
    execute(&mut connection, include_str!("setup.sql")).await;
    execute(&mut connection, "vacuum analyze").await;
    database
}

/// Runs the operations twice and gives the costs of the second run, as the first also reads the catalogue.
async fn measure(connection: &mut PgConnection) -> Costs {
    let mut costs = Costs::new();
    for _ in 0..2 {
        costs.clear();
        execute(connection, "begin").await;
        for (place, operation) in OPERATIONS.split("\n\n").enumerate() {
            // A claim tidies its queue at random, which must not fall into only one of the runs that are compared.
            execute(connection, &format!("select setseed({place} / 1000.0)")).await;
            let (name, statement) = operation.split_once('\n').unwrap();
            costs.push((name.trim_start_matches("-- "), buffers_touched(connection, statement).await));
        }
        execute(connection, "rollback").await;
    }
    costs
}

/// Deeper indexes cost a few buffers more. Walking through any one of the large tables or indexes costs over a hundred.
fn overruns(when: &str, alone: &Costs, beside_many: &Costs) -> Vec<String> {
    let pairs = alone.iter().zip(beside_many);
    let overruns = pairs.filter(|((_, alone), (_, beside_many))| *beside_many > 2 * alone + 30);
    overruns
        .map(|((name, alone), (_, beside_many))| format!("{name}, {when}: {beside_many}, not {alone}"))
        .collect()
}

/// The operations that have become dear, when `tampering` is done to the functions while the tables are empty.
async fn overruns_after(tampering: &str) -> Vec<String> {
    let database = empty_queue().await;
    let mut early = connect(&database).await;
    execute(&mut early, tampering).await;
    let alone = measure(&mut early).await;
    execute(&mut connect(&database).await, include_str!("fill.sql")).await;
    let mut found = overruns("planned when empty", &alone, &measure(&mut early).await);

    let with_stale_statistics = measure(&mut connect(&database).await).await;
    found.extend(overruns("planned with stale statistics", &alone, &with_stale_statistics));
    execute(&mut early, "analyze").await;
    found.extend(overruns(
        "planned with fresh statistics",
        &alone,
        &measure(&mut connect(&database).await).await,
    ));
    found
}

#[tokio::test]
async fn every_operation_costs_about_the_same_on_large_tables_whatever_their_statistics() {
    assert_eq!(overruns_after("").await, Vec::<String>::new());
}

#[tokio::test]
async fn without_the_lookup_operator_a_report_walks_through_whole_tables() {
    let plain_equality =
        "create or replace function jobdock.is_looked_up_by(key uuid, wanted uuid) returns boolean
        language sql immutable return key = wanted";
    let overruns = overruns_after(plain_equality).await;
    assert!(overruns.iter().any(|overrun| overrun.starts_with("complete,")), "{overruns:#?}");
}

#[tokio::test]
async fn without_the_planner_settings_a_read_walks_through_whole_tables() {
    let overruns = overruns_after("alter function jobdock.read_job_details reset enable_seqscan").await;
    assert!(overruns.iter().any(|overrun| overrun.starts_with("read jobs,")), "{overruns:#?}");
}

/// `fill` makes `COUNT` jobs. Each statement must cost about the same beside thousands of them as beside five.
async fn assert_flat(fill: &str, statements: &[&'static str]) {
    let database = empty_queue().await;
    let mut connection = connect(&database).await;
    let mut costs = Vec::new();
    for (count, upkeep) in [(5, ""), (5_000, ""), (0, "analyze")] {
        execute(&mut connection, &format!("{}; {upkeep}", fill.replace("COUNT", &count.to_string()))).await;
        let mut connection = connect(&database).await;
        let mut round = Costs::new();
        for statement in statements {
            execute(&mut connection, statement).await;
            round.push((statement, buffers_touched(&mut connection, statement).await));
        }
        costs.push(round);
    }
    assert_eq!(overruns("with stale statistics", &costs[0], &costs[1]), Vec::<String>::new());
    assert_eq!(overruns("with fresh statistics", &costs[0], &costs[2]), Vec::<String>::new());
}

#[tokio::test]
async fn an_inbox_costs_the_same_beside_the_decisions_of_another_gate_or_type() {
    let fill = r#"select count(*) from jobdock.create_jobs(main(), checked => true, requests => array(
        select request('{"options": {"requiresApproval": true}}') from generate_series(1, COUNT)))"#;
    let statements = [
        "select jobdock.undecided_jobs(null, null, '{decision}', jobdock.nil_id(), 2)",
        "select jobdock.undecided_jobs(null, '{flow}', '{decision, start_decision}', jobdock.nil_id(), 2)",
        "select 1 / (cardinality(jobdock.undecided_jobs(null, null, '{start_decision}', jobdock.nil_id(), 2)) / 2)",
    ];
    assert_flat(fill, &statements).await;
}

#[tokio::test]
async fn a_token_with_types_pays_nothing_for_the_jobs_of_other_types() {
    let fill = "select count(*) from jobdock.create_jobs(main(), checked => true, requests => array(
            select request() from generate_series(1, 2 * COUNT)));
        select jobdock.apply_reports(main(), array_agg(report(job_id, lease, 'complete')))
        from claim('{echo}', null, COUNT, 600, 'worker') having count(*) > 0";
    let statements = [
        r#"select jobdock.count_jobs(null, '{"status": ["pending", "completed"], "allowedTypes": ["flow"]}', '{}')"#,
        r#"select jobdock.search_jobs(null, '{"status": ["pending", "completed"], "allowedTypes": ["flow"]}', null, 2)"#,
        r#"select jobdock.next_in_bulk(null, '{"status": ["pending"], "allowedTypes": ["flow"]}', null, null, 2)"#,
    ];
    assert_flat(fill, &statements).await;
}

#[tokio::test]
async fn a_list_of_what_has_ended_lately_pays_nothing_for_what_ended_earlier() {
    let fill = "select count(*) from jobdock.create_jobs(main(), checked => true, requests => array(
            select request() from generate_series(1, COUNT)));
        select jobdock.apply_reports(main(), array_agg(report(job_id, lease, 'complete')))
        from claim('{echo}', null, COUNT, 600, 'worker') having count(*) > 0";
    let statements = [
        r#"select jobdock.count_jobs(null, '{"status": ["completed"], "type": "echo", "endedAfter": "2999-01-01"}', '{}')"#,
        r#"select jobdock.search_jobs(null, '{"status": ["completed"], "type": "echo", "endedAfter": "2999-01-01"}', null, 2)"#,
    ];
    assert_flat(fill, &statements).await;
}

/// An index scan marks the entries of dead rows, so that later scans skip them. A bitmap scan does not.
#[tokio::test]
async fn counting_running_jobs_does_not_visit_the_ended_ones_again_and_again() {
    let mut costs = Vec::new();
    for tampering in ["", "alter function jobdock.write_together reset enable_bitmapscan"] {
        let database = empty_queue().await;
        let run_many = "select batch(10001);
            select count(*) from claim('{echo}', null, 10000, 600, 'worker');
            delete from jobdock.running_jobs;
            update jobdock.workspaces set max_running_jobs = 0";
        let mut connection = connect(&database).await;
        execute(&mut connection, &format!("{run_many}; {tampering}")).await;
        let claim = "select from claim('{echo}', null, 1, 30, 'worker')";
        execute(&mut connection, claim).await;
        costs.push(buffers_touched(&mut connection, claim).await);
    }
    assert!(costs[0] + 50 < costs[1], "{costs:?}");
}
