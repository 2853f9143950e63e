//! The one way by which submits, reports and claims reach the database. Small calls share a commit with whatever else
//! has gathered. A large one, or one that has to wait for a lock, has the same statement to itself.

mod claims;
mod idle_workers;
mod reports;
mod statement;

use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use tokio::sync::oneshot;
use tracing::Instrument;

use self::{claims::COPIES, idle_workers::IdleWorkers, statement::Statement};
pub use self::{
    claims::{ClaimRequest, ClaimedRow, Shortfall, Taken},
    idle_workers::Standby,
    reports::{CheckedDetails, CheckedReport, ReportVerdict, WorkflowReport},
};
use crate::{
    budget::Reservation,
    database::{Announcer, Coalescer, ConnectionPermit},
    queue::{
        access::{Access, Caller},
        new_jobs::{NewJob, Receipt},
        prelude::*,
    },
};

/// A larger claim gains little by sharing a statement, and would hold up the others.
pub const LARGEST_SHARED_CLAIM: usize = 50;
/// How long a shared statement waits for a lock. Then each of its calls goes alone.
const SHARED_PATIENCE: &str = "50ms";
/// The same for a call that goes alone. An operator's open transaction would otherwise hold its connection without end.
pub const PATIENCE: &str = "10s";
/// Of the jobs that one statement answers, so that they still fit in memory.
const MOST_BYTES: usize = 16 << 20;
/// The same for a shared statement, which large jobs would hold up.
const MOST_SHARED_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Call {
    pub submit: Option<NewJob>,
    /// On distinct jobs, each with its workspace.
    pub reports: Vec<(WorkspaceId, CheckedReport)>,
    pub claim: Option<ClaimRequest>,
    /// Who gets the claim's jobs, if it is not the caller.
    pub idle_worker: Option<oneshot::Sender<Taken>>,
}

/// A part is `None` if it was not carried out, because it would have had to wait for a lock.
#[derive(Default)]
pub struct Answer {
    pub receipt: Option<Receipt>,
    pub verdicts: Vec<Option<ReportVerdict>>,
    pub taken: Option<Taken>,
    /// The whole statement gave up, so sharing another is of no use.
    pub was_blocked: bool,
}

pub struct Commits {
    database: Arc<Database>,
    access: Arc<Access>,
    shared: Coalescer<Call, (Call, Answer)>,
    idle_workers: IdleWorkers,
}

impl Commits {
    pub(super) fn new(common: &Common, access: Arc<Access>) -> Arc<Self> {
        let shared = Coalescer::new(&common.database, commit_together);
        Arc::new(Self {
            database: common.database.clone(),
            access,
            shared,
            idle_workers: IdleWorkers::default(),
        })
    }

    /// Hands the call back with its answer.
    pub async fn share(&self, mut call: Call) -> Result<(Call, Answer)> {
        let Some(idle) = call.submit.as_ref().and_then(|job| self.idle_workers.take_for(job)) else {
            return self.shared.write(call).await;
        };
        // In a span of its own, or the log would blame a revoked token on this submit.
        let confirming =
            self.access.reconfirm(&idle.caller).instrument(tracing::info_span!(parent: None, "idle claim"));
        if Box::pin(confirming).await.is_ok() {
            (call.claim, call.idle_worker) = (Some(idle.claim), Some(idle.jobs));
        }
        let (call, answer) = self.shared.write(call).await?;
        Ok((Call { claim: None, ..call }, answer))
    }

    /// Waits for each lock for as long as `patience`. Jobs that have been claimed cannot be refused for their size, so
    /// it takes only as many as there is memory for.
    pub async fn alone(
        &self,
        permit: ConnectionPermit,
        call: &Call,
        patience: &'static str,
    ) -> Result<Answer> {
        // Half at most, so that there is some for the next claim.
        let room = if call.claim.is_some() { (budget::room()? / 2).min(COPIES * MOST_BYTES) } else { 0 };
        let _reservation = Reservation::regardless(room);
        let statement = Statement::of(std::slice::from_ref(call));
        let written =
            self.database.try_transition(permit, statement.query(false, patience, room / COPIES)).await?;
        Ok(statement.answers(written.and_then(|mut rows| rows.pop())).remove(0))
    }

    pub fn stand_by(&self, caller: &Caller, claim: &ClaimRequest) -> Standby<'_> {
        self.idle_workers
            .add(caller, ClaimRequest { most: claim.most.min(LARGEST_SHARED_CLAIM), ..claim.clone() })
    }
}

fn commit_together<'a>(
    connection: &'a mut PgConnection,
    announcer: &'a Announcer,
    mut calls: Vec<Call>,
) -> BoxFuture<'a, Result<Vec<(Call, Answer)>>> {
    Box::pin(async move {
        for call in &mut calls {
            // The worker has hung up since the submit took its claim along.
            call.claim.take_if(|_| call.idle_worker.as_ref().is_some_and(oneshot::Sender::is_closed));
        }
        let statement = Statement::of(&calls);
        let query = statement.query(true, SHARED_PATIENCE, MOST_SHARED_BYTES);
        let answers =
            statement.answers(announcer.transition(query, connection).await?.and_then(|mut rows| rows.pop()));
        let mut answered = Vec::from_iter(calls.into_iter().zip(answers));
        // Done here, so that the worker gets its jobs even if the submitter has hung up.
        for (call, answer) in &mut answered {
            if let Some(worker) = call.idle_worker.take() {
                drop(worker.send(answer.taken.take().unwrap_or_default()));
            }
        }
        Ok(answered)
    })
}
