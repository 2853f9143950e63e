//! One of the callers that act at random, and what it may expect of each answer.

use std::sync::Mutex;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::stage::{Stage, TYPES, Worker, Workspace};
use crate::support::*;

pub const SECRET: &str = "held-result";

pub struct Actor<'a> {
    stage: &'a Stage,
    replica: &'a Server,
    rng: StdRng,
}

impl<'a> Actor<'a> {
    pub fn new(stage: &'a Stage, replica: &'a Server, seed: u64) -> Self {
        Self { stage, replica, rng: StdRng::seed_from_u64(seed) }
    }

    pub async fn act(&mut self) {
        let workspace = self.stage.workspaces.choose(&mut self.rng).unwrap();
        let Some(job) = self.recent(&workspace.jobs) else { return self.submit(workspace).await };
        match self.rng.random_range(0..24) {
            0..=1 => self.submit(workspace).await,
            2..=3 => self.submit_batch(workspace).await,
            4..=7 => self.claim(workspace).await,
            8..=12 => self.report(workspace).await,
            13 => self.lapse(workspace).await,
            14 if self.rng.random_bool(0.2) => self.cancel_over_rest(workspace, &job).await,
            14..=15 => self.cancel_in_sql(&job).await,
            16 => self.follow_up(workspace, &job, "release").await,
            17 => self.follow_up(workspace, &job, "reject").await,
            18 => self.follow_up(workspace, &job, "retry").await,
            19 => self.read(workspace, &job).await,
            20 => self.add_output_file(workspace).await,
            21 => self.try_from_another_workspace(workspace, &job).await,
            _ => self.expire().await,
        }
    }

    async fn submit(&mut self, workspace: &Workspace) {
        let mut request = self.job_options();
        request["inputFileIds"] = json!([workspace.input_file_id]);
        workspace.note(&self.through_replica(&workspace.owner).submit(request).await);
    }

    async fn submit_batch(&mut self, workspace: &Workspace) {
        let (items, mut options) = (self.rng.random_range(1..5), self.job_options());
        options["onError"] = self.one_of(&["continue", "abort"]).into();
        workspace.note(&self.through_replica(&workspace.owner).submit_batch(items, options).await);
    }

    async fn claim(&mut self, workspace: &Workspace) {
        let worker = self.worker_of(workspace);
        // A claim that names a capped type takes a lock that the others must do without.
        let types = if self.rng.random_bool(0.5) { &TYPES[..] } else { &["echo"] };
        let request = json!({"types": types, "max": self.rng.random_range(1..5)});
        for claimed in self.through_replica(&worker.api).claim_with(request).await {
            let workspace_id = &claimed["workspaceId"];
            assert!(worker.workspace_ids.contains(workspace_id), "a claim crossed a workspace: {claimed}");
            self.stage.workspace(workspace_id).leases.lock().unwrap().push(claimed);
        }
    }

    async fn report(&mut self, workspace: &Workspace) {
        let worker = self.worker_of(workspace);
        let mut reports = Vec::new();
        for _ in 0..3 {
            let reached = self.stage.workspace(worker.workspace_ids.choose(&mut self.rng).unwrap());
            let Some(claimed) = self.recent(&reached.leases) else { continue };
            let action =
                self.one_of(&["heartbeat", "commit", "complete", "complete", "fail", "cancelled", "requeue"]);
            reports.push(json!({
                "jobId": claimed["jobId"], "lease": claimed["lease"], "action": action,
                "result": (action == "complete").then_some(SECRET), "retry": self.rng.random_bool(0.5),
                "statusMessage": SECRET, "logs": [SECRET]
            }));
        }
        let api = self.through_replica(&worker.api);
        let answer = api.post("/v1/workers/report", json!({"reports": reports})).await.ok();
        for (report, result) in reports.iter().zip(list(&answer["results"])) {
            if report["action"] == "commit" && result["outcome"] == "ok" {
                self.stage.committed.lock().unwrap().insert(text(&report["jobId"]).into());
            }
        }
    }

    /// Ends a recent lease, and the oldest one, which would otherwise keep its slot under a cap for good.
    async fn lapse(&mut self, workspace: &Workspace) {
        let world = &self.stage.world;
        let recent = self.recent(&workspace.leases).map(|claimed| claimed["jobId"].clone());
        let oldest = "select job_id from jobdock.running_jobs order by lease_expires_at limit 1";
        for id in recent.into_iter().chain(world.sql(oldest).await) {
            let lapse = format!(
                "update jobdock.running_jobs set lease_expires_at = now(), lease_seconds = 0
                where job_id = '{}' and type <> 'batch'",
                text(&id)
            );
            world.execute(&lapse).await;
        }
        world.execute("select jobdock.reap_attempts('1 day', null, null, null, null, 100)").await;
    }

    async fn cancel_over_rest(&self, workspace: &Workspace, job: &Value) {
        let reply = self.through_replica(&workspace.owner).act(job, "cancel", json!({})).await;
        if let Some(reply) = self.unless_expired(job, reply).await {
            self.note_cancel(job, text(&reply.ok()["cancel"]));
        }
    }

    /// The same transition as over REST, without its two seconds of waiting.
    async fn cancel_in_sql(&self, job: &Value) {
        let cancel = sqlx::query_scalar::<_, String>("select jobdock.cancel($1::uuid)");
        match cancel.bind(text(&job["jobId"])).fetch_one(&self.stage.world.pool).await {
            Ok(answer) => self.note_cancel(job, &answer),
            Err(error) if error.to_string().contains("There is no job") => self.assert_expired(job).await,
            Err(error) => panic!("{error}"),
        }
    }

    async fn follow_up(&self, workspace: &Workspace, job: &Value, action: &str) {
        let reply = self.through_replica(&workspace.owner).act(job, action, json!({})).await;
        let Some(reply) = self.unless_expired(job, reply).await else { return };
        assert!(matches!(reply.status, 200 | 202 | 409), "{reply:?}");
        if reply.status == 202 {
            workspace.note(&reply.json());
        }
    }

    async fn read(&self, workspace: &Workspace, job: &Value) {
        let reply = self.through_replica(&workspace.reader).under(job, "").await;
        let Some(reply) = self.unless_expired(job, reply).await else { return };
        let job = reply.ok();
        let is_held = !job["releaseStatus"].is_null() && job["releaseStatus"] != "released";
        assert!(!is_held || !job.to_string().contains(SECRET), "{job}");
    }

    async fn add_output_file(&mut self, workspace: &Workspace) {
        let Some(claimed) = self.recent(&workspace.leases) else { return };
        let path = format!("/v1/files?jobId={}&lease={}", text(&claimed["jobId"]), text(&claimed["lease"]));
        let reply = self.through_replica(&workspace.owner).send("POST", &path, "output").await;
        if let Some(reply) = self.unless_expired(&claimed, reply).await {
            assert!(matches!(reply.status, 201 | 409), "{reply:?}");
        }
    }

    async fn try_from_another_workspace(&mut self, workspace: &Workspace, job: &Value) {
        let others: Vec<_> = self.stage.workspaces.iter().filter(|other| other.id != workspace.id).collect();
        let other = others.choose(&mut self.rng).unwrap();
        let stranger = self.through_replica(&other.owner);
        stranger.under(job, "").await.refused(404, "not_found");
        let action = self.one_of(&["cancel", "retry", "release", "reject"]);
        stranger.act(job, action, json!({})).await.refused(404, "not_found");
        if let Some(claimed) = self.recent(&workspace.leases) {
            let outcome = stranger.report(&claimed, "complete", json!({})).await;
            assert_eq!(outcome, "lease_lost", "a report crossed a workspace");
        }
    }

    /// A step of retention, often smaller than a family.
    async fn expire(&mut self) {
        let most = self.one_of(&[1, 3, 100]);
        self.stage.world.clean_up(most).await;
    }

    /// A job may be missing from its own workspace only because retention took it.
    async fn unless_expired(&self, job: &Value, reply: Reply) -> Option<Reply> {
        if reply.status != 404 {
            return Some(reply);
        }
        self.assert_expired(job).await;
        None
    }

    async fn assert_expired(&self, job: &Value) {
        let id = text(&job["jobId"]);
        let expired = self.stage.world.count(&format!("public.expired_jobs where id = '{id}'")).await;
        assert_eq!(expired, 1, "{id} was not found, and has not expired");
    }

    fn note_cancel(&self, job: &Value, answer: &str) {
        if answer == "accepted" {
            self.stage.cancelled.lock().unwrap().insert(text(&job["jobId"]).into());
        }
    }

    fn job_options(&mut self) -> Value {
        json!({
            "type": self.one_of(&["echo", "echo", "echo", "scarce"]),
            "requiresRelease": self.rng.random_bool(0.5),
            "idempotencyKey": self.rng.random::<u64>().to_string()
        })
    }

    /// The workspace's own worker half of the time, else one that spans several.
    fn worker_of(&mut self, workspace: &Workspace) -> Worker {
        match self.rng.random_bool(0.5) {
            true => workspace.own_worker(),
            false => self.stage.spanning_workers.choose(&mut self.rng).unwrap().clone(),
        }
    }

    /// One of the last few, so that the actors often meet on the same job.
    fn recent(&mut self, list: &Mutex<Vec<Value>>) -> Option<Value> {
        let list = list.lock().unwrap();
        list[list.len().saturating_sub(6)..].choose(&mut self.rng).cloned()
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn through_replica(&self, api: &Api) -> Api {
        Api::new(&self.replica.url, &api.token)
    }
}
