//! Where a history plays: two replicas, three workspaces, and a type with a cap beside one without.

use std::{collections::HashSet, sync::Mutex};

use crate::support::*;

pub const TYPES: [&str; 2] = ["echo", "scarce"];

/// A tenth of a second, so that families expire while the actors still hold their ids and leases.
const FLEETING_DAYS: f64 = 0.1 / 86_400.0;

pub struct Stage {
    pub workspaces: Vec<Workspace>,
    /// A worker of some workspaces, and one of all.
    pub spanning_workers: [Worker; 2],
    /// The ids of the jobs whose commit was taken.
    pub committed: Mutex<HashSet<String>>,
    /// The ids of the jobs whose cancel was accepted.
    pub cancelled: Mutex<HashSet<String>>,
    pub replica: Server,
    pub world: World,
}

pub struct Workspace {
    pub id: Value,
    /// Every scope, here alone.
    pub owner: Api,
    pub reader: Api,
    pub input_file_id: Value,
    pub jobs: Mutex<Vec<Value>>,
    pub leases: Mutex<Vec<Value>>,
    _receiver: Receiver,
}

#[derive(Clone)]
pub struct Worker {
    pub api: Api,
    pub workspace_ids: Vec<Value>,
}

impl Stage {
    pub async fn new() -> Self {
        let world = World::new().await;
        let (replica, _) = world.replica();
        for (job_type, cap) in TYPES.into_iter().zip([None, Some(3)]) {
            let settings = json!({"credits": 1, "backoffSeconds": 0, "maxAttempts": 2, "maxRunning": cap});
            world.define(job_type, settings).await;
        }
        world.execute(include_str!("watchers.sql")).await;

        let plain = Workspace::new(&world, json!({"name": "plain"})).await;
        let capped = Workspace::new(&world, json!({"name": "capped", "maxRunningJobs": 3})).await;
        let fleeting =
            Workspace::new(&world, json!({"name": "fleeting", "retentionDays": FLEETING_DAYS})).await;
        let of_some = Worker {
            api: world.token_in(&["capped", "fleeting"], &["work"]).await,
            workspace_ids: vec![capped.id.clone(), fleeting.id.clone()],
        };
        let workspaces = vec![plain, capped, fleeting];
        let of_all = Worker {
            api: world.root.clone(),
            workspace_ids: workspaces.iter().map(|workspace| workspace.id.clone()).collect(),
        };
        Self {
            workspaces,
            spanning_workers: [of_some, of_all],
            committed: Mutex::default(),
            cancelled: Mutex::default(),
            replica,
            world,
        }
    }

    pub fn workspace(&self, id: &Value) -> &Workspace {
        self.workspaces.iter().find(|workspace| workspace.id == *id).unwrap()
    }
}

impl Workspace {
    async fn new(world: &World, settings: Value) -> Self {
        let name = text(&settings["name"]);
        let owner = world.workspace(name).await;
        // A spec keeps its file from expiring, and is made before the retention is shortened.
        let spec = owner.post("/v1/specs", json!({"name": "input", "content": "a\n1\n"})).await.ok();
        world.root.call("PATCH", &format!("/v1/workspaces/{name}"), Some(settings.clone())).await.ok();
        Self {
            id: spec["workspaceId"].clone(),
            reader: world.token_in(&[name], &["read"]).await,
            input_file_id: spec["fileId"].clone(),
            jobs: Mutex::default(),
            leases: Mutex::default(),
            _receiver: Receiver::subscribed(&owner, Value::Null, []).await,
            owner,
        }
    }

    pub fn own_worker(&self) -> Worker {
        Worker { api: self.owner.clone(), workspace_ids: vec![self.id.clone()] }
    }

    /// Lets the actors find a new job, its items and their release jobs.
    pub fn note(&self, job: &Value) {
        assert_eq!(job["workspaceId"], self.id, "a job was made in another workspace");
        let items = job["result"]["items"].as_array().into_iter().flatten();
        let ids = items.chain([job]).flat_map(|job| [&job["jobId"], &job["releaseJobId"]]);
        self.jobs.lock().unwrap().extend(ids.filter(|id| id.is_string()).map(|id| json!({"jobId": id})));
    }
}
