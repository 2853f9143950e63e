//! Cancelling and deciding.

use super::Store;
use crate::{
    auth::Tenant,
    model::{
        error::Result,
        id::JobId,
        job::{CancelAnswer, ReleaseStatus},
        json::Json,
    },
};

impl Store {
    pub async fn cancel(&self, tenant: Tenant, job: JobId, actor: &str) -> Result<CancelAnswer> {
        let query = sqlx::query_as("select answer, changes from jobdock.cancel_job($1, $2, $3)");
        let (answer, _) = self.transition_one(query.bind(tenant.id()).bind(job).bind(actor)).await?;
        Ok(answer)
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
        self.apply(query.bind(tenant.id()).bind(job).bind(decision).bind(actor).bind(note).bind(result)).await
    }
}
