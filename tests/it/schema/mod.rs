//! `schema.sql` shows today's tables in one place.

use std::{env, fs};

use sqlx::{Connection, Executor, PgConnection};

use crate::support::*;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schema.sql");
const HEADER: &str = "\
-- Today's tables, as all of migrations/ leaves them. This file is for reading: nothing runs it. The functions and views
-- are in src/. To write it again, run `UPDATE_SCHEMA=1 cargo test schema::`.
";

async fn schema_after_migrating(database: &Database) -> String {
    stdout(on_database(&database.url).arg("migrate").output().unwrap());
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    connection.execute("set search_path = jobdock").await.unwrap();
    let described: String =
        sqlx::query_scalar(include_str!("describe.sql")).fetch_one(&mut connection).await.unwrap();
    HEADER.to_owned() + &described
}

#[track_caller]
fn assert_same(expected: &str, actual: &str, advice: &str) {
    assert!(
        expected == actual,
        "{advice}\n{}",
        similar::TextDiff::from_lines(expected, actual).unified_diff()
    );
}

#[tokio::test]
async fn the_schema_file_is_fresh() {
    let schema = schema_after_migrating(&Database::create()).await;
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(PATH, &schema).unwrap();
    }
    assert_same(&fs::read_to_string(PATH).unwrap(), &schema, "Run `UPDATE_SCHEMA=1 cargo test schema::`.");
}

#[tokio::test]
async fn an_upgraded_database_has_the_tables_of_a_new_one() {
    let fresh = schema_after_migrating(&Database::create()).await;
    for release in Release::all() {
        assert_same(&fresh, &schema_after_migrating(&release.restore("").await).await, "They differ.");
    }
}
