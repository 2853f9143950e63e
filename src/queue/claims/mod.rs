//! Handing jobs to workers.

use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use crate::{
    database::locked,
    model::worker::{Claim, Claimed, ClaimedJob, Reports},
    queue::{
        access::{Access, Caller, Waiter},
        commits::{Call, ClaimRequest, ClaimedRow, Commits, LARGEST_SHARED_CLAIM, Shortfall, Taken},
        job_types::JobTypes,
        prelude::*,
        reports::Reporting,
        workers::{ClaimFilter, Workers},
        workflows::Workflows,
    },
};

/// How long a claim waits for its turn at caps and keys. So one whose caller has given up does not linger.
const PATIENCE: &str = "5s";
const MOST_TYPES: usize = 1_000;
/// A worker that serves more workspaces than this hears of the jobs of all.
const MOST_WATCHED_WORKSPACES: usize = 32;
/// Most locks on a job last a few milliseconds, and their end sends no signal.
const FIRST_PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A claim that does not wait still looks again this often for a job that is locked, with the pause doubled each time.
const LOOKS_FOR_A_LOCKED_JOB: u32 = 5;

pub struct Claims {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    workers: Arc<Workers>,
    workflows: Arc<Workflows>,
    reports: Arc<Reporting>,
    /// Of the idle claims with the same filter, only the one that holds this lock looks when a job arrives.
    idle_claims: moka::future::Cache<ClaimFilter, Arc<Mutex<()>>>,
    commits: Arc<Commits>,
}

impl Claims {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        workers: Arc<Workers>,
        workflows: Arc<Workflows>,
        reports: Arc<Reporting>,
        commits: Arc<Commits>,
    ) -> Arc<Self> {
        let idle_claims = moka::future::Cache::builder()
            .max_capacity(10_000)
            .time_to_idle(Duration::from_secs(120))
            .build();
        Arc::new(Self { common, access, job_types, workers, workflows, reports, idle_claims, commits })
    }

    pub async fn claim(&self, caller: &Caller, request: Claim) -> Result<Claimed> {
        let reach = self.access.reach(caller, Scope::Work).await?;
        if let Some(&[only]) = reach.ids() {
            self.access.enter(caller, only, Scope::Work).await?;
        }
        let filter = ClaimFilter { types: self.claimable_types(caller, request.types).await?, reach };
        let worker = request.worker.as_deref().unwrap_or(caller.subject());
        self.workers.sight(caller.subject(), worker, &filter).await?;
        let claim = ClaimRequest {
            filter,
            most: request.max.map_or(1, |max| max.0 as usize),
            lease_seconds: request.lease_seconds.map_or(30, |seconds| seconds.0),
            worker: worker.to_owned(),
            except: Vec::new(),
        };

        let waiter = self.access.waiter(caller, topics_of(&claim.filter), Wait::duration(request.wait));
        let Some(reports) = request.reports else {
            return Ok(Claimed { jobs: self.take_jobs(caller, &claim, waiter, None).await?, results: None });
        };
        let shared = (claim.most <= LARGEST_SHARED_CLAIM && budget::room().is_ok()).then(|| claim.clone());
        let reports = Reports { reports, wait: None };
        let (results, taken) =
            self.reports.take_reports(caller, &claim.filter.reach, reports, shared).await?;
        let jobs = match self.take_jobs(caller, &claim, waiter, taken).await {
            // The reports have been applied, so the call cannot be refused any more.
            Err(refusal) if refusal.code == Code::WorkspaceBusy => Vec::new(),
            jobs => jobs?,
        };
        Ok(Claimed { jobs, results: Some(results) })
    }

    /// Answers them sorted, and each once.
    async fn claimable_types(&self, caller: &Caller, types: Vec<Name>) -> Result<Vec<String>> {
        if !(1..=MOST_TYPES).contains(&types.len()) {
            return Err(Error::invalid("types", format!("must name from 1 to {MOST_TYPES} job types")));
        }
        for (index, name) in types.iter().enumerate() {
            let field = format!("types[{index}]");
            if self.job_types.known_type(caller.types(), name, &field).await?.job_type.built_in {
                return Err(Error::invalid(&field, "is a built-in type, which Jobdock runs itself"));
            }
        }
        let mut types: Vec<_> = types.into_iter().map(|name| name.0).collect();
        types.sort();
        types.dedup();
        Ok(types)
    }

    /// Claims without asking whether the types are a worker's to run, and does not wait.
    pub(super) async fn take_now(&self, caller: &Caller, claim: &ClaimRequest) -> Result<Vec<ClaimedJob>> {
        self.take_jobs(caller, claim, self.access.waiter(caller, [], Duration::ZERO), None).await
    }

    /// The first look may have been taken already, with the claim's reports.
    async fn take_jobs(
        &self,
        caller: &Caller,
        claim: &ClaimRequest,
        waiter: Waiter<'_>,
        first_look: Option<Taken>,
    ) -> Result<Vec<ClaimedJob>> {
        let mut taken = match first_look.filter(is_conclusive) {
            Some(taken) => taken,
            None => self.look(claim).await?,
        };
        if taken.rows.is_empty() && !waiter.is_over() {
            taken = Box::pin(self.wait_for_jobs(caller, claim, waiter, taken)).await?;
        } else {
            for look in 0..LOOKS_FOR_A_LOCKED_JOB {
                if !taken.rows.is_empty() || taken.shortfall != Some(Shortfall::OutOfReach) {
                    break;
                }
                tokio::time::sleep(FIRST_PAUSE_FOR_A_LOCK * 2u32.pow(look)).await;
                taken = self.look(claim).await?;
            }
        }
        // To refuse them now would cost each job an attempt, and so would a wait that outlasts their leases.
        let patience = Duration::from_secs(claim.lease_seconds as u64) / 3;
        budget::prepay(taken.bytes, patience, self.with_contexts(claim, taken.rows)).await
    }

    async fn look(&self, claim: &ClaimRequest) -> Result<Taken> {
        let mut call = Call { claim: Some(claim.clone()), ..Call::default() };
        if claim.most <= LARGEST_SHARED_CLAIM {
            budget::room()?;
            let answer;
            (call, answer) = self.commits.share(call).await?;
            if let Some(taken) = answer.taken.filter(is_conclusive) {
                return Ok(taken);
            }
        }
        let permit = self.common.database.pool().permit().await?;
        Box::pin(self.commits.alone(permit, &call, PATIENCE)).await?.taken.ok_or_else(locked)
    }

    /// Goes on from a look that has `taken` nothing, until there are jobs or the wait is over.
    async fn wait_for_jobs(
        &self,
        caller: &Caller,
        claim: &ClaimRequest,
        mut waiter: Waiter<'_>,
        mut taken: Taken,
    ) -> Result<Taken> {
        budget::release_charges();
        let mut looked_at = Instant::now();
        let first_in_line = self.idle_claims.get_with_by_ref(&claim.filter, async { Arc::default() }).await;
        let Ok(_is_first) = timeout_at(waiter.deadline(), first_in_line.lock()).await else {
            return Ok(taken);
        };
        let mut pause_for_a_lock = FIRST_PAUSE_FOR_A_LOCK;
        while taken.rows.is_empty() {
            let is_locked = taken.shortfall == Some(Shortfall::OutOfReach);
            let pause = [taken.more_in, is_locked.then_some(pause_for_a_lock)].into_iter().flatten().min();
            pause_for_a_lock =
                if is_locked { LONGEST_PAUSE.min(pause_for_a_lock * 2) } else { FIRST_PAUSE_FOR_A_LOCK };
            // A signal that came while another was first wakes it now.
            let woken = waiter.woken_by(pause.map(|pause| looked_at + pause));
            let is_worth_a_look = match self.commits.stand_by(caller, claim).until(woken).await {
                Ok(handed) => return Ok(handed),
                Err(woken) => woken?,
            };
            if !is_worth_a_look || self.common.stopping.is_cancelled() {
                break;
            }
            taken = self.look(claim).await?;
            looked_at = Instant::now();
        }
        Ok(taken)
    }

    async fn with_contexts(&self, claim: &ClaimRequest, rows: Vec<ClaimedRow>) -> Result<Vec<ClaimedJob>> {
        let ids: Vec<_> = rows.iter().filter(|row| row.has_context).map(|row| row.job_id).collect();
        let mut jobs: Vec<_> = rows.into_iter().map(ClaimedJob::from).collect();
        jobs.iter().for_each(|job| self.common.settings.traces.claim(job, &claim.worker));
        for job in jobs.iter_mut().filter(|job| job.concurrency_key.is_some()) {
            let known = self.job_types.catalogue().await?.get(&job.job_type).cloned();
            job.max_running_per_key = known.map(|known| known.job_type.max_running_per_key);
        }
        if !ids.is_empty() {
            Box::pin(self.workflows.fill_contexts(&claim.filter.reach, &ids, &mut jobs)).await?;
        }
        Ok(jobs)
    }

    /// Makes a claim that can get nothing, to see that claims work.
    pub(super) async fn probe(&self) -> Result<()> {
        let filter = ClaimFilter { types: Vec::new(), reach: Reach::from_iter([]) };
        let claim_of_nothing =
            ClaimRequest { filter, most: 1, lease_seconds: 1, worker: String::new(), except: Vec::new() };
        self.look(&claim_of_nothing).await.map(drop)
    }
}

/// False if others' large jobs have used up a shared answer.
fn is_conclusive(taken: &Taken) -> bool {
    !taken.rows.is_empty() || taken.shortfall != Some(Shortfall::Full)
}

/// The signals that may mean a job for such a claim.
pub fn topics_of(ClaimFilter { types, reach }: &ClaimFilter) -> impl Iterator<Item = Topic> {
    let watched = reach.ids().filter(|ids| ids.len() <= MOST_WATCHED_WORKSPACES);
    types.iter().map(|name| Signal::Work(name)).chain([Signal::Slots]).flat_map(move |signal| match watched {
        Some(ids) => (ids.iter().copied().map(Some).chain([None]))
            .map(|workspace| Topic::SignalIn(workspace, signal.to_string()))
            .collect(),
        None => vec![signal.into()],
    })
}

/// Lets claims visit a workspace again once its cap has been raised in the settings or in psql.
pub struct CapWatcher(pub Arc<Common>);

impl BackgroundTask for CapWatcher {
    async fn step(&mut self) -> Result<Next> {
        self.0
            .database
            .apply(sqlx::query_as("select jobdock.notice_raised_caps()"))
            .await
            .and(Ok(Next::After(TICK * 2)))
    }
}
