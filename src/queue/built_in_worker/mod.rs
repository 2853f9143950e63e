//! The worker protocol for the job types that Jobdock runs itself: the same claims, leases and reports, without HTTP.

mod transaction;

pub use self::transaction::{JobTransaction, TransactionHandle};
use crate::{
    auth::Principal,
    database::Subscription,
    model::worker::{ClaimedJob, Outcome, Report},
    queue::{
        access::Caller,
        claims::{Claims, topics_of},
        commits::ClaimRequest,
        prelude::*,
        reports::Reporting,
        workers::ClaimFilter,
    },
};

/// The name under which built-in jobs are run and their files are made.
pub const BUILT_IN_WORKER: &str = "jobdock";

fn in_any_workspace(mut types: Vec<String>) -> ClaimFilter {
    types.sort();
    ClaimFilter { types, reach: Principal::system(BUILT_IN_WORKER).reach(Scope::Work) }
}

pub struct BuiltInWorker {
    common: Arc<Common>,
    reports: Arc<Reporting>,
    claims: Arc<Claims>,
}

impl BuiltInWorker {
    pub(super) fn new(common: Arc<Common>, reports: Arc<Reporting>, claims: Arc<Claims>) -> Arc<Self> {
        Arc::new(Self { common, reports, claims })
    }

    /// Wakes when there may be a job of one of these types.
    pub fn watch(&self, types: Vec<String>) -> Subscription {
        self.common.subscribe(topics_of(&in_any_workspace(types)))
    }

    /// Lets the next job of each spec await a worker. True if another call may let more through.
    pub async fn advance_spec_waitlists(&self) -> Result<bool> {
        let query = sqlx::query_as("select has_more, changes from jobdock.advance_spec_waitlists()");
        self.common.database.transition_value(query).await
    }

    /// Takes no job of the workspaces in `except`, and does not wait for one.
    pub async fn claim(
        &self,
        types: Vec<String>,
        lease_seconds: i32,
        except: Vec<WorkspaceId>,
    ) -> Result<Option<ClaimedJob>> {
        let (filter, worker) = (in_any_workspace(types), BUILT_IN_WORKER.to_owned());
        let claim = ClaimRequest { filter, most: 1, lease_seconds, worker, except };
        Ok(self.claims.take_now(&Caller::system(BUILT_IN_WORKER), &claim).await?.pop())
    }

    /// A report that is not valid is an error here, where a worker would be answered `invalid`.
    pub async fn report(&self, report: Report, wait: Option<Wait>) -> Result<Outcome> {
        let caller = Caller::system(BUILT_IN_WORKER);
        let reach = caller.principal.reach(Scope::Work);
        let read = self.reports.check_report(report)?;
        Ok(self.reports.apply_reports(&caller, &reach, vec![Ok(read)], wait, None).await?.0[0].outcome)
    }
}
