//! The jobs that are related to one, by dependencies and children.

use super::Workflows;
use crate::{
    model::inspection::WorkflowGraph,
    queue::{access::Caller, prelude::*},
};

impl Workflows {
    /// A release job answers its source's.
    pub async fn graph(&self, caller: &Caller, id: JobId) -> Result<WorkflowGraph> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Read).await?;
        let found = self.store.workflow(tenant, caller.types(), row.source_id.unwrap_or(id)).await?;
        let rows = self.jobs.rows.job_summaries(&tenant.into(), &found.job_ids).await?;
        Ok(WorkflowGraph {
            jobs: self.jobs.summaries_for(caller, rows).await?,
            links: found.links,
            truncated: found.is_cut,
        })
    }
}
