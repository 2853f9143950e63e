//! Handing jobs to workers.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use super::{
    Caller, Service,
    store::{ClaimFilter, ClaimRequest, Shortfall},
};
use crate::{
    budget,
    database::{Signal, Topic},
    model::{
        access::Scope,
        error::{Code, Error, Result},
        page::{Page, PageRequest, Window},
        scalar::{Name, Wait},
        worker::{Claim, Claimed, ClaimedJob, Reports, Worker},
    },
};

const MOST_TYPES: usize = 100;
/// A worker that serves more workspaces than this hears of the jobs of all.
const MOST_WATCHED_WORKSPACES: usize = 32;
/// Most locks on a job last a few milliseconds, and their end sends no signal.
const FIRST_PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(5);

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
        let filter = ClaimFilter { types: self.claimable_types(caller, request.types).await?, reach };
        let results = match request.reports {
            Some(reports) => {
                Some(self.take_reports(caller, &filter.reach, Reports { reports, wait: None }).await?)
            }
            None => None,
        };

        let worker = request.worker.as_deref().unwrap_or(caller.subject());
        let sighting = Box::pin(self.note_worker(caller.subject(), worker, &filter));
        self.claimers
            .sighted
            .try_get_with((worker.to_owned(), filter.clone()), sighting)
            .await
            .map_err(Arc::unwrap_or_clone)?;

        let claim = ClaimRequest {
            filter,
            most: request.max.map_or(1, |max| max.0 as usize),
            lease_seconds: request.lease_seconds.map_or(30, |seconds| seconds.0),
            worker: worker.to_owned(),
            except: Vec::new(),
        };
        match self.take_jobs(caller, &claim, Wait::duration(request.wait)).await {
            // The reports have been applied, so the call cannot be refused any more.
            Err(refusal) if refusal.code == Code::WorkspaceBusy && results.is_some() => {
                Ok(Claimed { jobs: Vec::new(), results })
            }
            jobs => Ok(Claimed { jobs: jobs?, results }),
        }
    }

    /// Answers them sorted, and each once.
    async fn claimable_types(&self, caller: &Caller, types: Vec<Name>) -> Result<Vec<String>> {
        if !(1..=MOST_TYPES).contains(&types.len()) {
            return Err(Error::invalid("types", format!("must name from 1 to {MOST_TYPES} job types")));
        }
        for (index, name) in types.iter().enumerate() {
            let field = format!("types[{index}]");
            if self.known_type(caller.types(), name, &field).await?.job_type.built_in {
                return Err(Error::invalid(&field, "is a built-in type, which Jobdock runs itself"));
            }
        }
        let mut types: Vec<_> = types.into_iter().map(|name| name.0).collect();
        types.sort();
        types.dedup();
        Ok(types)
    }

    /// Claims without asking whether the types are a worker's to run.
    pub(super) async fn take_jobs(
        &self,
        caller: &Caller,
        claim: &ClaimRequest,
        wait: Duration,
    ) -> Result<Vec<ClaimedJob>> {
        let mut waiter = self.waiter(caller, topics_of(&claim.filter), wait);
        let mut taken = self.store.claim(claim).await?;
        if taken.rows.is_empty() && !wait.is_zero() {
            budget::release_charges();
            let mut looked_at = Instant::now();
            let line = self.claimers.lines.get_with_by_ref(&claim.filter, async { Arc::default() }).await;
            let Ok(_first_in_line) = timeout_at(waiter.deadline(), line.lock()).await else {
                return Ok(Vec::new());
            };
            let mut pause_for_a_lock = FIRST_PAUSE_FOR_A_LOCK;
            while taken.rows.is_empty() {
                let is_locked = taken.shortfall == Some(Shortfall::OutOfReach);
                let pause =
                    [taken.more_in, is_locked.then_some(pause_for_a_lock)].into_iter().flatten().min();
                pause_for_a_lock =
                    if is_locked { wait.min(pause_for_a_lock * 2) } else { FIRST_PAUSE_FOR_A_LOCK };
                // A signal that came while this stood in line wakes it now.
                if !waiter.woken_by(pause.map(|pause| looked_at + pause)).await?
                    || self.stopping.is_cancelled()
                {
                    break;
                }
                taken = self.store.claim(claim).await?;
                looked_at = Instant::now();
            }
        }
        taken.rows.iter().for_each(|row| self.settings.traces.claim(&row.job, &claim.worker));
        // To refuse them now would cost each job an attempt.
        budget::prepay(taken.bytes, self.with_contexts(&claim.filter.reach, taken.rows)).await
    }

    pub async fn list_workers(&self, caller: &Caller, request: PageRequest) -> Result<Page<Worker>> {
        let tenant = self.tenant(caller, Scope::Read).await?;
        let window: Window<String> = request.window()?;
        let workers =
            self.store.workers(tenant, caller.types(), window.after.as_deref(), window.fetch()).await?;
        Ok(window.page(workers, |worker| worker.worker.clone()))
    }
}

/// The signals that may mean a job for such a claim.
pub(super) fn topics_of(ClaimFilter { types, reach }: &ClaimFilter) -> impl Iterator<Item = Topic> {
    let watched = reach.ids().filter(|ids| ids.len() <= MOST_WATCHED_WORKSPACES);
    types.iter().map(|name| Signal::Work(name)).chain([Signal::Slots]).flat_map(move |signal| match watched {
        Some(ids) => (ids.iter().copied().map(Some).chain([None]))
            .map(|workspace| Topic::SignalIn(workspace, signal.to_string()))
            .collect(),
        None => vec![signal.into()],
    })
}
