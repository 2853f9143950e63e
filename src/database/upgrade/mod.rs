//! Brings a database up to date. One version of Jobdock serves it at a time.
//!
//! An upgrade waits until the other servers have left. It is then one transaction, so the database is always wholly of
//! one version: it drops the internal functions and views, applies the migrations, and installs today's functions.

mod installation;
mod migrations;
mod routines;
mod sessions;

use std::{
    error::Error,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use sqlx::{Connection, PgConnection, migrate::MigrateError, postgres::PgDatabaseError};

pub use self::routines::Script;
pub(crate) use self::routines::scripts;
pub(super) use self::{installation::Installation, sessions::introduce};
use self::{
    installation::VERSION,
    routines::{Grants, Routines},
    sessions::{LockHolder, Sessions},
};
use super::{
    Connector,
    errors::{LOCK_TIMEOUT_OR_DEADLOCK, has_state},
};

const PAUSE: Duration = Duration::from_millis(250);
/// Users' own calls queue behind an upgrade that waits for a lock, so it lets them through in between.
const PAUSE_FOR_A_LOCK: Duration = Duration::from_secs(1);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(15);
/// Longer than the sessions of a process that has just ended go on counting as a server's.
const PATIENCE_WITH_SERVERS: Duration = Duration::from_secs(4);

/// What to do about the servers that are running on a database that needs an upgrade.
#[derive(Clone, Copy, PartialEq)]
pub enum RunningServers {
    Replace,
    /// For a command that is not meant to stop them, and fails instead.
    LeaveAlone,
}

struct Upgrade {
    routines: Routines,
    sessions: Sessions,
    running_servers: RunningServers,
    began: Instant,
    /// Those that were in the way at the last look.
    open_transactions: Option<Vec<String>>,
}

enum Progress {
    Done(Installation),
    WaitingFor(String),
}

pub(super) async fn run(
    connector: &Connector,
    scripts: &[&'static [Script]],
    running_servers: RunningServers,
) -> anyhow::Result<Installation> {
    let connected = connector.connect().await.map_err(|error| match error {
        sqlx::Error::Io(cause) => anyhow::Error::from(cause),
        error => error.into(),
    });
    let mut connection = connected.context("cannot connect to PostgreSQL")?;
    let mut upgrade = Upgrade {
        routines: Routines::gather(scripts),
        sessions: Sessions::watch(&mut connection).await?,
        running_servers,
        began: Instant::now(),
        open_transactions: None,
    };
    check_server(&mut connection).await?;

    let mut next_complaint = Instant::now() + PAUSE;
    loop {
        let mut transaction = connection.begin().await?;
        let (obstacle, pause) = match upgrade.attempt(&mut transaction).await {
            Ok(Progress::Done(installation)) => {
                transaction.commit().await?;
                connection.close().await?;
                return Ok(installation);
            }
            Ok(Progress::WaitingFor(obstacle)) => {
                transaction.commit().await?;
                (obstacle, PAUSE)
            }
            Err(error) if is_about_a_lock(&error) => {
                transaction.rollback().await?;
                let holders = upgrade.sessions.lock_holders(&mut connection).await?;
                (transaction_of(holders.first()), PAUSE_FOR_A_LOCK)
            }
            Err(error) => bail!(explain(&error)),
        };
        if Instant::now() >= next_complaint {
            tracing::warn!("the upgrade to {VERSION} waits for {obstacle}");
            next_complaint = Instant::now() + COMPLAINT_INTERVAL;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn check_server(connection: &mut PgConnection) -> anyhow::Result<()> {
    let (version, encoding, is_read_only): (i32, String, bool) = sqlx::query_as(
        "select current_setting('server_version_num')::int, current_setting('server_encoding'),
            current_setting('transaction_read_only')::boolean",
    )
    .fetch_one(connection)
    .await?;
    ensure!(version >= 150_000, "Jobdock needs PostgreSQL 15 or later, and this is {}", version / 10_000);
    ensure!(
        encoding == "UTF8",
        "Jobdock needs a database with the encoding UTF8, and this one has {encoding}"
    );
    ensure!(!is_read_only, "the database is read-only. DATABASE_URL must lead to the primary");
    Ok(())
}

impl Upgrade {
    async fn attempt(&mut self, connection: &mut PgConnection) -> anyhow::Result<Progress> {
        begin(connection).await?;
        let installed = Installation::find(connection).await?;
        let grants = Grants::read(connection).await?;
        if installed.as_ref().map_or(Ok(false), |installed| installed.is_current(&self.routines))? {
            migrations::apply_pending(connection).await?;
            routines::secure(&grants.trusted_functions(connection).await?, connection).await?;
        } else if let Some(obstacle) = self.clear_the_way(installed.as_ref(), connection).await? {
            return Ok(Progress::WaitingFor(obstacle));
        } else {
            let replaced = self.replace(&grants, connection).await;
            replaced.context("cannot upgrade the database, which stays as it was")?;
        }
        Ok(Progress::Done(Installation::read(connection).await?))
    }

    /// Says what is still in the way.
    async fn clear_the_way(
        &mut self,
        installed: Option<&Installation>,
        connection: &mut PgConnection,
    ) -> anyhow::Result<Option<String>> {
        if !has_tables(connection).await? {
            return Ok(None);
        }
        require_owner(connection).await?;
        let servers = self.sessions.servers(connection).await?.join("; ");
        if servers.is_empty() {
            let was_needed = routines::make_calls_wait_early(connection).await?;
            return Ok(was_needed.then(|| "calls in SQL that are under way".into()));
        }
        if self.running_servers == RunningServers::LeaveAlone {
            ensure!(
                self.began.elapsed() < PATIENCE_WITH_SERVERS,
                "this is Jobdock {VERSION}, and servers of an earlier version are using the database: {servers}. Run \
                this command with their version, or upgrade with `jobdock serve` or `jobdock migrate`"
            );
        } else if let Some(holder) = self.lasting_transaction(connection).await? {
            return Ok(Some(transaction_of(Some(&holder))));
        } else if installed.is_some() {
            installation::ask_servers_to_leave(connection).await?;
            return Ok(Some(format!("these servers to leave: {servers}")));
        }
        Ok(Some(format!("you to stop these servers: {servers}")))
    }

    /// Servers are not sent away while there is one, or a backup could keep all of them away for hours.
    async fn lasting_transaction(
        &mut self,
        connection: &mut PgConnection,
    ) -> sqlx::Result<Option<LockHolder>> {
        let mut holders = self.sessions.lock_holders(connection).await?;
        holders.retain(|holder| holder.is_in_the_way);
        let open_now = holders.iter().map(|holder| holder.transaction.clone()).collect();
        let before = self.open_transactions.replace(open_now);
        Ok(holders
            .into_iter()
            .find(|holder| before.as_ref().is_none_or(|open| open.contains(&holder.transaction))))
    }

    async fn replace(&self, grants: &Grants, connection: &mut PgConnection) -> anyhow::Result<()> {
        if has_tables(connection).await? {
            // Every documented function and nearly every view begins with this table, so their callers wait here. The
            // later limit is past PostgreSQL's `deadlock_timeout`, after which an autovacuum gives way.
            let lock =
                "set local lock_timeout = '400ms'; lock table workspaces; set local lock_timeout = '5s'";
            sqlx::raw_sql(lock).execute(&mut *connection).await?;
            migrations::make_installation_table(connection).await?;
            self.routines.uninstall(connection).await?;
            migrations::apply_with_progress(connection).await?;
        }
        migrations::apply_pending(connection).await?;
        let trusted = grants.trusted_functions(connection).await?;
        self.routines.install(connection).await?;
        installation::record(&self.routines, connection).await?;
        grants.extend_to_new_objects(connection).await?;
        Ok(routines::secure(&trusted, connection).await?)
    }
}

/// Waits for other upgrades, and becomes the role that installed Jobdock. What the upgrade makes then belongs to that
/// role too, whoever runs it.
async fn begin(connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::raw_sql(super::NO_TRANSACTION_TIMEOUT).execute(&mut *connection).await?;
    // The lock lasts for the transaction, so it also works behind a transaction pooler.
    let statements = sqlx::raw_sql(
        "set local client_min_messages = error;
        set local statement_timeout = 0;
        set local lock_timeout = 0;
        set local search_path = jobdock, pg_temp;
        select pg_advisory_xact_lock(hashtext('jobdock.migrate'), 0);

        -- Unlike `if not exists`, this needs no right to create schemas when the schema was made for us.
        do $$ begin if to_regnamespace('jobdock') is null then create schema jobdock; end if; end $$;

        select set_config('role', pg_get_userbyid(owner), true)
        from (
            select coalesce(relowner, nspowner) as owner
            from pg_namespace schema
            left join pg_class on relnamespace = schema.oid and relname = 'migrations'
            where nspname = 'jobdock'
        ) installed
        where pg_has_role(
            owner, case when current_setting('server_version_num')::int < 160000 then 'member' else 'set' end)",
    );
    statements.execute(connection).await.map(drop)
}

/// No server is sent away for an upgrade that has no right to follow.
async fn require_owner(connection: &mut PgConnection) -> anyhow::Result<()> {
    let query = sqlx::query_as(
        "select relowner::regrole::text, pg_has_role(relowner, 'usage')
        from pg_class where oid = 'workspaces'::regclass",
    );
    let (owner, is_owner): (String, bool) = query.fetch_one(connection).await?;
    ensure!(is_owner, "the upgrade to {VERSION} needs the role {owner}. Run `jobdock migrate` as that role");
    Ok(())
}

async fn has_tables(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("select to_regclass('jobdock.workspaces') is not null").fetch_one(connection).await
}

fn transaction_of(holder: Option<&LockHolder>) -> String {
    holder.map_or("a lock".into(), |holder| format!("the transaction of {}", holder.description))
}

fn is_about_a_lock(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<sqlx::Error>());
    causes.any(|cause| has_state(cause, &LOCK_TIMEOUT_OR_DEADLOCK))
}

/// Each of sqlx's errors repeats its cause, so only the last is kept. PostgreSQL's detail names the objects at fault.
fn explain(error: &anyhow::Error) -> String {
    let wrappers = |cause: &&(dyn Error + 'static)| cause.is::<sqlx::Error>() || cause.is::<MigrateError>();
    let causes = error.chain().filter(|cause| cause.source().is_none() || !wrappers(cause));
    let detail = error.chain().find_map(|cause| {
        cause.downcast_ref::<sqlx::Error>()?.as_database_error()?.downcast_ref::<PgDatabaseError>().detail()
    });
    causes.map(ToString::to_string).chain(detail.map(str::to_owned)).collect::<Vec<_>>().join(": ")
}
