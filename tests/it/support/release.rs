use std::{fs, path::PathBuf};

use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Database;

/// A folder of `tests/fixtures/releases`, whose README says what is in it.
pub struct Release(PathBuf);

impl Release {
    /// Each is announced as it is reached, so that a failure's output says which it was.
    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases")).unwrap();
        let mut folders: Vec<_> =
            entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
        assert!(!folders.is_empty());
        folders.sort();
        folders.into_iter().inspect(|folder| println!("against {}", folder.display())).map(Self)
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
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
