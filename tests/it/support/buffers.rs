use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection};

/// Runs the statement, and gives the shared blocks that it hit or read, those of the functions it calls
/// included. Unlike a time, this cost is the same on a busy machine.
///
/// Warm the connection first, since a function's first call also reads the catalogue.
pub async fn buffers_touched(connection: &mut PgConnection, statement: &str) -> u64 {
    let explain = AssertSqlSafe(format!("explain (analyze, buffers, format json) {statement}"));
    let explained: Value = sqlx::query_scalar(explain).fetch_one(connection).await.unwrap();
    let blocks = |kind: &str| explained[0]["Plan"][kind].as_u64().unwrap();
    blocks("Shared Hit Blocks") + blocks("Shared Read Blocks")
}
