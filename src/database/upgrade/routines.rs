//! The functions, views and their types. Unlike tables they have no history: an upgrade drops them and installs today's.
//!
//! What a script makes with `create` is internal. What it makes with `create or replace` is documented, and is replaced
//! in place, so that it keeps its grants and whatever users have built on it.

use anyhow::Context;
use aws_lc_rs::digest;
use sqlx::{PgConnection, postgres::types::Oid};

pub struct Script {
    pub name: &'static str,
    pub text: &'static str,
}

/// SQL files in the order of their installation, by their paths from the file that lists them.
macro_rules! scripts {
    ($($path:literal),* $(,)?) => {
        &[$($crate::database::Script { name: $path, text: include_str!($path) }),*]
    };
}
pub(crate) use scripts;

const UPKEEP: &[Script] = scripts!["planner.sql", "privileges.sql"];

pub struct Routines(Vec<&'static Script>);

impl Routines {
    pub fn gather(scripts: &[&'static [Script]]) -> Self {
        Self(scripts.iter().copied().flatten().chain(UPKEEP).collect())
    }

    pub fn checksum(&self) -> String {
        let mut hash = digest::Context::new(&digest::SHA256);
        self.0.iter().for_each(|script| hash.update(script.text.as_bytes()));
        hex::encode(hash.finish())
    }

    /// Each with its kind, as in `view job_details`. Functions are listed by the database, which knows their arguments.
    pub fn internal_names(&self) -> Vec<String> {
        let of_kind = |kind| {
            self.names_after(&format!("create {kind} ")).into_iter().map(move |name| format!("{kind} {name}"))
        };
        ["operator", "view", "type"].into_iter().flat_map(of_kind).collect()
    }

    pub fn internal_functions(&self) -> Vec<&'static str> {
        ["create function ", "create procedure ", "create aggregate "]
            .map(|start| self.names_after(start))
            .concat()
    }

    fn names_after(&self, statement: &str) -> Vec<&'static str> {
        let lines = self.0.iter().flat_map(|script| script.text.lines());
        lines.filter_map(|line| line.strip_prefix(statement)?.split([' ', '(']).next()).collect()
    }

    /// Drops what the version that is installed has listed.
    pub async fn uninstall(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let argument = sqlx::query("select set_config('jobdock.documented_views', $1::text[]::text, true)");
        argument.bind(self.names_after("create or replace view ")).execute(&mut *connection).await?;
        sqlx::raw_sql(include_str!("uninstall.sql")).execute(connection).await.map(drop)
    }

    pub async fn install(&self, connection: &mut PgConnection) -> anyhow::Result<()> {
        for Script { name, text } in &self.0 {
            sqlx::raw_sql(*text).execute(&mut *connection).await.with_context(|| format!("in {name}"))?;
        }
        Ok(())
    }
}

/// A call of a documented function must wait for an upgrade before it enters an internal one, which may be gone by
/// then. Those of 0.2.0 wait later. True if it has changed that, which must be committed before the upgrade begins.
pub async fn make_calls_wait_early(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let query = sqlx::query_scalar(
        "select replace(pg_get_functiondef(oid), 'end $function$', 'perform from workspaces limit 0; end $function$')
        from pg_proc where oid = to_regprocedure('begin_operation(name)') and prosrc not like '%from workspaces%'",
    );
    let Some(definition): Option<String> = query.fetch_optional(&mut *connection).await? else {
        return Ok(false);
    };
    sqlx::raw_sql(sqlx::AssertSqlSafe(definition)).execute(connection).await.map(|_| true)
}

/// What the grants on the internal functions say, which must be read before those are dropped.
#[derive(Default, sqlx::FromRow)]
pub struct Grants {
    /// They were lost in a restore, so it means nothing that an operator's function is open.
    are_missing: bool,
    server_roles: Vec<Oid>,
}

impl Grants {
    pub async fn read(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let query = sqlx::query_as(
            "select has_function_privilege('public', oid, 'execute') as are_missing, array(
                select grantee from aclexplode(proacl)
                where grantee <> proowner and has_table_privilege(nullif(grantee, 0), to_regclass('jobs'), 'update')
            ) as server_roles
            from pg_proc where oid = to_regproc('jobdock.refuse')",
        );
        Ok(query.fetch_optional(connection).await?.unwrap_or_default())
    }

    /// The functions there are now, if their grants can be trusted.
    pub async fn trusted_functions(&self, connection: &mut PgConnection) -> sqlx::Result<Vec<Oid>> {
        let query =
            sqlx::query_scalar("select oid from pg_proc where pronamespace = 'jobdock'::regnamespace and $1");
        query.bind(!self.are_missing).fetch_all(connection).await
    }

    pub async fn extend_to_new_objects(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let query = sqlx::query("select grant_to_servers($1::oid[]::regrole[])");
        query.bind(&self.server_roles).execute(connection).await.map(drop)
    }
}

/// Gives the functions their planner settings and closes them, also after a restore has lost either.
pub async fn secure(trusted: &[Oid], connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query("select steer_planner(), close_functions($1)")
        .bind(trusted)
        .execute(connection)
        .await
        .map(drop)
}
