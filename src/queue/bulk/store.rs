//! Acting on many jobs.

use sqlx::types::Json;

use crate::{
    model::{
        bulk::{BulkAction, BulkCursor, MOST_IN_ONE_CALL},
        job_filter::Conditions,
    },
    queue::prelude::*,
};

/// `act_in_bulk` says why these are few.
const JOBS_PER_TRANSACTION: usize = 50;

#[derive(sqlx::FromRow)]
pub struct BulkPart {
    /// Oldest first, each with its workspace at the same place.
    pub job_ids: Vec<JobId>,
    pub workspace_ids: Vec<WorkspaceId>,
    resume_after: Option<JobId>,
    before: JobId,
}

impl BulkPart {
    pub fn next_cursor(&self) -> Option<BulkCursor> {
        self.resume_after.map(|after| BulkCursor { after, before: self.before })
    }
}

pub struct BulkOrder<'a> {
    pub action: BulkAction,
    pub conditions: &'a Conditions,
    pub actor: &'a str,
    pub note: Option<&'a str>,
    pub may_release: bool,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn add_to_audit_log(
        &self,
        tenant: Tenant,
        actor: &str,
        action: &str,
        details: serde_json::Value,
    ) -> Result<()> {
        let query =
            sqlx::query("select jobdock.add_to_audit_log($1, $2, $3, target => null, after => $4::json)");
        self.database
            .execute(query.bind(tenant.id()).bind(actor).bind(action).bind(details.to_string()))
            .await
    }

    pub async fn next_in_bulk(
        &self,
        reach: &Reach,
        conditions: &Conditions,
        cursor: Option<BulkCursor>,
    ) -> Result<BulkPart> {
        let query = sqlx::query_as("select * from jobdock.next_in_bulk($1, $2, $3, $4, $5)")
            .bind(reach.ids())
            .bind(Json(conditions))
            .bind(cursor.map(|cursor| cursor.after))
            .bind(cursor.map(|cursor| cursor.before))
            .bind(MOST_IN_ONE_CALL as i32);
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    /// Answers how many it changed. After an error, some may have been changed.
    pub async fn act_in_bulk(&self, tenant: Tenant, jobs: &[JobId], order: &BulkOrder<'_>) -> Result<i64> {
        let is_cancel = order.action == BulkAction::Cancel;
        let (statement, at_once) = match is_cancel {
            true => {
                ("select changed, changes from jobdock.cancel_in_bulk($1, $2, $3, $4, $5)", MOST_IN_ONE_CALL)
            }
            false => (
                "select changed, changes from jobdock.act_in_bulk($1, $2, $3, $4, $5, $6, $7)",
                JOBS_PER_TRANSACTION,
            ),
        };
        let mut changed = 0;
        for some in jobs.chunks(at_once) {
            let mut query = sqlx::query_as(statement)
                .bind(tenant.id())
                .bind(some)
                .bind(order.actor)
                .bind(order.may_release)
                .bind(Json(order.conditions));
            if !is_cancel {
                query = query.bind(order.action.to_string()).bind(order.note);
            }
            changed += i64::from(self.database.transition_value::<i32>(query).await?);
        }
        Ok(changed)
    }
}
