//! A job's log and attempts.

mod filters;

use crate::{
    model::{inspection::JobAttempt, job::LogEntry},
    queue::prelude::*,
};

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn log(&self, tenant: Tenant, job: JobId, window: &Window<i32>) -> Result<Vec<LogEntry>> {
        let query = sqlx::query_as(
            "select entry, at, attempt, kind, actor, message from jobdock.job_log_entries
            where workspace_id = $1 and job_id = $2 and entry > $3 order by entry limit $4",
        );
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(self.database.pool()).await?)
    }

    pub async fn attempts(
        &self,
        tenant: Tenant,
        job: JobId,
        window: &Window<i32>,
    ) -> Result<Vec<JobAttempt>> {
        let query = sqlx::query_as("select * from jobdock.read_attempts($1, $2, $3, $4)");
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(0)).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }
}
