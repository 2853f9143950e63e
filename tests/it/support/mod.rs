mod api;
mod buffers;
mod database;
mod receiver;
mod release;
mod server;

use std::{
    process::{Command, Output},
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
pub use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};

pub use self::{
    api::{Api, Reply},
    buffers::buffers_touched,
    database::Database,
    receiver::{Answer, Received, Receiver},
    release::Release,
    server::{Running, Server, UNSET, jobdock, on_database},
};

/// Every [`World`] runs under these.
pub const CHECKS_OF_STATES: &str = include_str!("states.sql");
pub const EVERY_SCOPE: [&str; 4] = ["write", "release", "work", "admin"];

/// A server with the workspace `main` and the job type `echo`. It derefs to a client with every scope there.
pub struct World {
    pub server: Server,
    /// Every scope, in every workspace.
    pub root: Api,
    pub api: Api,
    pub pool: PgPool,
    settings: Vec<(&'static str, &'static str)>,
    pub database: Database,
}

impl std::ops::Deref for World {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl World {
    pub async fn new() -> Self {
        Self::with(&[]).await
    }

    pub async fn with(settings: &[(&'static str, &'static str)]) -> Self {
        let database = Database::create();
        let create =
            ["token", "create", "--subject", "root", "--scopes", &EVERY_SCOPE.join(","), "--all-workspaces"];
        let token = stdout(on_database(&database.url).args(create).output().unwrap());
        let pool = PgPool::connect_lazy(&database.url).unwrap();
        sqlx::raw_sql(CHECKS_OF_STATES).execute(&pool).await.unwrap();
        let server = Server::start(&database.url, settings);
        let root = Api::new(&server.url, token.trim());
        let mut world = Self { server, api: root.clone(), root, pool, settings: settings.into(), database };
        world.api = world.workspace("main").await;
        world.define("echo", json!({"backoffSeconds": 0})).await;
        world
    }

    /// Makes a workspace, and gives a client with every scope in it.
    pub async fn workspace(&self, name: &str) -> Api {
        self.root.post("/v1/workspaces", json!({"name": name})).await.ok();
        self.token_in(&[name], &EVERY_SCOPE).await
    }

    pub async fn token(&self, scopes: &[&str]) -> Api {
        self.token_in(&["main"], scopes).await
    }

    pub async fn token_in(&self, workspaces: &[&str], scopes: &[&str]) -> Api {
        let request = json!({"subject": "tester", "scopes": scopes, "workspaceIds": workspaces});
        Api::new(&self.server.url, text(&self.root.post("/v1/tokens", request).await.ok()["token"]))
    }

    pub async fn define(&self, job_type: &str, settings: Value) {
        self.root.call("PUT", &format!("/v1/job-types/{job_type}"), Some(settings)).await.ok();
    }

    pub async fn set_limits(&self, limits: Value) {
        self.root.call("PATCH", "/v1/workspaces/main", Some(limits)).await.ok();
    }

    /// Another server on the same database, and the main client's way to it.
    pub fn replica(&self) -> (Server, Api) {
        let server = Server::start(&self.database.url, &self.settings);
        let api = Api::new(&server.url, &self.api.token);
        (server, api)
    }

    /// Makes the database look as if an earlier version had installed it. Its running servers do not mind.
    pub async fn outdate(&self) {
        self.execute("update jobdock.installation set version = '0.2.9'").await;
    }

    /// Replaces the functions and views as an upgrade does, and the server with one on the same address.
    pub async fn upgrade(&mut self) {
        self.server.process.stop(Signal::SIGTERM);
        self.outdate().await;
        self.restart();
    }

    pub fn restart(&mut self) {
        let address = self.server.url.trim_start_matches("http://").to_owned();
        let settings = [&self.settings[..], &[("JOBDOCK_LISTEN", &*address)]].concat();
        self.server = Server::start(&self.database.url, &settings);
    }

    /// The first column of each row, as JSON.
    pub async fn sql(&self, query: &str) -> Vec<Value> {
        let rows = sqlx::query_scalar(AssertSqlSafe(format!(
            "select coalesce(to_json(first), 'null') from ({query}) row(first)"
        )));
        rows.fetch_all(&self.pool).await.unwrap()
    }

    pub async fn count(&self, from: &str) -> i64 {
        self.sql(&format!("select count(*) from {from}")).await[0].as_i64().unwrap()
    }

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.pool).await.unwrap();
    }

    /// One step of retention in every workspace, also where a test has backdated rows.
    pub async fn clean_up(&self, most: impl std::fmt::Display) {
        for workspace in self.sql("select id from jobdock.workspaces").await {
            self.execute(&format!("select jobdock.clean_up_workspace('{}', {most})", text(&workspace))).await;
        }
        self.execute(&format!("select jobdock.clean_up_the_rest({most})")).await;
    }

    /// Makes the running jobs' leases lapse, as if their workers had died long ago.
    pub async fn lapse(&self, job: &Value) {
        let id = text(&job["jobId"]);
        self.execute(&format!("update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0 where job_id = '{id}'")).await;
        self.until(job, |now| now["status"] != "processing").await;
    }

    /// A client command of `jobdock`, as the main client.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = jobdock();
        command.args(arguments).env("JOBDOCK_URL", &self.server.url).env("JOBDOCK_TOKEN", &self.api.token);
        command
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// One key of each object in a list.
pub fn pluck(objects: &Value, key: &str) -> Value {
    list(objects).iter().map(|object| object[key].clone()).collect()
}

#[track_caller]
pub fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that `actual` has at least these keys with these values, at any depth.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(keys) if !keys.is_empty() => {
                keys.iter().all(|(key, value)| actual.get(key).is_some_and(|found| has(found, value)))
            }
            Value::Number(number) => actual.as_f64() == number.as_f64(),
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

pub async fn eventually(what: &str, check: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(40);
    while !check().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
