//! The worker protocol for the job types that Jobdock runs itself: the same claims, leases and reports, without HTTP.

use std::time::Duration;

use super::{
    Caller, JobTransaction, Service, TransactionHandle,
    report_checks::ReadReport,
    store::{ClaimFilter, ClaimRequest},
};
use crate::{
    auth::Tenant,
    model::{
        access::Scope,
        error::Result,
        id::JobId,
        scalar::Wait,
        worker::{ClaimedJob, Outcome, Report},
    },
};

/// The name under which built-in jobs are run and their files are made.
pub const BUILT_IN_WORKER: &str = "jobdock";

impl Service {
    pub async fn register_built_in_type(
        &self,
        name: &str,
        description: &str,
        input_schema: &serde_json::Value,
    ) -> Result<()> {
        self.store.put_built_in_type(name, description, input_schema).await
    }

    pub async fn claim_built_in(
        &self,
        types: Vec<String>,
        lease_seconds: i32,
        wait: Duration,
    ) -> Result<Option<ClaimedJob>> {
        let caller = Caller::system(BUILT_IN_WORKER);
        let filter = ClaimFilter { types, reach: self.reach(&caller, Scope::Work).await? };
        let claim = ClaimRequest { filter, most: 1, lease_seconds, worker: BUILT_IN_WORKER.to_owned() };
        Ok(self.take_jobs(&caller, &claim, wait).await?.pop())
    }

    /// A report that is not valid is an error here, where a worker would be answered `invalid`.
    pub async fn report_built_in(&self, report: Report, wait: Option<Wait>) -> Result<Outcome> {
        let caller = Caller::system(BUILT_IN_WORKER);
        let reach = self.reach(&caller, Scope::Work).await?;
        let results = self
            .apply_reports(
                &caller,
                &reach,
                vec![Ok(ReadReport { report: self.check_report(report)?, workflow: None })],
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
