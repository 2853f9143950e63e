//! What jobs have from their earlier runs and from other jobs. The rules are in `sql/functions/contexts.sql`.

use super::{JobRow, Store, job_row::select_job};
use crate::{
    auth::{Reach, Tenant},
    model::{error::Result, id::JobId, json::Json, page::Window, workflow::Step},
};

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum LinkRole {
    Dependency,
    Child,
}

/// A dependency or a child of the job `waiter_id`.
#[derive(sqlx::FromRow)]
pub struct OutcomeRow {
    pub waiter_id: JobId,
    /// `None` for a dependency.
    pub link_step: Option<String>,
    pub settled_order: Option<i32>,
    pub succeeded: Option<bool>,
    pub truncated: bool,
    /// The error of its release job, if it was rejected.
    pub refusal: Option<String>,
    pub refusal_details: Option<serde_json::Value>,
    #[sqlx(flatten)]
    pub job: JobRow,
}

#[derive(sqlx::FromRow)]
pub struct Memory {
    pub job_id: JobId,
    pub steps: Option<Json>,
    pub feedback: Option<Json>,
}

impl Store {
    /// With `only`, that one job's outcome, whatever its size.
    pub async fn outcomes(
        &self,
        reach: &Reach,
        waiters: &[JobId],
        roles: &[LinkRole],
        only: Option<JobId>,
    ) -> Result<Vec<OutcomeRow>> {
        let query = sqlx::query_as(select_job!(
            ", waiter_id, link_step, settled_order, succeeded, truncated, refusal, refusal_details
            from (select *, (job).* from jobdock.read_outcomes($1, $2, $3)) outcome
            where jobdock.may_reach($4, workspace_id)"
        ));
        Ok(query
            .bind(waiters)
            .bind(roles)
            .bind(only)
            .bind(reach.ids())
            .fetch_all(self.database.pool())
            .await?)
    }

    pub async fn memories(&self, reach: &Reach, jobs: &[JobId]) -> Result<Vec<Memory>> {
        let query = sqlx::query_as("select job_id, steps, feedback from jobdock.read_memories($1, $2)");
        Ok(query.bind(jobs).bind(reach.ids()).fetch_all(self.database.pool()).await?)
    }

    pub async fn steps(&self, tenant: Tenant, job: JobId, window: &Window<i32>) -> Result<Vec<Step>> {
        let query =
            sqlx::query_as("select name, value, saved_at, place from jobdock.read_steps($1, $2, $3, $4)");
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(0)).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    /// Those of `others` that are the job's dependencies or children.
    pub async fn linked_among(&self, tenant: Tenant, job: JobId, others: &[JobId]) -> Result<Vec<JobId>> {
        let query =
            sqlx::query_scalar("select id from unnest($3::uuid[]) id where jobdock.is_linked($1, $2, id)");
        Ok(query.bind(tenant.id()).bind(job).bind(others).fetch_all(self.database.pool()).await?)
    }
}
