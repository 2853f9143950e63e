use crate::queue::prelude::*;

/// The arguments of `reap_attempts`, which `leases.sql` explains.
pub struct ReapRequest {
    pub in_touch_for: Duration,
    pub lookback: Option<Duration>,
    pub latest_now: Option<DateTime<Utc>>,
    /// When the database's clock last jumped ahead, and by how much.
    pub clock_step: Option<(DateTime<Utc>, Duration)>,
}

#[derive(sqlx::FromRow)]
pub struct Reaped {
    /// By the database's clock.
    pub now: DateTime<Utc>,
    pub is_full: bool,
    pub has_left: bool,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn is_read_only(&self) -> Result<bool> {
        let query = sqlx::query_scalar("select current_setting('transaction_read_only')::boolean");
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    pub async fn reap(&self, request: &ReapRequest) -> Result<Reaped> {
        let query = sqlx::query_as(
            "select now, done >= $6 as is_full, has_left, changes
            from jobdock.reap_attempts(
                make_interval(secs => $1), make_interval(secs => $2), $3, $4, make_interval(secs => $5), $6)",
        )
        .bind(request.in_touch_for.as_secs_f64())
        .bind(request.lookback.map(|lookback| lookback.as_secs_f64()))
        .bind(request.latest_now)
        .bind(request.clock_step.map(|(at, _)| at))
        .bind(request.clock_step.map(|(_, by)| by.as_secs_f64()))
        .bind(JOBS_PER_STEP);
        self.database.transition_one(query).await
    }
}
