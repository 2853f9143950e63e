//! The tables, which change by the files in `migrations/`.

use std::sync::LazyLock;

use sqlx::{
    PgConnection,
    migrate::{MigrateError, Migrator},
};

static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    let mut migrator = sqlx::migrate!();
    migrator.dangerous_set_table_name("jobdock.migrations");
    // The upgrade has a lock of its own, which also works behind a transaction pooler.
    migrator.set_locking(false);
    migrator
});

pub fn latest() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// Also checks that none that was applied has been edited since.
pub async fn apply_pending(connection: &mut PgConnection) -> Result<(), MigrateError> {
    MIGRATOR.run_direct(None, connection, false).await
}

/// For a database that has data, where a migration may take a while.
pub async fn apply_with_progress(connection: &mut PgConnection) -> Result<(), MigrateError> {
    let applied: i64 =
        sqlx::query_scalar("select max(version) from migrations").fetch_one(&mut *connection).await?;
    let pending = Vec::from_iter(MIGRATOR.iter().filter(|migration| migration.version > applied));
    for (step, migration) in (1..).zip(&pending) {
        tracing::info!("upgrading, step {step} of {}: {}", pending.len(), migration.description);
        MIGRATOR.run_direct(Some(migration.version), &mut *connection, false).await?;
    }
    Ok(())
}

pub async fn make_installation_table(connection: &mut PgConnection) -> Result<(), MigrateError> {
    MIGRATOR.run_direct(Some(0), connection, false).await
}
