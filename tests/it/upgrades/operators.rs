//! What an operator has built on the views and functions of docs/operate/psql.md.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{Upgraded, first_value};
use crate::support::*;

fn documented_views(release: &Release) -> Vec<String> {
    release.json::<Value>("operator-sql.json")["views"].as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn an_operators_own_views_and_functions_go_on_working() {
    // PostgreSQL binds a body of this form to what it calls, so that `drop … cascade` would take it along.
    let functions = "
        create function own.order_chore(n int) returns uuid
            return jobdock.submit('acme', 'chore', jsonb_build_object('n', n));
        create function own.cancel_all(of_type text) returns setof text
        begin atomic
            select jobdock.cancel(job_id) from jobdock.job_overview where type = of_type and status = 'pending';
        end;";
    for release in Release::all() {
        let views = documented_views(&release);
        let copy = |view| format!("create view own.{view} as select * from jobdock.{view};");
        let own = format!("create schema own; {} {functions}", String::from_iter(views.iter().map(copy)));
        let upgraded = Upgraded::working(&release, &own).await;

        for view in views {
            let rows = upgraded.sql(&format!("select count(own) from own.{view} own")).await.unwrap();
            // Retention forgets a worker after a day, and only later records put that off.
            assert!(
                rows != 0 || (release.number, view.as_str()) == (1, "worker_overview"),
                "{view} is empty"
            );
        }
        let ordered = json!({"jobId": upgraded.sql("select own.order_chore(7)").await.unwrap()});
        assert_has(&upgraded.job(&ordered).await, json!({"status": "pending", "input": {"n": 7}}));
        let answers =
            upgraded.sql("select array_agg(distinct answer) from own.cancel_all('chore') answer").await;
        assert_eq!(answers.unwrap(), json!(["accepted"]));
        assert_eq!(upgraded.job(&ordered).await["status"], "cancelled");
    }
}

#[tokio::test]
async fn a_role_keeps_its_grants_and_gains_none() {
    for release in Release::all() {
        let role = format!("app_{}", uuid::Uuid::new_v4().simple());
        let mut granted_views = documented_views(&release);
        granted_views.retain(|view| view != "usage_overview");
        let grants = format!(
            "create role {role} login; grant usage on schema jobdock to {role};
            grant select on jobdock.{} to {role};
            grant select (day) on jobdock.usage_overview to {role};
            grant execute on function jobdock.submit, jobdock.cancel to {role}",
            granted_views.join(", jobdock.")
        );
        let upgraded = Upgraded::working(&release, &grants).await;
        let as_role = upgraded.database.url.replace("user=jobdock", &format!("user={role}"));
        let mut app = PgConnection::connect(&as_role).await.unwrap();

        for view in granted_views {
            let read = first_value(&mut app, &format!("select count(seen) from jobdock.{view} seen")).await;
            read.unwrap_or_else(|error| panic!("{view}: {error}"));
        }
        first_value(&mut app, "select max(day) from jobdock.usage_overview").await.unwrap();
        let job_id = first_value(&mut app, "select jobdock.submit('acme', 'chore')").await.unwrap();
        first_value(&mut app, &format!("select jobdock.cancel('{}')", text(&job_id))).await.unwrap();
        let job = upgraded.job(&json!({"jobId": job_id})).await;
        assert_has(&job, json!({"status": "cancelled", "createdBy": role}));

        let held = upgraded.job_named("undecided");
        let release_held = format!("select jobdock.release('{}')", text(&held["jobId"]));
        for query in [&release_held, "select max(type) from jobdock.usage_overview"] {
            let refusal = first_value(&mut app, query).await.unwrap_err().to_string();
            assert!(refusal.contains("permission denied"), "{query}: {refusal}");
        }

        app.close().await.unwrap();
        let mut admin = PgConnection::connect(&upgraded.database.url).await.unwrap();
        let forget = AssertSqlSafe(format!("drop owned by {role}; drop role {role}"));
        sqlx::raw_sql(forget).execute(&mut admin).await.unwrap();
    }
}
