//! Claims that wait for a job. A submit takes one along, so that the job is claimed in the commit that stores it.
//!
//! This only saves time. A claim that no submit takes along still hears of the job, and looks for itself.

use std::pin::pin;

use futures_util::future::{Either, select};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::claims::{ClaimRequest, Taken};
use crate::queue::{access::Caller, new_jobs::NewJob, prelude::*};

pub(super) struct IdleWorker {
    pub caller: Caller,
    pub claim: ClaimRequest,
    pub jobs: oneshot::Sender<Taken>,
}

/// Each with the id of its [`Standby`]. The longest idle is first.
type Line = Vec<(Uuid, IdleWorker)>;

/// By the workspace that they serve, or under `None` if they serve several.
#[derive(Default)]
pub(super) struct IdleWorkers(Mutex<foldhash::HashMap<Option<WorkspaceId>, Line>>);

impl IdleWorkers {
    pub fn add(&self, caller: &Caller, claim: ClaimRequest) -> Standby<'_> {
        let (jobs, arriving) = oneshot::channel();
        let workspace = if let Some(&[only]) = claim.filter.reach.ids() { Some(only) } else { None };
        let id = Uuid::new_v4();
        self.0
            .lock()
            .entry(workspace)
            .or_default()
            .push((id, IdleWorker { caller: caller.clone(), claim, jobs }));
        Standby { workers: self, workspace, id, arriving }
    }

    pub fn take_for(&self, job: &NewJob) -> Option<IdleWorker> {
        let wants_it = |_, IdleWorker { claim, .. }: &IdleWorker| {
            claim.filter.types.binary_search(&job.job_type).is_ok()
                && claim.filter.reach.includes(job.workspace_id)
        };
        self.take(Some(job.workspace_id), wants_it).or_else(|| self.take(None, wants_it))
    }

    fn take(
        &self,
        workspace: Option<WorkspaceId>,
        is_it: impl Fn(Uuid, &IdleWorker) -> bool,
    ) -> Option<IdleWorker> {
        let mut all = self.0.lock();
        let workers = all.get_mut(&workspace)?;
        let (_, worker) = workers.remove(workers.iter().position(|(id, worker)| is_it(*id, worker))?);
        if workers.is_empty() {
            all.remove(&workspace);
        }
        Some(worker)
    }
}

/// A claim's place among the idle ones.
pub struct Standby<'a> {
    workers: &'a IdleWorkers,
    workspace: Option<WorkspaceId>,
    id: Uuid,
    arriving: oneshot::Receiver<Taken>,
}

impl Standby<'_> {
    /// Gives the jobs that a submit has claimed for it, or else what `woken` resolves to. If a submit has taken the
    /// claim along by then, that is waited for.
    pub async fn until<T>(mut self, woken: impl Future<Output = T>) -> Result<Taken, T> {
        let with_jobs = |arrived: Result<Taken, _>| arrived.ok().filter(|taken| !taken.rows.is_empty());
        match select(&mut self.arriving, pin!(woken)).await {
            Either::Left((arrived, woken)) => match with_jobs(arrived) {
                Some(taken) => Ok(taken),
                None => Err(woken.await),
            },
            Either::Right((woken, _)) => {
                self.leave();
                with_jobs((&mut self.arriving).await).ok_or(woken)
            }
        }
    }

    fn leave(&self) {
        self.workers.take(self.workspace, |id, _| id == self.id);
    }
}

impl Drop for Standby<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
