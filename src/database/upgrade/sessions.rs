//! Who else is using the database, as far as `pg_stat_activity` tells.

use sqlx::PgConnection;
use tokio::time::{Duration, Instant, sleep};

use super::installation::VERSION;

/// A server runs a statement every second, even when it is idle.
const TIME_TO_SPOT_A_SERVER: Duration = Duration::from_millis(1_500);

/// Names one connection of this process, so that an upgrade can say whom it waits for.
pub async fn introduce(connection: &mut PgConnection) -> sqlx::Result<()> {
    let host = nix::unistd::gethostname().unwrap_or_default();
    rename(connection, &format!("jobdock {VERSION}, pid {} on {}", std::process::id(), host.display())).await
}

async fn rename(connection: &mut PgConnection, name: &str) -> sqlx::Result<()> {
    let query = sqlx::query("select set_config('application_name', $1, false)");
    query.bind(name).execute(connection).await.map(drop)
}

pub struct Sessions {
    /// The `application_name` of a server's connections, which `DATABASE_URL` can change.
    server_name: String,
}

#[derive(sqlx::FromRow)]
pub struct LockHolder {
    pub transaction: String,
    pub description: String,
    /// It is no autovacuum, and has locked more than tables of loaded rows, which have an id in their name.
    pub is_in_the_way: bool,
}

impl Sessions {
    /// Renames the connection, so that servers that start together do not wait for each other.
    pub async fn watch(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let server_name = sqlx::query_scalar("select current_setting('application_name')");
        let server_name = server_name.fetch_one(&mut *connection).await?;
        rename(connection, "jobdock upgrade").await?;
        Ok(Self { server_name })
    }

    /// Behind a pooler, a session has the name of its last client, so one look can miss a server.
    pub async fn servers(&self, connection: &mut PgConnection) -> sqlx::Result<Vec<String>> {
        let began = Instant::now();
        loop {
            let servers = self.servers_now(connection).await?;
            if !servers.is_empty() || began.elapsed() > TIME_TO_SPOT_A_SERVER {
                return Ok(servers);
            }
            sleep(Duration::from_millis(20)).await;
            sqlx::query("select pg_stat_clear_snapshot()").execute(&mut *connection).await?;
        }
    }

    /// One entry for each address. A session that has long been idle is one that a pooler has kept, or whose server is
    /// gone. Another role's times are hidden.
    async fn servers_now(&self, connection: &mut PgConnection) -> sqlx::Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "select format('%s (from %s, PostgreSQL processes %s)',
                coalesce(string_agg(distinct application_name, ' and ') filter (where is_introduced), 'a server'),
                origin, string_agg(pid::text, ', ' order by pid))
            from pg_stat_activity, lateral (select application_name ~ '^jobdock [0-9]') name(is_introduced),
                coalesce(
                    host(client_addr), case client_port when -1 then 'a Unix socket' end, 'the role ' || usename) origin
            where datname = current_database() and (is_introduced or application_name in ('jobdock', nullif($1, '')))
                and (state = 'idle' and state_change < clock_timestamp() - interval '3 seconds') is not true
            group by origin
            order by origin",
        );
        query.bind(&self.server_name).fetch_all(connection).await
    }

    /// The transactions of others than servers that are using Jobdock's tables, oldest first.
    pub async fn lock_holders(&self, connection: &mut PgConnection) -> sqlx::Result<Vec<LockHolder>> {
        let query = sqlx::query_as(
            "select virtualtransaction as transaction,
                bool_or(relkind in ('r', 'v') and relname !~ '[0-9a-f]{32}' and usename is not null) as is_in_the_way,
                format('process %s (%s)', pid, concat_ws(', ',
                    coalesce(nullif(application_name, ''), backend_type), usename,
                    'in a transaction for ' || date_trunc('second', now() - xact_start))) as description
            from pg_stat_activity
            join pg_locks using (pid)
            join pg_class on pg_class.oid = relation
            where datname = current_database() and granted and relnamespace = 'jobdock'::regnamespace
                and application_name not in ('jobdock', 'jobdock upgrade', $1)
            group by 1, 3, xact_start
            order by 2 desc, xact_start nulls first",
        );
        query.bind(&self.server_name).fetch_all(connection).await
    }
}
