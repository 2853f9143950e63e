//! The worker protocol for the job types that Jobdock runs itself: the same claims, leases and reports, without HTTP.

use std::time::Duration;

use super::{
    Caller, JobTransaction, Service, TransactionHandle,
    claims::topics_of,
    report_checks::ReadReport,
    store::{ClaimFilter, ClaimRequest},
};
use crate::{
    auth::{Principal, Tenant},
    database::Subscription,
    model::{
        access::Scope,
        error::Result,
        id::{JobId, WorkspaceId},
        scalar::Wait,
        worker::{ClaimedJob, Outcome, Report},
    },
};

/// The name under which built-in jobs are run and their files are made.
pub const BUILT_IN_WORKER: &str = "jobdock";

fn in_any_workspace(types: Vec<String>) -> ClaimFilter {
    ClaimFilter { types, reach: Principal::system(BUILT_IN_WORKER).reach(Scope::Work) }
}

impl Service {
    pub async fn register_built_in_type(
        &self,
        name: &str,
        description: &str,
        input_schema: &serde_json::Value,
    ) -> Result<()> {
        self.store.put_built_in_type(name, description, input_schema).await
    }

    /// Wakes when there may be a job of one of these types.
    pub fn watch_for_built_in(&self, types: Vec<String>) -> Subscription {
        self.subscribe(topics_of(&in_any_workspace(types)))
    }

    /// Takes no job of the workspaces in `except`, and does not wait for one.
    pub async fn claim_built_in(
        &self,
        types: Vec<String>,
        lease_seconds: i32,
        except: Vec<WorkspaceId>,
    ) -> Result<Option<ClaimedJob>> {
        let (filter, worker) = (in_any_workspace(types), BUILT_IN_WORKER.to_owned());
        let claim = ClaimRequest { filter, most: 1, lease_seconds, worker, except };
        Ok(self.take_jobs(&Caller::system(BUILT_IN_WORKER), &claim, Duration::ZERO).await?.pop())
    }

    /// A report that is not valid is an error here, where a worker would be answered `invalid`.
    pub async fn report_built_in(&self, report: Report, wait: Option<Wait>) -> Result<Outcome> {
        let caller = Caller::system(BUILT_IN_WORKER);
        let reach = self.reach(&caller, Scope::Work).await?;
        let results = self
            .apply_reports(
                &caller,
                &reach,
                vec![Ok(ReadReport { report: self.check_report(report)?, relatives: None })],
                wait,
            )
            .await?;
        Ok(results[0].outcome)
    }

    pub async fn begin_job_transaction(&self, tenant: Tenant, job: JobId) -> Result<JobTransaction> {
        self.store.begin_job_transaction(tenant, job).await
    }

    /// Commits only if the job's lease still holds, which makes the work happen exactly once.
    pub async fn commit_job_transaction(
        &self,
        transaction: JobTransaction,
        completion: Report,
    ) -> Result<()> {
        transaction.commit_with(self.check_report(completion)?).await
    }

    pub async fn abort_job_transaction(&self, handle: TransactionHandle) -> Result<()> {
        self.store.abort_job_transaction(handle).await
    }
}
