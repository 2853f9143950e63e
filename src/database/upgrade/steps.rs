//! The steps of an upgrade. Each looks again whether it is needed, since another server may have taken it meanwhile.

use std::{fmt, sync::LazyLock};

use anyhow::{Context, ensure};
use include_dir::{Dir, include_dir};
use sqlx::{
    PgConnection, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
    postgres::types::Oid,
};

use super::routines::{Routines, SqlFile, sql_files};

static MIGRATION_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/migrations");

static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    let migration = |SqlFile { name, text }| {
        let (version, title) =
            name.trim_end_matches(".sql").split_once('_').expect("a name like 0001_title.sql");
        let version = version.parse().expect("a name that begins with a number");
        Migration::new(
            version,
            title.replace('_', " ").into(),
            MigrationType::Simple,
            text.into_sql_str(),
            false,
        )
    };
    let mut migrator =
        Migrator::with_migrations(sql_files(&MIGRATION_FILES).into_iter().map(migration).collect());
    migrator.dangerous_set_table_name("jobdock.migrations");
    // Each step has a lock of its own, and a newer server's migrations are no reason to refuse.
    migrator.set_locking(false).set_ignore_missing(true);
    migrator
});

pub enum Step<'a> {
    /// Makes the schema and its list of migrations, and checks that none on the list has been edited.
    Prepare,
    Migration(i64),
    Foundations(&'a Routines),
    View(&'a Routines, &'a SqlFile),
    /// All at once, because they call each other. Replacing a function locks no table.
    Functions(&'a Routines),
    /// Gives the functions back the settings and privileges that a restore may have lost.
    Repair,
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Prepare => write!(formatter, "prepare the schema jobdock"),
            Self::Migration(version) => write!(formatter, "apply migration {version}"),
            Self::View(_, file) => write!(formatter, "install {}", file.name),
            Self::Foundations(_) | Self::Functions(_) => write!(formatter, "install Jobdock's functions"),
            Self::Repair => write!(formatter, "check the settings and privileges of Jobdock's functions"),
        }
    }
}

pub async fn pending_migrations(connection: &mut PgConnection) -> sqlx::Result<Vec<Step<'static>>> {
    let applied = last_migration(connection).await?;
    let versions = MIGRATOR.iter().map(|migration| migration.version);
    Ok(versions.filter(|version| *version > applied).map(Step::Migration).collect())
}

pub async fn pending_routines<'a>(
    routines: &'a Routines,
    connection: &mut PgConnection,
) -> sqlx::Result<Vec<Step<'a>>> {
    if !are_outdated(routines, connection).await? {
        return Ok(Vec::new());
    }
    let views = routines.views.iter().map(|file| Step::View(routines, file));
    Ok([Step::Foundations(routines)].into_iter().chain(views).chain([Step::Functions(routines)]).collect())
}

impl Step<'_> {
    pub async fn run(&self, connection: &mut PgConnection) -> anyhow::Result<()> {
        match *self {
            Self::Prepare => prepare(connection).await,
            Self::Migration(version) => Ok(MIGRATOR.run_direct(Some(version), connection, false).await?),
            Self::Foundations(routines) | Self::View(routines, _) | Self::Functions(routines)
                if !are_outdated(routines, connection).await? =>
            {
                Ok(())
            }
            Self::Foundations(routines) => {
                // The revision goes up first, so that from here on an older server keeps out.
                mark_installed(routines.revision, "", connection).await?;
                install(&routines.foundations, connection).await
            }
            Self::View(_, file) => install_view(file, connection).await,
            Self::Functions(routines) => install_functions(routines, connection).await,
            Self::Repair => repair(None, connection).await,
        }
    }
}

async fn prepare(connection: &mut PgConnection) -> anyhow::Result<()> {
    // Unlike `if not exists`, this needs no right to create schemas when the schema was made for us.
    sqlx::raw_sql(
        "do $$ begin if to_regnamespace('jobdock') is null then create schema jobdock; end if; end $$",
    )
    .execute(&mut *connection)
    .await?;
    MIGRATOR.run_direct(Some(0), &mut *connection, false).await?;
    let applied = last_migration(connection).await?;
    Ok(MIGRATOR.run_direct(Some(applied), connection, false).await?)
}

async fn last_migration(connection: &mut PgConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("select coalesce(max(version), 0) from jobdock.migrations").fetch_one(connection).await
}

/// Two builds of one revision can differ while it is unreleased, and then the later to start has its way.
async fn are_outdated(routines: &Routines, connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("select revision <= $1 and checksum <> $2 from jobdock.routines")
        .bind(routines.revision)
        .bind(&routines.checksum)
        .fetch_one(connection)
        .await
}

async fn mark_installed(revision: i32, checksum: &str, connection: &mut PgConnection) -> sqlx::Result<()> {
    let query = sqlx::query("update jobdock.routines set revision = $1, checksum = $2");
    query.bind(revision).bind(checksum).execute(connection).await.map(drop)
}

async fn install(files: &[SqlFile], connection: &mut PgConnection) -> anyhow::Result<()> {
    for file in files {
        sqlx::raw_sql(file.text)
            .execute(&mut *connection)
            .await
            .with_context(|| format!("in {}", file.name))?;
    }
    Ok(())
}

async fn install_view(file: &SqlFile, connection: &mut PgConnection) -> anyhow::Result<()> {
    let noted = sqlx::query(
        "insert into jobdock.installed_views as installed (file_name, checksum) values ($1, $2)
        on conflict (file_name) do update set checksum = $2 where installed.checksum <> $2",
    );
    if noted.bind(file.name).bind(file.checksum()).execute(&mut *connection).await?.rows_affected() > 0 {
        sqlx::raw_sql(file.text).execute(connection).await?;
    }
    Ok(())
}

async fn install_functions(routines: &Routines, connection: &mut PgConnection) -> anyhow::Result<()> {
    let earlier: Vec<Oid> =
        sqlx::query_scalar("select oid from pg_proc where pronamespace = 'jobdock'::regnamespace")
            .fetch_all(&mut *connection)
            .await?;
    install(&routines.functions, connection).await?;
    mark_installed(routines.revision, &routines.checksum, connection).await?;
    sqlx::query("select jobdock.extend_grants_of_servers()").execute(&mut *connection).await?;
    repair(Some(earlier), &mut *connection).await?;
    // Both need the functions' final privileges and settings.
    sqlx::query("select jobdock.retire_first_submit(), jobdock.repair_queue_heads()")
        .execute(connection)
        .await?;
    Ok(())
}

async fn repair(earlier_functions: Option<Vec<Oid>>, connection: &mut PgConnection) -> anyhow::Result<()> {
    let is_installed = sqlx::query_scalar("select to_regproc('jobdock.steer_planner') is not null");
    let is_installed: bool = is_installed.fetch_one(&mut *connection).await?;
    ensure!(is_installed, "a newer version has begun to upgrade this database, and must finish first");
    let query = sqlx::query("select jobdock.steer_planner(), jobdock.close_functions($1)");
    query.bind(earlier_functions).execute(connection).await?;
    Ok(())
}
