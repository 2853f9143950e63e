//! Retrying. The rules are in `sql/functions/retry.sql`.

use super::{Store, Submitted, job_row::select_job};
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId, job_request::RetryJob},
};

impl Store {
    pub async fn retry(
        &self,
        tenant: Tenant,
        job: JobId,
        actor: &str,
        request: &RetryJob,
    ) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(
            ", outcome, changes
            from (select outcome, changes, (job).* from jobdock.create_retry($1, $2, $3, $4, $5, $6)) made"
        ));
        let query = query.bind(tenant.id()).bind(job).bind(actor).bind(&request.idempotency_key);
        let query = query.bind(request.resume.unwrap_or(true)).bind(request.once.unwrap_or(false));
        self.database.transition_one(query).await
    }
}
