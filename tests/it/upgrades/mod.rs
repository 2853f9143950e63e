//! The current binary takes over a database that a released one wrote. `e2e/releases/history.mjs` says what
//! is in it, and gives the names that these tests use.

mod open_work;
mod recorded;
mod stored_data;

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
    _database: Database,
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
        let database = release
            .restore(&format!("update jobdock.webhooks set url = '{}'; {changes}", receiver.url))
            .await;
        let settings =
            [("JOBDOCK_SECRET", text(&contents["secret"])), ("JOBDOCK_DATA_WORKERS", data_workers)];
        let server = Server::start(&database.url, &settings);
        let api = Api::new(&server.url, text(&contents["tokens"]["acme"]));
        Self { server, api, contents, receiver, _database: database }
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
