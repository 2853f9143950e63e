//! The views and functions that docs/operate/psql.md offers. The rest of the schema is internal.

use std::collections::BTreeMap;

use serde::Deserialize;
use sqlx::{Connection, PgConnection, types::Json};

use super::{assert_lost, assert_nothing_lost};
use crate::support::*;

const CATALOGUE: &str = "select json_build_object(
    'views', (
        select json_object_agg(relname, array(
            select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
            where attrelid = pg_class.oid and attnum > 0 order by attnum))
        from pg_class where relnamespace = 'jobdock'::regnamespace and relkind = 'v'),
    'functions', (
        select json_object_agg(proname, json_build_object(
            'arguments', string_to_array(pg_get_function_arguments(oid), ', '),
            'result', pg_get_function_result(oid)))
        from pg_proc where pronamespace = 'jobdock'::regnamespace and prokind = 'f'))";

#[derive(Deserialize)]
struct Catalogue {
    /// Each column's name and type.
    views: BTreeMap<String, Vec<String>>,
    functions: BTreeMap<String, Function>,
}

#[derive(Deserialize)]
struct Function {
    arguments: Vec<String>,
    result: String,
}

impl Function {
    /// It may gain arguments with defaults at its end, since every call still means the same.
    fn stands_in_for(&self, released: &Self) -> bool {
        let gained = self.arguments.strip_prefix(released.arguments.as_slice());
        self.result == released.result
            && gained.is_some_and(|gained| gained.iter().all(|argument| argument.contains(" DEFAULT ")))
    }
}

async fn losses(release: &Release, database: &Database) -> Vec<String> {
    let released: Catalogue = release.json("operator-sql.json");
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    let Json::<Catalogue>(current) = sqlx::query_scalar(CATALOGUE).fetch_one(&mut connection).await.unwrap();

    let mut losses = Vec::new();
    for (name, columns) in &released.views {
        let is_lost = |column: &&String| current.views.get(name).is_none_or(|today| !today.contains(column));
        losses.extend(columns.iter().filter(is_lost).map(|column| format!("{name} lost {column}")));
    }
    for (name, function) in &released.functions {
        if !current.functions.get(name).is_some_and(|today| today.stands_in_for(function)) {
            losses.push(format!(
                "{name} lost ({}) returns {}",
                function.arguments.join(", "),
                function.result
            ));
        }
    }
    losses
}

fn migrate(database: &Database) {
    stdout(on_database(&database.url).arg("migrate").output().unwrap());
}

#[tokio::test]
async fn an_upgraded_database_keeps_the_operators_views_and_functions() {
    for release in Release::all() {
        let database = release.restore("").await;
        migrate(&database);
        assert_nothing_lost(losses(&release, &database).await);
    }
}

#[tokio::test]
async fn a_new_database_has_the_operators_views_and_functions_of_every_release() {
    let database = Database::create();
    migrate(&database);
    for release in Release::all() {
        assert_nothing_lost(losses(&release, &database).await);
    }
}

#[tokio::test]
async fn a_lost_column_or_a_changed_signature_is_noticed_and_an_optional_argument_is_no_loss() {
    let damage = "
        alter view jobdock.usage_overview rename column day to date;
        drop function jobdock.cancel, jobdock.retry, jobdock.release, jobdock.reject;
        create function jobdock.cancel(job_id uuid) returns boolean return true;
        create function jobdock.retry(job_id uuid, resume boolean) returns uuid return job_id;
        create function jobdock.release(job_id uuid, reason text = null, edit json = null) returns uuid return job_id";
    let release = Release::numbered(2);
    let losses = losses(&release, &release.restore(damage).await).await;

    let expected = [
        "usage_overview lost day date",
        "cancel lost (job_id uuid) returns text",
        "retry lost",
        "reject lost",
    ];
    assert_eq!(losses.len(), expected.len(), "{losses:#?}");
    for loss in expected {
        assert_lost(losses.clone(), loss);
    }
}
