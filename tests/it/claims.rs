//! What claims and the loops around them cost, and that they lose no job, under conditions that are hard on a queue.

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::*;

const CLAIM: &str = "select * from claim('{echo}', null, 1, 600, 'worker')";

async fn execute(connection: &mut PgConnection, statements: &str) {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(connection).await.unwrap();
}

/// With no server, and with the shorthand of the tests of plans.
async fn bare_queue() -> (Database, PgConnection) {
    let database = Database::create_alone();
    stdout(on_database(&database.url).arg("migrate").output().unwrap());
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    execute(&mut connection, include_str!("plans/setup.sql")).await;
    (database, connection)
}

/// The median of a few, since a claim now and then tidies up.
async fn usual_cost(connection: &mut PgConnection, before_each: &str, statement: &str) -> u64 {
    let mut costs = Vec::new();
    for _ in 0..7 {
        execute(connection, before_each).await;
        costs.push(buffers_touched(connection, statement).await);
    }
    costs.sort_unstable();
    costs[3]
}

#[tokio::test]
async fn under_an_old_snapshot_a_claim_and_a_reap_cost_about_what_they_did_before() {
    let (database, mut connection) = bare_queue().await;
    let submit = "select submit(array[request()])";
    let reap = "select jobdock.reap_attempts('1 day', '10 ms', null, null, null, 1000)";
    let fresh =
        [usual_cost(&mut connection, submit, CLAIM).await, usual_cost(&mut connection, "", reap).await];

    let mut old = PgConnection::connect(&database.url).await.unwrap();
    execute(&mut old, "begin isolation level repeatable read; select 1").await;
    for _ in 0..30 {
        let drain = "select batch(1000);
            select jobdock.apply_reports(main(), array_agg(report(job_id, lease, 'complete')))
            from claim('{echo}', null, 1000, 0, 'worker')";
        execute(&mut connection, drain).await;
    }
    let held =
        [usual_cost(&mut connection, submit, CLAIM).await, usual_cost(&mut connection, "", reap).await];
    assert!(held[0] <= 2 * fresh[0] && held[1] <= fresh[1] + 5, "{held:?} buffers, and {fresh:?} before");
}

#[tokio::test]
async fn a_job_that_comes_in_behind_the_bookmark_of_its_queue_is_claimed_in_its_place() {
    let world = World::new().await;
    let tidy = "set local search_path = jobdock; select tidy_queues(id, '{echo}') from workspaces";
    world.submit(json!({"ref": "requeued"})).await;
    let requeued = world.claim().await;
    let approved = world.submit(json!({"ref": "approved", "requiresApproval": true})).await;
    world.submit(json!({"ref": "passed"})).await;
    world.submit(json!({"ref": "last"})).await;

    let mut slow = world.pool.begin().await.unwrap();
    execute(&mut slow, &format!("select jobdock.release('{}')", text(&approved["jobId"]))).await;
    assert_eq!(world.claim().await["ref"], "passed");
    world.execute(tidy).await;
    slow.commit().await.unwrap();
    world.report(&requeued, "requeue", json!({})).await;
    world.submit(json!({"ref": "urgent", "priority": 1})).await;
    let claimed = world.claim_with(json!({"max": 10})).await;
    assert_eq!(pluck(&claimed.into(), "ref"), json!(["urgent", "requeued", "approved", "last"]));
}

#[tokio::test]
async fn an_empty_claim_does_not_keep_visiting_workspaces_that_are_at_their_cap() {
    let (_database, mut connection) = bare_queue().await;
    let fill = "update jobdock.settings set max_running_jobs = 1;
        insert into jobdock.workspaces (id, name) select jobdock.new_id(), n from generate_series(1, 500) n;
        select count(*) from jobdock.workspaces workspace,
            submit(array_fill(jobdock.job_request(workspace.id, 'echo', 'tester', '{}'), '{2}'), workspace.id);
        select count(*) from claim('{echo}', null, 1000, 600, 'worker')";
    execute(&mut connection, fill).await;
    let cost = usual_cost(&mut connection, "", CLAIM).await;
    assert!(cost < 50, "{cost} buffers");
}

#[tokio::test]
async fn a_workspace_that_was_set_aside_is_served_once_a_slot_is_freed_or_its_cap_is_raised() {
    let world = World::new().await;
    world.set_limits(json!({"maxRunningJobs": 1})).await;
    world.submit_batch(5, json!({})).await;
    let mut running = world.claim().await;
    for action in ["complete", "requeue", "raise"] {
        world
            .execute("set local search_path = jobdock; select tidy_queues(id, '{echo}') from workspaces")
            .await;
        assert_eq!(world.count("jobdock.queue_bookmarks where not is_set_aside").await, 0);
        match action {
            "raise" => world.set_limits(json!({"maxRunningJobs": 2})).await,
            _ => assert_eq!(world.report(&running, action, json!({})).await, "ok"),
        }
        running = world.claim_with(json!({})).await.pop().expect(action);
    }
}

#[tokio::test]
async fn a_submit_wakes_no_worker_of_another_workspace() {
    let world = World::new().await;
    let mut strangers = Vec::new();
    for n in 0..20 {
        strangers.push(world.workspace(&format!("w{n}")).await);
    }
    // Every claim reads who was served last, once.
    let count_claims = "create sequence public.claims;
        alter function jobdock.read_last_served rename to read_last_served_uncounted;
        create function jobdock.read_last_served(cursor_key int, is_large boolean) returns uuid language plpgsql as $$
        begin perform nextval('public.claims'); return jobdock.read_last_served_uncounted(cursor_key, is_large); end $$";
    world.execute(count_claims).await;
    let claims = async || world.sql("select last_value from public.claims").await[0].as_i64().unwrap();
    let submit = async {
        eventually("all are waiting", async || claims().await >= 20).await;
        let (before, began) = (claims().await, std::time::Instant::now());
        for _ in 0..10 {
            world.submit(json!({})).await;
            world.complete_next(json!({})).await;
        }
        // Each waiting claim also looks by itself, every few seconds.
        let own_looks = 25 * (1 + began.elapsed().as_secs() as i64 / 3);
        let made = claims().await - before;
        assert!(made <= 10 + own_looks, "{made} claims");
    };
    tokio::select! {
        _ = join_all(strangers.iter().map(|api| api.claim_with(json!({"wait": 50})))) => panic!("a stranger's wait ended"),
        () = submit => {}
    }
}

#[tokio::test]
async fn a_claim_of_one_job_from_two_types_locks_only_that_job() {
    let (database, mut first) = bare_queue().await;
    execute(&mut first, r#"select submit(array[request(), request('{"type": "flow"}')])"#).await;
    let mut second = PgConnection::connect(&database.url).await.unwrap();
    let claim = "select type from claim('{echo, flow}', null, 1, 30, 'worker')";
    execute(&mut first, "begin").await;
    for (connection, expected) in [(&mut first, "echo"), (&mut second, "flow")] {
        assert_eq!(sqlx::query_scalar::<_, String>(claim).fetch_one(connection).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_claim_that_finds_its_job_locked_says_so_and_a_waiting_worker_gets_it_afterwards() {
    let world = World::new().await;
    let job = world.submit(json!({})).await;
    let mut holder = world.pool.begin().await.unwrap();
    execute(&mut holder, "select from jobdock.jobs for no key update").await;
    let shortfall = "select (summaries[1]).shortfall from jobdock.write_together('{}',
        array[('{echo}', null, '{}', 1, 1000, 600, array[gen_random_uuid()], '{worker}', false)::jobdock.claim], true, '1s')";
    assert_eq!(world.sql(shortfall).await, ["out_of_reach"]);
    let release = async {
        eventually("the worker has asked", async || world.count("jobdock.workers").await == 1).await;
        holder.commit().await.unwrap();
    };
    assert_eq!(tokio::join!(world.claim(), release).0["jobId"], job["jobId"]);
}

#[tokio::test]
async fn a_claim_that_does_not_wait_looks_again_for_a_job_that_is_locked() {
    let world = World::new().await;
    world.submit(json!({})).await;
    let mut holder = world.pool.begin().await.unwrap();
    execute(&mut holder, "select from jobdock.jobs for no key update").await;
    // The server's own claims are for other types.
    let count_looks = "create sequence public.looks;
        alter function jobdock.types_with_work rename to types_uncounted;
        create function jobdock.types_with_work(wanted text[]) returns text[] language sql as $$
        select nextval('public.looks') where wanted = '{echo}'; select jobdock.types_uncounted(wanted) $$";
    world.execute(count_looks).await;
    assert_eq!(world.claim_with(json!({})).await, [Value::Null; 0]);
    assert_eq!(world.sql("select last_value from public.looks").await, [6]);
}

#[tokio::test]
async fn a_flood_of_due_jobs_does_not_keep_another_workspaces_job_from_the_first_step() {
    let (_database, mut connection) = bare_queue().await;
    let fill = r#"select batch(5000, '{"run_at": "2999-01-01"}');
        select submit(array[jsonb_populate_record(
            request('{"run_at": "2999-01-02"}'), jsonb_build_object('workspace_id', id))], id)
        from jobdock.workspaces where name = 'other';
        update jobdock.pending_jobs set run_at = run_at - interval '1000 years';
        select jobdock.wake_due_jobs(100)"#;
    execute(&mut connection, fill).await;
    let staged = "select awaits from jobdock.pending_jobs where workspace_id <> main()";
    assert_eq!(sqlx::query_scalar::<_, String>(staged).fetch_one(&mut connection).await.unwrap(), "worker");
}

#[tokio::test]
async fn a_flood_of_due_schedules_does_not_keep_another_workspaces_from_the_first_step() {
    let (_database, mut connection) = bare_queue().await;
    let fill = "select from generate_series(1, 50) n, schedule(n::text, '2000-01-01');
        update jobdock.schedules
        set workspace_id = (select id from jobdock.workspaces where name = 'other'), next_run_at = '2001-01-01'
        where name = '7'";
    execute(&mut connection, fill).await;
    let first = sqlx::query_scalar::<_, String>("select name from jobdock.read_due_schedules(10) limit 1");
    assert_eq!(first.fetch_one(&mut connection).await.unwrap(), "7");
}

#[tokio::test]
async fn jobs_that_each_have_their_own_priority_are_claimed_in_order_from_few_heads() {
    let world = World::new().await;
    let items: Value =
        (-1500..1500).map(|priority| json!({"priority": priority, "input": priority})).collect();
    world.post("/v1/batches", json!({"type": "echo", "items": items})).await.ok();
    assert_eq!(world.count("jobdock.queue_bookmarks").await, 203);
    let mut inputs = Vec::new();
    for _ in 0..4 {
        inputs.extend(
            world.claim_with(json!({"max": 750})).await.iter().map(|job| job["input"].as_i64().unwrap()),
        );
    }
    assert!(inputs.into_iter().eq((-1500..1500).rev()));
}

#[tokio::test]
async fn a_locked_batch_keeps_no_other_job_from_being_reaped_or_from_failing_late() {
    let world = World::new().await;
    let other = world.workspace("other").await;
    world.submit_batch(1100, json!({})).await;
    for _ in 0..2 {
        world.claim_with(json!({"max": 1000, "leaseSeconds": 600})).await;
    }
    world.submit_batch(1100, json!({"startBy": "2999-01-01T00:00:00Z"})).await;
    let mut holder = world.pool.begin().await.unwrap();
    execute(&mut holder, "select from jobdock.jobs where kind = 'batch' for no key update").await;
    world
        .execute(
            "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where type = 'echo';
            update jobdock.pending_jobs set start_by = '2000-01-01' where type = 'echo'",
        )
        .await;

    other.submit(json!({})).await;
    let running = other.claim().await;
    world
        .execute(&format!(
            "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where job_id = '{}'",
            text(&running["jobId"])
        ))
        .await;
    other.until(&running, |job| job["status"] == "pending").await;
    let late = other.submit(json!({"startBy": "2001-01-01T00:00:00Z"})).await;
    assert_eq!(other.ended(&late).await["errorDetails"]["code"], "start_by_passed");
    holder.rollback().await.unwrap();
}

#[tokio::test]
async fn a_job_that_is_handed_back_again_and_again_stays_within_the_limit_of_its_log() {
    let world = World::with(&[("JOBDOCK_MAX_LOG_BYTES", "1024")]).await;
    let job = world.submit(json!({})).await;
    for _ in 0..40 {
        world.report(&world.claim().await, "requeue", json!({})).await;
    }
    world.report(&world.claim().await, "fail", json!({"error": "Real."})).await;
    let log = world.under(&job, "/logs?limit=1000").await.ok()["items"].take();
    let kinds = pluck(&log, "kind");
    assert!(
        list(&log).len() < 40 && list(&kinds).iter().filter(|kind| *kind == "truncated").count() == 1,
        "{kinds}"
    );
    assert_eq!(list(&log).last().unwrap()["message"], "Attempt 1 ended: Real.");
}

#[tokio::test]
async fn a_jump_of_the_databases_clock_ends_no_healthy_attempt_and_gives_no_negative_duration() {
    let world = World::new().await;
    world.define("echo", json!({"timeoutSeconds": 100})).await;
    // These functions read a clock that the test can set, and that counts how often it is read.
    let settable_clock = "create schema skewed;
        create table skewed.skew as select interval '0' as by;
        create sequence skewed.readings;
        create function skewed.clock_timestamp() returns timestamptz
        return (select pg_catalog.clock_timestamp() + by from skewed.skew where nextval('skewed.readings') > 0);
        alter function jobdock.reap_attempts set search_path = skewed, jobdock, pg_catalog;
        create or replace function jobdock.clock_to_the_millisecond() returns timestamptz
        return (select date_trunc('milliseconds', pg_catalog.clock_timestamp() + by) from skewed.skew)";
    world.execute(settable_clock).await;
    let reaper_has_looked = async || {
        let readings =
            async || world.sql("select last_value from skewed.readings").await[0].as_i64().unwrap();
        let before = readings().await;
        eventually("the reaper has looked", async || readings().await >= before + 3).await;
    };
    let job = world.submit(json!({})).await;
    let claimed = world.claim_with(json!({"leaseSeconds": 60})).await.remove(0);
    reaper_has_looked().await;

    world.execute("update skewed.skew set by = '2 minutes'").await;
    reaper_has_looked().await;
    assert_has(&world.job(&job).await, json!({"status": "processing", "attempt": 1}));
    world.execute("update skewed.skew set by = '-2 minutes'").await;
    world.report(&claimed, "complete", json!({})).await;
    assert_has(&world.job(&job).await, json!({"status": "completed", "durationMs": 0}));
}

#[tokio::test]
async fn the_metrics_give_the_age_of_the_oldest_snapshot() {
    let world = World::new().await;
    let mut old = world.pool.begin().await.unwrap();
    execute(&mut old, "set transaction isolation level repeatable read; select pg_sleep(1)").await;
    let metrics = world.anonymous().get("/metrics").await.text;
    let age = metrics.lines().find_map(|line| line.strip_prefix("jobdock_oldest_snapshot_age_seconds "));
    assert!(age.unwrap().parse::<f64>().unwrap() >= 1.0, "{age:?}");
    old.rollback().await.unwrap();
}

#[tokio::test]
async fn a_claim_can_name_more_than_a_hundred_types() {
    let world = World::new().await;
    let types = Vec::from_iter((0..101).map(|n| format!("type_{n}")));
    for name in &types {
        world.define(name, json!({})).await;
    }
    let job = world.submit(json!({"type": "type_100"})).await;
    assert_eq!(world.claim_with(json!({"types": types})).await[0]["jobId"], job["jobId"]);
}

#[tokio::test]
async fn a_claim_costs_no_more_for_types_that_have_no_jobs() {
    let (_database, mut connection) = bare_queue().await;
    execute(
        &mut connection,
        "insert into jobdock.job_types (name) select 't' || n from generate_series(1, 500) n",
    )
    .await;
    let mut costs = Vec::new();
    for count in [10, 500] {
        let types = format!(
            "array(select name from jobdock.job_types where name >= 'echo' order by name limit {count})"
        );
        let types: String = sqlx::query_scalar(AssertSqlSafe(format!("select {types}::text")))
            .fetch_one(&mut connection)
            .await
            .unwrap();
        let claim = format!("select * from claim('{types}', null, 1, 600, 'worker')");
        costs.push(usual_cost(&mut connection, "select submit(array[request()])", &claim).await);
    }
    assert!(costs[1] <= costs[0] + 5, "{costs:?}");
}

#[tokio::test]
async fn idle_retention_costs_nothing_for_workspaces_that_have_nothing_to_remove() {
    let (_database, mut connection) = bare_queue().await;
    let step = "select jobdock.clean_up_workspace(id, 1000) from jobdock.workspaces_to_clean_up() id";
    let alone = usual_cost(&mut connection, "", step).await;
    let fill = "insert into jobdock.workspaces (id, name) select jobdock.new_id(), n from generate_series(1, 2000) n";
    execute(&mut connection, fill).await;
    let among_many = usual_cost(&mut connection, "", step).await;
    assert!(among_many <= alone + 10, "{among_many} buffers, and {alone} alone");
}

#[tokio::test]
async fn large_batches_are_freed_and_stopped_one_at_a_time_and_other_workspaces_come_in_between() {
    for (action, status) in [("complete", "completed"), ("fail", "failed")] {
        let (_database, mut connection) = bare_queue().await;
        let fill = format!(
            r#"select keep('gate', id) from submit(array[request('{{"type": "flow"}}')]);
            select jobdock.create_batch(main(), request(jsonb_build_object('options', jsonb_build_object(
                    'after', array[kept('gate')], 'onDependencyFailure', 'cancel'))),
                array_fill(request(), '{{1500}}'), true)
            from generate_series(1, 3);
            select jobdock.update_related_jobs(null, 1000);
            select jobdock.apply_reports(main(), array[
                jsonb_populate_record(report(job_id, lease, '{action}'), '{{"retry": false}}')])
            from claim('{{flow}}', null, 1, 600, 'worker');
            insert into jobdock.deferred_work (workspace_id, task, job_id)
            select id, 'tell_waiters', id from jobdock.workspaces where name = 'other'"#
        );
        execute(&mut connection, &fill).await;
        let mut last_served: Option<uuid::Uuid> = None;
        let mut after_each_round = Vec::new();
        for _ in 0..2 {
            let round = sqlx::query_scalar("select last_served from jobdock.update_related_jobs($1, 1000)");
            last_served = round.bind(last_served).fetch_one(&mut connection).await.unwrap();
            let left = "select (select count(*) from jobdock.pending_jobs where awaits = 'dependencies'),
                (select count(*) from jobdock.deferred_work where workspace_id <> main())";
            after_each_round
                .push(sqlx::query_as::<_, (i64, i64)>(left).fetch_one(&mut connection).await.unwrap());
        }
        assert_eq!(after_each_round, [(3000, 1), (3000, 0)], "after the gate has {status}");
    }
}
