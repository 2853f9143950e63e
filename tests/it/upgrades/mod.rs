//! The current binary takes over a database that a released one wrote. `e2e/releases/history/` says what
//! is in it, and gives the names that these tests use.

mod access;
mod cut_off;
mod edited_specs;
mod idempotency;
mod keys_and_rates;
mod links;
mod object_store;
mod objects;
mod open_work;
mod operators;
mod recorded;
mod reviews;
mod schedules;
mod stored_data;
mod unfinished_work;
mod webhooks;
mod workflows;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use self::object_store::ObjectStore;
use crate::support::*;

/// In everything that a hold covers.
const HELD: &str = "for-approvers-only";
/// What the records have in place of an address.
const RECORDED_SERVER: &str = "http://server.invalid";
const RECORDED_ENDPOINT: &str = "http://endpoint.invalid";

/// A current server on a release's database. It derefs to a client with every scope in the workspace `acme`.
pub struct Upgraded {
    server: Server,
    api: Api,
    contents: Value,
    receiver: Receiver,
    object_store: Option<ObjectStore>,
    database: Database,
}

impl std::ops::Deref for Upgraded {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Upgraded {
    /// Runs no data job, so that the recorded state stays as it is.
    pub async fn at_rest(release: &Release) -> Self {
        Self::start(release, "", "0").await
    }

    /// `changes` is SQL that runs before the upgrade, so on the release's own tables.
    async fn working(release: &Release, changes: &str) -> Self {
        Self::start(release, changes, "2").await
    }

    async fn start(release: &Release, changes: &str, data_workers: &str) -> Self {
        let contents: Value = release.json("contents.json");
        let receiver = Receiver::listening([]).await;
        // As a replica fires no triggers, the audit log does not hear of the tests' changes.
        let changes = format!(
            "set session_replication_role = replica; update jobdock.webhooks set url = '{}'; {changes}",
            receiver.url
        );
        let database = release.restore(&changes).await;
        let object_store = match contents.get("objectStore") {
            Some(recorded) => Some(ObjectStore::serving(recorded).await),
            None => None,
        };
        let mut settings =
            vec![("JOBDOCK_SECRET", text(&contents["secret"])), ("JOBDOCK_DATA_WORKERS", data_workers)];
        settings.extend(object_store.iter().flat_map(ObjectStore::settings));
        let server = Server::start(&database.url, &settings);
        let api = Api::new(&server.url, text(&contents["tokens"]["acme"]));
        Self { server, api, contents, receiver, object_store, database }
    }

    /// In the workspace that has most of what release 2 added.
    async fn initech(release: &Release, changes: &str) -> Self {
        Self::working(release, changes).await.called_by("initech")
    }

    /// Each workspace has a token of its own name, with every scope.
    fn called_by(mut self, name: &str) -> Self {
        self.api = self.with_token(name);
        self
    }

    pub fn with_token(&self, name: &str) -> Api {
        Api::new(&self.server.url, text(&self.contents["tokens"][name]))
    }

    #[track_caller]
    fn job_named(&self, name: &str) -> Value {
        json!({"jobId": text(&self.contents["jobs"][name])})
    }

    #[track_caller]
    fn spec_named(&self, name: &str) -> Value {
        json!({"specId": text(&self.contents["specs"][name])})
    }

    fn lease_on(&self, name: &str) -> &Value {
        &self.contents["leases"][name]
    }

    fn link(&self, name: &str) -> &str {
        text(&self.contents["links"][name])
    }

    async fn read_job(&self, name: &str) -> Value {
        self.job(&self.job_named(name)).await
    }

    async fn claim_next(&self, job_type: &str) -> Value {
        let claimed = self.claim_with(json!({"types": [job_type], "wait": 30})).await.pop();
        claimed.unwrap_or_else(|| panic!("no {job_type} job could be claimed"))
    }

    /// Claims the next job of this one's type, which must be this one.
    async fn claim_named(&self, name: &str) -> Value {
        let claimed = self.claim_next(text(&self.read_job(name).await["type"])).await;
        assert_eq!(claimed["jobId"], self.job_named(name)["jobId"], "{name} is not next");
        claimed
    }

    /// The job is pending for this reason, and no worker gets a job of its type.
    async fn assert_waits(&self, name: &str, reason: &str) {
        let job = self.read_job(name).await;
        assert_eq!(job["waitingFor"], reason, "{name}");
        assert_eq!(self.claim_with(json!({"types": [job["type"]]})).await, [Value::Null; 0], "{name}");
    }

    async fn complete(&self, claimed: &Value, result: Value) {
        assert_eq!(self.report(claimed, "complete", json!({"result": result})).await, "ok");
        assert_eq!(self.job(claimed).await["status"], "completed");
    }

    /// Revokes a recorded token, and those that it has issued.
    async fn revoke(&self, name: &str) {
        let tokens = self.get("/v1/tokens").await.ok();
        let token = list(&tokens["items"]).iter().find(|token| token["subject"] == name).unwrap();
        self.call("DELETE", &format!("/v1/tokens/{}?withIssued=true", text(&token["tokenId"])), None)
            .await
            .ok();
    }

    /// The one value that an operator's query gives, as JSON.
    async fn sql(&self, query: &str) -> sqlx::Result<Value> {
        first_value(&mut PgConnection::connect(&self.database.url).await?, query).await
    }

    fn file_path(&self, name: &str) -> String {
        format!("/v1/files/{}", text(&self.contents["files"][name]["fileId"]))
    }

    fn file_bytes(&self, name: &str) -> Vec<u8> {
        hex::decode(text(&self.contents["files"][name]["hex"])).unwrap()
    }

    async fn download(&self, path: &str) -> Vec<u8> {
        let response = self.request("GET", path).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap().into()
    }

    fn with_recorded_addresses(&self, answer: &str) -> String {
        answer.replace(&self.receiver.url, RECORDED_ENDPOINT).replace(&self.server.url, RECORDED_SERVER)
    }
}

async fn first_value(connection: &mut PgConnection, query: &str) -> sqlx::Result<Value> {
    sqlx::query_scalar(AssertSqlSafe(format!("select to_json(({query}))"))).fetch_one(connection).await
}

/// SQL for the tables of releases 1 and 2, by which the `runAt` of these types' jobs has come.
fn time_has_come_for(types: &str) -> String {
    format!(
        "update jobdock.pending_jobs set run_at = now() where type = any ('{{{types}}}');
        update jobdock.jobs set run_at = now() where type = any ('{{{types}}}');"
    )
}
