//! Steps, children, dependencies and callbacks.

use crate::{
    model::{inspection::WorkflowLink, workflow::Step},
    queue::{
        jobs::{JobRow, select_job},
        prelude::*,
    },
};

const MOST_IN_A_WORKFLOW: i32 = 200;

#[derive(sqlx::FromRow)]
pub struct WorkflowRow {
    pub job_ids: Vec<JobId>,
    #[sqlx(json)]
    pub links: Vec<WorkflowLink>,
    pub is_cut: bool,
}

/// How things stand after some of the deferred work.
#[derive(PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Backlog {
    Done,
    MayRemain,
    /// Others hold the locks that the rest needs.
    Stuck,
}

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

impl OutcomeRow {
    /// A hold on a job above is for outsiders. No job outside it can name this one in `after`.
    pub fn for_its_workflow(mut self) -> Self {
        self.job.is_held_from_above = false;
        self
    }
}

#[derive(sqlx::FromRow)]
pub struct Memory {
    pub job_id: JobId,
    pub steps: Option<Json>,
    pub step_details: Option<Json>,
    pub feedback: Option<Json>,
    pub settled_links: i32,
    pub has_links: bool,
}

pub struct Store {
    pub database: Arc<Database>,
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
        let query = query.bind(waiters).bind(roles).bind(only).bind(reach.ids());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn memories(&self, reach: &Reach, jobs: &[JobId]) -> Result<Vec<Memory>> {
        let query = sqlx::query_as("select * from jobdock.read_memories($1, $2)");
        Ok(query.bind(jobs).bind(reach.ids()).fetch_all(self.database.pool()).await?)
    }

    pub async fn steps(
        &self,
        tenant: Tenant,
        job: JobId,
        only: Option<&str>,
        window: &Window<i32>,
    ) -> Result<Vec<Step>> {
        let query = sqlx::query_as(
            "select name, coalesce(value, 'null') as value, saved_at, place,
                case when value is null then failure ->> 'error' end as error
            from jobdock.read_steps($1, $2, $3, $4, $5)",
        );
        let query = query.bind(tenant.id()).bind(job).bind(window.after.unwrap_or(0)).bind(window.fetch());
        Ok(query.bind(only).fetch_all(self.database.pool()).await?)
    }

    pub async fn workflow(&self, tenant: Tenant, types: &AllowedTypes, job: JobId) -> Result<WorkflowRow> {
        let query = sqlx::query_as("select * from jobdock.read_workflow($1, $2, $3, $4)");
        let query = query.bind(tenant.id()).bind(job).bind(types.names()).bind(MOST_IN_A_WORKFLOW);
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    pub async fn cancel_child(&self, tenant: Tenant, parent: JobId, step: &str) -> Result<()> {
        let query = sqlx::query_as("select jobdock.cancel_child($1, $2, $3)");
        self.database.apply(query.bind(tenant.id()).bind(parent).bind(step)).await
    }

    /// Those of these steps that have started a child.
    pub async fn started_steps(&self, tenant: Tenant, parent: JobId, steps: &[&str]) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("select jobdock.started_steps($1, $2, $3)");
        Ok(query.bind(tenant.id()).bind(parent).bind(steps).fetch_all(self.database.pool()).await?)
    }

    pub async fn answer_callback(&self, tenant: Tenant, job: JobId, place: i32, answer: &Json) -> Result<()> {
        let query = sqlx::query_as("select jobdock.answer_callback($1, $2, $3, $4::json)");
        self.database.apply(query.bind(tenant.id()).bind(job).bind(place).bind(answer)).await
    }

    /// Also answers the workspace after which the next round is to begin.
    pub async fn update_related_jobs(
        &self,
        last_served: Option<WorkspaceId>,
    ) -> Result<(Option<WorkspaceId>, Backlog)> {
        let query =
            sqlx::query_as("select last_served, state, changes from jobdock.update_related_jobs($1, $2)");
        self.database.transition_one(query.bind(last_served).bind(JOBS_PER_STEP)).await
    }
}
