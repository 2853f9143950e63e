//! Which version a database has, and whether another waits to upgrade it.

use anyhow::{bail, ensure};
use chrono::{DateTime, Utc};
use semver::Version;
use sqlx::{PgConnection, PgExecutor};

use super::{migrations, routines::Routines};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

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

pub async fn ask_servers_to_leave(connection: &mut PgConnection) -> sqlx::Result<()> {
    let query = sqlx::query("update installation set upgrade_to = $1, upgrade_asked_at = clock_timestamp()");
    query.bind(VERSION).execute(connection).await.map(drop)
}

/// Follows the installation at once, as it tells Jobdock's functions from a user's of the same name by their age.
pub async fn record(routines: &Routines, connection: &mut PgConnection) -> sqlx::Result<()> {
    let query = sqlx::query(
        "update installation
        set version = $1, checksum = $2, installed_at = clock_timestamp(), upgrade_to = null,
            internal_names = $3 || array(
                select format('routine %s(%s)', proname, oidvectortypes(proargtypes)) from pg_proc
                where proname = any ($4) and xmin = pg_current_xact_id()::xid)",
    );
    let query = query.bind(VERSION).bind(routines.checksum()).bind(routines.internal_names());
    query.bind(routines.internal_functions()).execute(connection).await.map(drop)
}
