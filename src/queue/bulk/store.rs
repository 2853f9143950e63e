//! Acting on many jobs.

use sqlx::types::Json;

use crate::{
    database::{Query, TransitionRow},
    model::{
        bulk::{BulkAction, BulkCursor, BulkOutcome},
        job_filter::Conditions,
    },
    queue::{access::Caller, prelude::*},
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
    /// As it is before any job has been changed.
    pub fn outcome(&self) -> BulkOutcome {
        let next_cursor =
            self.resume_after.map(|after| BulkCursor { after, before: self.before }.to_string());
        BulkOutcome { matched: self.job_ids.len() as i64, next_cursor, ..BulkOutcome::default() }
    }
}

pub struct BulkOrder<'a> {
    pub action: BulkAction,
    pub conditions: &'a Conditions,
    pub actor: &'a str,
    pub note: Option<&'a str>,
    pub may_release: bool,
}

impl BulkOrder<'_> {
    /// Binds the five arguments with which every such function begins.
    fn query<'q, Row: TransitionRow>(
        &'q self,
        statement: &'static str,
        tenant: Tenant,
        jobs: &'q [JobId],
    ) -> Query<'q, Row> {
        let query = sqlx::query_as(statement).bind(tenant.id()).bind(jobs).bind(self.actor);
        query.bind(self.may_release).bind(Json(self.conditions))
    }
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
        most: usize,
    ) -> Result<BulkPart> {
        let query = sqlx::query_as("select * from jobdock.next_in_bulk($1, $2, $3, $4, $5)")
            .bind(reach.ids())
            .bind(Json(conditions))
            .bind(cursor.map(|cursor| cursor.after))
            .bind(cursor.map(|cursor| cursor.before))
            .bind(most as i32);
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    pub async fn count_done(
        &self,
        reach: &Reach,
        caller: &Caller,
        action: BulkAction,
        jobs: &[JobId],
    ) -> Result<i64> {
        let query = sqlx::query_scalar("select jobdock.count_done_in_bulk($1, $2, $3, $4, $5)");
        let query = query.bind(reach.ids()).bind(caller.types().names()).bind(jobs);
        Ok(query.bind(action.to_string()).bind(caller.subject()).fetch_one(self.database.pool()).await?)
    }

    /// Answers how many it changed. After an error, some may have been changed.
    pub async fn act_in_bulk(&self, tenant: Tenant, jobs: &[JobId], order: &BulkOrder<'_>) -> Result<i64> {
        let (mut changed, one_by_one) = match order.action {
            BulkAction::Cancel => {
                let statement = "select changed, changes from jobdock.cancel_in_bulk($1, $2, $3, $4, $5)";
                (
                    self.database.transition_value::<i32>(order.query(statement, tenant, jobs)).await?,
                    Vec::new(),
                )
            }
            BulkAction::Retry => self.retry_plain_jobs(tenant, jobs, order).await?,
            _ => (0, jobs.to_vec()),
        };
        for some in one_by_one.chunks(JOBS_PER_TRANSACTION) {
            let statement = "select changed, changes from jobdock.act_in_bulk($1, $2, $3, $4, $5, $6, $7)";
            let query = order.query(statement, tenant, some).bind(order.action.to_string()).bind(order.note);
            changed += self.database.transition_value::<i32>(query).await?;
        }
        Ok(changed.into())
    }

    /// Answers how many it retried, and the jobs that it left.
    async fn retry_plain_jobs(
        &self,
        tenant: Tenant,
        jobs: &[JobId],
        order: &BulkOrder<'_>,
    ) -> Result<(i32, Vec<JobId>)> {
        let statement =
            "select changed, rest, refusal, changes from jobdock.retry_in_bulk($1, $2, $3, $4, $5)";
        let (changed, rest, refusal): (_, _, Option<String>) =
            self.database.transition_one(order.query(statement, tenant, jobs)).await?;
        refusal.map_or(Ok((changed, rest)), |message| Err(Error::new(Code::TooManyPending, message)))
    }
}
