//! A batch's items.

use crate::{model::job::ReleaseStatus, queue::prelude::*};

#[derive(sqlx::FromRow)]
pub struct ItemRow {
    pub item_index: i32,
    #[sqlx(rename = "ref")]
    pub reference: Option<String>,
    pub id: JobId,
    pub status: JobStatus,
    pub result: Option<Json>,
    pub error: Option<String>,
    pub release_id: Option<JobId>,
    pub release_status: Option<ReleaseStatus>,
    pub is_held: bool,
    /// It is past the page's size, and only shows that another page follows.
    pub overflows: bool,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn items(
        &self,
        tenant: Tenant,
        batch: JobId,
        statuses: &[JobStatus],
        window: &Window<i32>,
    ) -> Result<Vec<ItemRow>> {
        let query = sqlx::query_as(
            "select item_index, ref, id, status, result, error, release_id, release_status, is_held, overflows
            from jobdock.read_batch_items($1, $2, $3, $4, $5)",
        );
        let query = query.bind(tenant.id()).bind(batch).bind(statuses).bind(window.after.unwrap_or(-1));
        Ok(query.bind(window.fetch()).fetch_all(self.database.pool()).await?)
    }
}
