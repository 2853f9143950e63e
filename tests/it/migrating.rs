//! What an upgrade does to the schema, to roles, and to what users have built on it. `versions.rs` checks how it
//! meets other servers, and `upgrades/` what it does to the data of a release.

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::support::*;

fn migrate(url: &str) {
    stdout(on_database(url).arg("migrate").output().unwrap());
}

async fn first_value(url: &str, query: &str) -> Value {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("select to_json(({query}))")));
    query.fetch_one(&mut PgConnection::connect(url).await.unwrap()).await.unwrap()
}

#[tokio::test]
async fn an_upgrade_leaves_just_the_functions_views_types_and_triggers_of_a_new_database() {
    let derived = "select array(
        select oid::regprocedure::text from pg_proc where pronamespace = 'jobdock'::regnamespace
        union all
        select relname from pg_class where relnamespace = 'jobdock'::regnamespace and relkind in ('v', 'c')
        union all
        select pg_get_triggerdef(oid) from pg_trigger where not tgisinternal and tgname <> 'note_changed_rows'
        order by 1)";
    let fresh = Database::create();
    migrate(&fresh.url);
    let expected = first_value(&fresh.url, derived).await;
    for release in Release::all() {
        let database = release.restore("").await;
        migrate(&database.url);
        assert_eq!(first_value(&database.url, derived).await, expected);
    }
}

#[tokio::test]
async fn an_upgrade_drops_a_function_that_only_the_version_before_had() {
    let mut world = World::new().await;
    let earlier_version = "create function jobdock.bygone(job jobdock.jobs) returns int return 1;
        update jobdock.installation set internal_names = internal_names || array['routine bygone(jobs)']";
    world.execute(earlier_version).await;
    world.upgrade().await;
    assert_eq!(world.count("pg_proc where proname = 'bygone'").await, 0);
}

/// The role `jobdock` has that schema first on its search path, so an operator's objects easily land there.
#[tokio::test]
async fn users_own_views_and_functions_survive_also_inside_the_schema() {
    let own = "create view jobdock.mine as select type, count(*) from jobdock.job_overview group by type;
        create function jobdock.stop(job uuid) returns text return jobdock.cancel(job);
        create function jobdock.success(rate numeric) returns boolean return rate > 0.5";
    for release in Release::all() {
        let database = release.restore(own).await;
        let counted = "select sum(count) from jobdock.mine";
        let before = first_value(&database.url, counted).await;
        migrate(&database.url);
        assert_eq!(first_value(&database.url, counted).await, before);
        let stop = "select jobdock.stop(job_id) from jobdock.job_overview where status = 'failed' limit 1";
        assert_eq!(first_value(&database.url, stop).await, "not_active");

        // Jobdock has a function of this name too, both in the release and today.
        let outdate = sqlx::query("update jobdock.installation set version = '0.2.9'");
        outdate.execute(&mut PgConnection::connect(&database.url).await.unwrap()).await.unwrap();
        migrate(&database.url);
        assert_eq!(first_value(&database.url, "select jobdock.success(0.9)").await, true);
    }
}

#[tokio::test]
async fn an_upgrade_that_would_break_a_users_view_names_it_and_changes_nothing() {
    for release in Release::all() {
        let database = release.restore("create view public.peek as select id from jobdock.spec_rows").await;
        let state =
            "select array[(select max(version) from jobdock.migrations), count(*)] from jobdock.job_overview";
        let before = first_value(&database.url, state).await;
        let refusal = on_database(&database.url).arg("migrate").output().unwrap();
        let message = String::from_utf8(refusal.stderr).unwrap();
        assert!(
            !refusal.status.success() && message.contains("view public.peek depends on view spec_rows"),
            "{message}"
        );
        assert_eq!(first_value(&database.url, state).await, before);
    }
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
        connection.execute(CHECKS_OF_STATES).await.unwrap();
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
async fn an_operators_function_that_an_upgrade_adds_is_closed_and_one_that_was_opened_stays_open() {
    let mut world = World::new().await;
    world.execute("drop function jobdock.reject; grant execute on function jobdock.submit to public").await;
    world.upgrade().await;
    let open = "select proname from pg_proc where pronamespace = 'jobdock'::regnamespace
        and has_function_privilege('public', oid, 'execute') order by proname";
    assert_eq!(world.sql(open).await, ["is_held", "may_reach", "note_changed_rows", "queue_state", "submit"]);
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
