use std::{env, fs};

use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Database;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases");

/// A folder of `tests/fixtures/releases`, whose README says what is in it.
pub struct Release {
    pub number: u32,
}

impl Release {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::since(1)
    }

    /// Oldest first. Each is announced as it is reached, so that a failure's output says which it was.
    pub fn since(first: u32) -> impl Iterator<Item = Self> {
        let names = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name());
        let mut numbers: Vec<u32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        numbers.retain(|number| *number >= first);
        assert!(!numbers.is_empty());
        numbers.sort();
        if let Ok(only) = env::var("JOBDOCK_TEST_RELEASE") {
            numbers.retain(|number| number.to_string() == only);
        }
        numbers.into_iter().inspect(|number| println!("against release {number}")).map(Self::numbered)
    }

    pub fn numbered(number: u32) -> Self {
        Self { number }
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(format!("{FOLDER}/{}/{file}", self.number)).unwrap()
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> T {
        serde_json::from_str(&self.text(file)).unwrap()
    }

    /// The database as the release left it, and then as `changes` do.
    pub async fn restore(&self, changes: &str) -> Database {
        let database = Database::create();
        let mut connection = PgConnection::connect(&database.url).await.unwrap();
        let statements = self.text("database.sql") + changes;
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        database
    }
}
