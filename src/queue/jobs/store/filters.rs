//! Lists and counts of jobs.

use sqlx::{AssertSqlSafe, Row, types::Json};

use super::{
    super::{
        detail::Detail,
        row::{JobRow, select_job},
    },
    Store,
};
use crate::{
    database::{NO_TRANSACTION_TIMEOUT, STATEMENT_TIMEOUT, has_state},
    model::job_filter::{Conditions, GroupKey, JobCount},
    queue::prelude::*,
};

const MOST_GROUPS: usize = 10_000;

struct Found {
    job: JobRow,
    /// Else it is the job at which the search stopped.
    is_match: bool,
    stopped_at: Option<JobId>,
}

impl Store {
    /// Newest first. The page may be short, and still have a cursor.
    pub async fn list_jobs(
        &self,
        detail: Detail,
        reach: &Reach,
        conditions: &Conditions,
        window: &Window<JobId>,
    ) -> Result<Page<JobRow>> {
        let query = sqlx::query(match detail {
            Detail::Progress => {
                "select job.*, id = any (job_ids) as is_match, stopped_at
                from jobdock.search_jobs($1, $2, $3, $4), jobdock.read_job_progress(job_ids || stopped_at) job
                order by id desc"
            }
            Detail::Summary | Detail::Whole => select_job!(summary
                ", id = any (job_ids) as is_match, stopped_at
                from jobdock.search_jobs($1, $2, $3, $4), jobdock.read_job_details(job_ids || stopped_at)
                order by id desc"
            ),
        });
        let query = query.bind(reach.ids()).bind(Json(conditions)).bind(window.after).bind(window.fetch());
        let query = query.try_map(|row| {
            let (is_match, stopped_at) = (row.try_get("is_match")?, row.try_get("stopped_at")?);
            Ok(Found { job: detail.decode(&row)?, is_match, stopped_at })
        });
        let found = query.fetch_all(self.database.pool()).await?;
        let stopped_at = found.first().and_then(|found| found.stopped_at);
        let matches = found.into_iter().filter(|found| found.is_match).map(|found| found.job).collect();
        let mut page = window.page(matches, |job| job.id);
        page.next_cursor = page.next_cursor.or(stopped_at.map(|id| id.to_string()));
        Ok(page)
    }

    /// Has no item if no job matches.
    pub async fn count_jobs(
        &self,
        reach: &Reach,
        conditions: &Conditions,
        keys: &[GroupKey],
        time_limit: Duration,
    ) -> Result<Vec<JobCount>> {
        let begin = format!(
            "begin; set local statement_timeout = {}; {NO_TRANSACTION_TIMEOUT}",
            time_limit.as_millis()
        );
        let (_turn, mut transaction) = self.database.pool().begin(AssertSqlSafe(begin)).await?;
        let query = sqlx::query_as(
            "select * from jobdock.count_jobs($1, $2, $3) order by 5 desc, 1, 2, 3, 4 limit $4",
        );
        let query = query.bind(reach.ids()).bind(Json(conditions)).bind(keys).bind(MOST_GROUPS as i32 + 1);
        let over_limit = |limit: String| {
            Error::new(
                Code::LimitExceeded,
                format!("The count {limit}. Narrow it, for example with createdAfter."),
            )
        };
        let groups: Vec<(_, _, _, Option<String>, i64)> = match query.fetch_all(&mut *transaction).await {
            Err(error) if has_state(&error, &[STATEMENT_TIMEOUT]) => {
                let seconds = time_limit.as_secs();
                return Err(over_limit(format!(
                    "took longer than {seconds} seconds (JOBDOCK_MAX_QUERY_SECONDS)"
                )));
            }
            groups => groups?,
        };
        if groups.len() > MOST_GROUPS {
            return Err(over_limit(format!("has more than {MOST_GROUPS} groups")));
        }
        let counts = groups.into_iter().map(|(workspace_id, job_type, status, code, count)| {
            let error_code = keys.contains(&GroupKey::ErrorCode).then_some(code);
            JobCount { workspace_id, job_type, status, error_code, count }
        });
        Ok(counts.collect())
    }
}
