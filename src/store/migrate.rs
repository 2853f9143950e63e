//! Bringing a database up to date: tables by migrations, functions and views by reapplying `sql/`.

use anyhow::{Context, ensure};
use aws_lc_rs::digest;
use include_dir::{Dir, include_dir};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};

static ROUTINES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/sql");

/// Raise this in each release that changes `sql/`. A binary leaves a higher revision alone.
const ROUTINES_REVISION: i32 = 1;

/// One transaction under one lock: replicas can start together, also behind a transaction pooler.
pub(super) async fn run(options: &PgConnectOptions) -> anyhow::Result<()> {
    let mut connection = options.connect().await.context("cannot connect to PostgreSQL")?;
    let (version, encoding): (i32, String) = sqlx::query_as(
        "select current_setting('server_version_num')::int, current_setting('server_encoding')",
    )
    .fetch_one(&mut connection)
    .await?;
    ensure!(version >= 150_000, "Jobdock needs PostgreSQL 15 or later, and this is {}", version / 10_000);
    ensure!(
        encoding == "UTF8",
        "Jobdock needs a database with the encoding UTF8, and this one has {encoding}"
    );

    let mut transaction = connection.begin().await?;
    sqlx::raw_sql(
        "set local client_min_messages = error;
        select pg_advisory_xact_lock(hashtext('jobdock.migrate'), 0);
        do $$ begin
            -- Unlike `if not exists`, this needs no CREATE right when the schema was made for us.
            if to_regnamespace('jobdock') is null then create schema jobdock; end if;
        end $$",
    )
    .execute(&mut *transaction)
    .await?;
    let mut migrator = sqlx::migrate!();
    migrator.dangerous_set_table_name("jobdock.migrations");
    migrator.set_locking(false).set_ignore_missing(true);
    migrator.run_direct(None, &mut *transaction, false).await.context("cannot migrate the database")?;
    install_routines(&mut transaction).await.context("cannot install Jobdock's functions and views")?;
    transaction.commit().await?;
    Ok(connection.close().await?)
}

async fn install_routines(connection: &mut PgConnection) -> sqlx::Result<()> {
    let mut files: Vec<_> = ROUTINES.files().collect();
    files.sort_by_key(|file| file.path());
    let script: String = files.iter().filter_map(|file| file.contents_utf8()).collect();
    let checksum = hex::encode(digest::digest(&digest::SHA256, script.as_bytes()));

    let outdated = sqlx::query(
        "update jobdock.routines set revision = $1, checksum = $2 where revision <= $1 and checksum <> $2",
    )
    .bind(ROUTINES_REVISION)
    .bind(checksum)
    .execute(&mut *connection)
    .await?;
    if outdated.rows_affected() > 0 {
        sqlx::raw_sql(AssertSqlSafe(format!("set local search_path = jobdock;\n{script}")))
            .execute(connection)
            .await?;
    }
    Ok(())
}
