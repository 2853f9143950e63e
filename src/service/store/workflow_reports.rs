//! A job's children and callbacks.

use super::Store;
use crate::{
    auth::Tenant,
    model::{error::Result, id::JobId, json::Json},
};

impl Store {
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
}
