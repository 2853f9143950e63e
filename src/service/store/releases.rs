//! Deciding on held jobs. The rules are in `sql/functions/releases.sql`.

use uuid::Uuid;

use super::{JobRow, Store, job_row::select_job};
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId, job::ReleaseStatus, json::Json, page::Window},
};

impl Store {
    /// Release jobs whose source has completed, oldest first.
    pub async fn undecided_jobs(&self, tenant: Tenant, window: &Window<JobId>) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!(summary
            "from jobdock.read_job_details(array(
                select job_id from jobdock.pending_jobs
                where awaits = 'decision' and workspace_id = $1 and job_id > $2 order by job_id limit $3))"
        ));
        let after = window.after.unwrap_or(JobId(Uuid::nil()));
        Ok(query.bind(tenant.id()).bind(after).bind(window.fetch()).fetch_all(self.database.pool()).await?)
    }

    pub async fn decide(
        &self,
        tenant: Tenant,
        job: JobId,
        decision: ReleaseStatus,
        actor: &str,
        note: Option<&str>,
        result: Option<&Json>,
    ) -> Result<()> {
        let query = sqlx::query_as("select jobdock.decide_release($1, $2, $3, $4, $5, $6::json)");
        self.database
            .apply(query.bind(tenant.id()).bind(job).bind(decision).bind(actor).bind(note).bind(result))
            .await
    }
}
