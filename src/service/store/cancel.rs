//! Cancelling. The rules are in `sql/functions/cancel.sql`.

use super::Store;
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId, job::CancelAnswer},
};

impl Store {
    pub async fn cancel(&self, tenant: Tenant, job: JobId, actor: &str) -> Result<CancelAnswer> {
        let query = sqlx::query_as("select answer, changes from jobdock.cancel_job($1, $2, $3)");
        let (answer, _) = self.database.transition_one(query.bind(tenant.id()).bind(job).bind(actor)).await?;
        Ok(answer)
    }
}
