//! Handing jobs to workers.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use tokio::{sync::Mutex, time::timeout_at};

use super::{Caller, Service};
use crate::{
    auth::Reach,
    database::{Signal, Topic},
    model::{
        access::Scope,
        error::{Error, Result},
        page::{Page, PageRequest, Window},
        scalar::Wait,
        worker::{Claim, Claimed, ClaimedJob, Worker},
    },
};

const MOST_TYPES: usize = 100;

/// What a claim asks for: these types, sorted, in these workspaces.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClaimFilter {
    pub types: Vec<String>,
    pub reach: Reach,
}

pub(super) struct Claimers {
    /// Idle workers with the same filter stand in line, and only the first looks when a job arrives.
    lines: Cache<ClaimFilter, Arc<Mutex<()>>>,
    /// Workers whose sighting has been stored lately.
    sighted: Cache<(String, ClaimFilter), ()>,
}

impl Default for Claimers {
    fn default() -> Self {
        Self {
            lines: Cache::builder().max_capacity(10_000).time_to_idle(Duration::from_secs(120)).build(),
            sighted: Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(15)).build(),
        }
    }
}

impl Service {
    pub async fn claim(&self, caller: &Caller, request: Claim) -> Result<Claimed> {
        let reach = self.reach(caller, Scope::Work).await?;
        if let Some(&[only]) = reach.ids() {
            self.enter(caller, only, Scope::Work).await?;
        }
        if !(1..=MOST_TYPES).contains(&request.types.len()) {
            return Err(Error::invalid("types", format!("must name from 1 to {MOST_TYPES} job types")));
        }
        for (index, name) in request.types.iter().enumerate() {
            let field = format!("types[{index}]");
            if self.known_type(name, &field).await?.job_type.built_in {
                return Err(Error::invalid(&field, "is a built-in type, which Jobdock runs itself"));
            }
        }
        let mut types: Vec<_> = request.types.into_iter().map(|name| name.0).collect();
        types.sort();
        types.dedup();
        let filter = ClaimFilter { types, reach };
        let worker = request.worker.as_deref().unwrap_or(caller.subject());
        let sighting = Box::pin(self.note_worker(caller.subject(), worker, &filter));
        self.claimers
            .sighted
            .try_get_with((worker.to_owned(), filter.clone()), sighting)
            .await
            .map_err(Arc::unwrap_or_clone)?;

        let most = request.max.map_or(1, |max| max.0);
        let lease_seconds = request.lease_seconds.map_or(30, |seconds| seconds.0);
        Ok(Claimed {
            jobs: self
                .take_jobs(caller, &filter, most, lease_seconds, worker, Wait::duration(request.wait))
                .await?,
        })
    }

    /// Claims without asking whether the types are a worker's to run.
    pub(super) async fn take_jobs(
        &self,
        caller: &Caller,
        filter: &ClaimFilter,
        most: i32,
        lease_seconds: i32,
        worker: &str,
        wait: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let ClaimFilter { types, reach } = filter;
        let topics = types.iter().map(|name| Signal::Work(name)).chain([Signal::Slots]).map(Topic::from);
        let mut waiter = self.waiter(caller, topics, wait);
        let take = || async {
            self.with_contexts(reach, self.store.claim(reach, types, most, lease_seconds, worker).await?)
                .await
        };
        let mut jobs = take().await?;
        if !jobs.is_empty() || wait.is_zero() {
            return Ok(jobs);
        }

        let line = self.claimers.lines.get_with_by_ref(filter, async { Arc::default() }).await;
        let Ok(_first_in_line) = timeout_at(waiter.deadline(), line.lock()).await else { return Ok(jobs) };
        // A signal that came while this stood in line wakes it now.
        while jobs.is_empty() && waiter.woken().await? && !self.stopping.is_cancelled() {
            jobs = take().await?;
        }
        Ok(jobs)
    }

    pub async fn list_workers(&self, caller: &Caller, request: PageRequest) -> Result<Page<Worker>> {
        let tenant = self.tenant(caller, Scope::Read).await?;
        let window: Window<String> = request.window()?;
        let workers = self.store.workers(tenant, window.after.as_deref(), window.fetch()).await?;
        Ok(window.page(workers, |worker| worker.worker.clone()))
    }
}
