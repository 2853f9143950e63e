//! Deciding on held jobs.

use crate::{
    database::{Query, TransitionRow},
    model::decision::{Decide, GateFilter},
    queue::{
        jobs::{JobRow, select_job},
        prelude::*,
    },
};

#[derive(Clone, Copy)]
pub struct Decider<'a> {
    pub name: &'a str,
    /// Who made the review link that they used.
    pub via: Option<&'a str>,
}

/// Who decides on which job, and why.
pub struct Ruling<'a> {
    pub tenant: Tenant,
    pub job: JobId,
    pub decider: Decider<'a>,
    pub note: Option<&'a str>,
}

impl<'a> Ruling<'a> {
    /// The SQL function of each decision takes the same first five arguments.
    fn query<Row: TransitionRow>(&self, sql: &'static str) -> Query<'a, Row> {
        let Self { tenant, job, decider, note } = *self;
        sqlx::query_as(sql).bind(tenant.id()).bind(job).bind(decider.name).bind(note).bind(decider.via)
    }
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    /// Release jobs that can be decided now, oldest first.
    pub async fn undecided_jobs(
        &self,
        reach: &Reach,
        types: &AllowedTypes,
        gate: GateFilter,
        window: &Window<JobId>,
    ) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!(summary
            "from jobdock.read_job_details(jobdock.undecided_jobs($1, $2, $3, $4, $5))"
        ));
        let reasons: &[&str] = match gate {
            GateFilter::Result => &["decision"],
            GateFilter::Start => &["start_decision"],
            GateFilter::All => &["decision", "start_decision"],
        };
        let after = window.after.unwrap_or(JobId(Uuid::nil()));
        let query =
            query.bind(reach.ids()).bind(types.names()).bind(reasons).bind(after).bind(window.fetch());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn release(&self, ruling: Ruling<'_>, request: &Decide) -> Result<()> {
        let query = ruling.query("select jobdock.grant_release($1, $2, $3, $4, $5, $6::json, $7::json, $8)");
        self.database
            .apply(query.bind(request.edited_result()).bind(request.edited_input()).bind(&request.files))
            .await
    }

    pub async fn reject(&self, ruling: Ruling<'_>) -> Result<()> {
        self.database.apply(ruling.query("select jobdock.reject_release($1, $2, $3, $4, $5)")).await
    }

    /// Gives the job that takes the old one's place, or else the release job, and whether it is new.
    pub async fn ask_for_changes(&self, ruling: Ruling<'_>) -> Result<(JobId, bool)> {
        let sql = "select answer_id, is_new, changes from jobdock.ask_for_changes($1, $2, $3, $4, $5)";
        self.database.transition_one(ruling.query(sql)).await
    }
}
