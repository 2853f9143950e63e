//! A batch's items. `batches.sql` has how a batch follows them, and `submit/` how it is made.

mod store;

use self::store::Store;
use crate::{
    model::{
        job::Item,
        job_request::{ListItems, Statuses},
    },
    queue::prelude::*,
};

pub struct Batches {
    store: Store,
}

impl Batches {
    pub(super) fn new(common: &Common) -> Arc<Self> {
        let store = Store { database: common.database.clone() };
        Arc::new(Self { store })
    }

    pub(super) async fn item_page(
        &self,
        tenant: Tenant,
        scopes: Scopes,
        batch: JobId,
        request: &ListItems,
    ) -> Result<Page<Item>> {
        let window = Window::new(request.limit, request.cursor.as_deref())?;
        let rows = self.store.items(tenant, batch, Statuses::or_all(&request.status), &window).await?;
        let fitting = rows.iter().position(|row| row.overflows).unwrap_or(usize::MAX);
        Ok(window.page_cut_at(rows, fitting, |row| row.item_index).map(|row| {
            let shown = !row.is_held || scopes.has(Scope::Release);
            Item {
                index: row.item_index,
                reference: row.reference,
                job_id: row.id,
                status: row.status,
                result: row.result.filter(|_| shown),
                error: row.error.filter(|_| shown),
                release_job_id: row.release_id,
                release_status: row.release_status,
            }
        }))
    }
}
