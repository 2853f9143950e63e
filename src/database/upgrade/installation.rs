//! Which version a database has, and whether another waits to upgrade it.

use anyhow::{bail, ensure};
use chrono::{DateTime, Utc};
use semver::Version;
use sqlx::{PgConnection, PgExecutor};

use super::{migrations, routines::Routines};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What versions 0.1.0 and 0.2.0 installed, as they kept no list of it. Each line begins with the kind of its names.
const UNLISTED_NAMES: &str = include_str!("unlisted_names.txt");

#[derive(sqlx::FromRow)]
pub struct Installation {
    pub version: String,
    checksum: String,
    pub installed_at: DateTime<Utc>,
    /// The version of a server that is asking the others to leave.
    pub upgrade_to: Option<String>,
    last_migration: i64,
}

impl Installation {
    /// `None` before the first upgrade that makes the table.
    pub(super) async fn find(connection: &mut PgConnection) -> sqlx::Result<Option<Self>> {
        let has_table = sqlx::query_scalar("select to_regclass('jobdock.installation') is not null");
        match has_table.fetch_one(&mut *connection).await? {
            true => Self::read(connection).await.map(Some),
            false => Ok(None),
        }
    }

    /// A request to leave lapses soon after the server that made it has given up.
    pub(in crate::database) async fn read(executor: impl PgExecutor<'_>) -> sqlx::Result<Self> {
        let query = sqlx::query_as(
            "select version, checksum, installed_at, (select max(version) from jobdock.migrations) as last_migration,
                case when upgrade_asked_at > clock_timestamp() - interval '5 seconds' then upgrade_to end as upgrade_to
            from jobdock.installation",
        );
        query.fetch_one(executor).await
    }

    /// Fails for a database that belongs to a newer version, or is about to.
    pub(super) fn is_current(&self, routines: &Routines) -> anyhow::Result<bool> {
        let Self { version, last_migration, .. } = self;
        ensure!(
            Version::parse(version)? <= Version::parse(VERSION)? && *last_migration <= migrations::latest(),
            "Jobdock {version} has upgraded this database, to migration {last_migration}. This is Jobdock {VERSION}, \
            which knows {}. Run the newer version, or restore a backup from before the upgrade",
            migrations::latest()
        );
        let is_current = version == VERSION
            && self.checksum == routines.checksum()
            && *last_migration == migrations::latest();
        match &self.upgrade_to {
            Some(next) if is_current || Version::parse(next)? > Version::parse(VERSION)? => {
                bail!("Jobdock {next} is about to upgrade this database. This is Jobdock {VERSION}")
            }
            _ => Ok(is_current),
        }
    }
}

pub async fn internal_names(
    installed: Option<&Installation>,
    connection: &mut PgConnection,
) -> sqlx::Result<Vec<String>> {
    match installed {
        Some(_) => sqlx::query_scalar("select internal_names from installation").fetch_one(connection).await,
        None => {
            let lines = UNLISTED_NAMES.lines().filter_map(|line| line.split_once(' '));
            Ok(lines
                .flat_map(|(kind, names)| names.split(' ').map(move |name| format!("{kind} {name}")))
                .collect())
        }
    }
}

pub async fn ask_servers_to_leave(connection: &mut PgConnection) -> sqlx::Result<()> {
    let query = sqlx::query("update installation set upgrade_to = $1, upgrade_asked_at = clock_timestamp()");
    query.bind(VERSION).execute(connection).await.map(drop)
}

pub async fn record(routines: &Routines, connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query("delete from installation").execute(&mut *connection).await?;
    let query = sqlx::query(
        "insert into installation (version, checksum, internal_names, installed_at)
        values ($1, $2, $3, clock_timestamp())",
    );
    query.bind(VERSION).bind(routines.checksum()).bind(routines.internal_names()).execute(connection).await?;
    Ok(())
}
