//! Retrying. The rules are in `sql/functions/retry.sql`.

use super::{Store, Submitted, job_row::select_job};
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId},
};

impl Store {
    pub async fn retry(
        &self,
        tenant: Tenant,
        job: JobId,
        actor: &str,
        key: Option<&str>,
        resumes: bool,
    ) -> Result<Submitted> {
        let query = sqlx::query_as(select_job!(
            ", outcome, changes
            from (select outcome, changes, (job).* from jobdock.create_retry($1, $2, $3, $4, $5)) made"
        ));
        self.database
            .transition_one(query.bind(tenant.id()).bind(job).bind(actor).bind(key).bind(resumes))
            .await
    }
}
