//! Usage totals and queue figures.

use chrono::NaiveDate;

use crate::{
    model::usage::{Bucket, GetUsage, InboxCount, Period, Queue, Totals},
    queue::prelude::*,
};

macro_rules! totals {
    () => {
        "coalesce(sum(completed), 0)::bigint as completed, coalesce(sum(failed), 0)::bigint as failed,
        coalesce(sum(cancelled), 0)::bigint as cancelled, coalesce(sum(interrupted), 0)::bigint as interrupted,
        coalesce(sum(credits), 0)::float8 as credits_charged, coalesce(sum(input_bytes), 0)::bigint as input_bytes,
        coalesce(sum(wait_ms), 0)::bigint as wait_ms, coalesce(sum(run_ms), 0)::bigint as run_ms,
        coalesce(sum(never_started), 0)::bigint as never_started,
        coalesce(sum(completed + failed + cancelled + interrupted), 0)::bigint as ended,
        coalesce(sum(failed + interrupted), 0)::bigint as failures,
        (sum(wait_ms) / nullif(sum(completed + failed + cancelled + interrupted - never_started), 0))::float8
            as average_wait_ms,
        (sum(run_ms) / nullif(sum(completed + failed + cancelled + interrupted - never_started), 0))::float8
            as average_run_ms,
        (sum(completion_ms) / nullif(sum(timed_completions), 0))::float8 as average_completion_ms"
    };
}

/// The queues by type, and last their sum.
macro_rules! select_queues {
    ($filter:literal) => {
        concat!(
            "select coalesce(type, '') as type, coalesce(sum(ready + limited + not_due), 0)::bigint as pending,
                coalesce(sum(ready), 0)::bigint as ready,
                coalesce(sum(runnable), 0)::bigint as runnable, coalesce(sum(limited), 0)::bigint as limited,
                coalesce(sum(not_due), 0)::bigint as not_due, coalesce(sum(scheduled), 0)::bigint as scheduled,
                coalesce(sum(waiting), 0)::bigint as waiting, coalesce(sum(running), 0)::bigint as running,
                (extract(epoch from max(oldest_wait)) * 1000)::bigint as oldest_wait_ms
            from jobdock.queue_overview ",
            $filter,
            " group by rollup (type) order by queue_overview.type nulls last"
        )
    };
}

/// The keys that it is not grouped by are `None`.
#[derive(sqlx::FromRow)]
pub struct UsageRow {
    pub day: Option<NaiveDate>,
    pub workspace_id: Option<WorkspaceId>,
    #[sqlx(rename = "type")]
    pub job_type: Option<String>,
    #[sqlx(flatten)]
    pub totals: Totals,
}

/// In all workspaces, since the beginning.
#[derive(sqlx::FromRow)]
pub struct TypeTotals {
    #[sqlx(rename = "type")]
    pub job_type: String,
    pub completed: i64,
    pub failed: i64,
    pub cancelled: i64,
    pub interrupted: i64,
    pub wait_ms: i64,
    pub run_ms: i64,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn usage(
        &self,
        reach: &Reach,
        types: &AllowedTypes,
        range: &GetUsage,
    ) -> Result<Vec<UsageRow>> {
        let query = sqlx::query_as(concat!(
            "select day, workspace_id, type, ",
            totals!(),
            "
            from (
                select (at at time zone 'UTC')::date as day, tallies.*
                from jobdock.tallies, cast(now() at time zone 'UTC' as date) today
                where workspace_id = any (array(select jobdock.workspaces_within($1))) and jobdock.may_use($5, type)
                    and at >= coalesce($2::date, today - 30)::timestamp at time zone 'UTC'
                    and at < coalesce($3::date, $4::date + 1, today + 1)::timestamp at time zone 'UTC'
            ) tally
            group by grouping sets ((day, workspace_id, type), day, workspace_id, type, ())
            order by day, workspace_id, type"
        ));
        let query = query.bind(reach.ids()).bind(range.from).bind(range.until).bind(range.to);
        Ok(query.bind(types.names()).fetch_all(self.database.pool()).await?)
    }

    /// The buckets, and last the whole period.
    pub async fn series(&self, tenant: Tenant, types: &AllowedTypes, period: Period) -> Result<Vec<Bucket>> {
        let (seconds, count) = period.buckets();
        let query = sqlx::query_as(concat!(
            "select min(start) as start, ",
            totals!(),
            "
            from make_interval(secs => $2) width, generate_series($3 - 1, 0, -1) back,
                lateral (select date_bin(width, now(), 'epoch') - back * width) bucket(start)
            left join lateral (
                select * from jobdock.tallies
                where workspace_id = $1 and at >= start and at < start + width and jobdock.may_use($4, type)
            ) tally on true
            group by rollup (bucket.start) order by bucket.start nulls last"
        ));
        let query = query.bind(tenant.id()).bind(seconds).bind(count).bind(types.names());
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn queues(&self, tenant: Tenant, types: &AllowedTypes) -> Result<Vec<Queue>> {
        Ok(sqlx::query_as(select_queues!("where workspace_id = $1 and jobdock.may_use($2, type)"))
            .bind(tenant.id())
            .bind(types.names())
            .fetch_all(self.database.pool())
            .await?)
    }

    pub async fn count_undecided(&self, reach: &Reach, types: &AllowedTypes) -> Result<Vec<InboxCount>> {
        let query = sqlx::query_as(
            "select workspace_id, count(*) from jobdock.pending_jobs
            where awaits in ('decision', 'start_decision')
                and workspace_id = any (array(select jobdock.workspaces_within($1)))
                and jobdock.may_use($2, jobdock.counted_type('release', type, input => null))
            group by workspace_id order by workspace_id",
        );
        Ok(query.bind(reach.ids()).bind(types.names()).fetch_all(self.database.pool()).await?)
    }

    pub async fn all_queues(&self) -> Result<Vec<Queue>> {
        Ok(sqlx::query_as(select_queues!("")).fetch_all(self.database.pool()).await?)
    }

    pub async fn type_totals(&self) -> Result<Vec<TypeTotals>> {
        Ok(sqlx::query_as("select * from jobdock.read_type_totals()").fetch_all(self.database.pool()).await?)
    }

    /// Of the oldest snapshot that keeps vacuum from this database's dead rows: its age in seconds, and in
    /// transactions. The first is 0 where PostgreSQL does not show it, as for another role's session.
    pub async fn oldest_snapshot(&self) -> Result<(f64, i64)> {
        let query = sqlx::query_as(
            "select coalesce(extract(epoch from max(clock_timestamp() - since)), 0)::float8,
                coalesce(max(transactions), 0)::bigint
            from (
                select xact_start, greatest(age(backend_xmin), age(backend_xid)) from pg_stat_activity
                where (datname = current_database() or datname is null or backend_xid is not null)
                    and pid <> pg_backend_pid() and backend_type is distinct from 'autovacuum worker'
                union all
                select prepared, age(transaction) from pg_prepared_xacts
                union all
                select null, age(xmin) from pg_replication_slots
            ) holder(since, transactions)
            where transactions is not null",
        );
        Ok(query.fetch_one(self.database.pool()).await?)
    }

    /// From 0 to 1.
    pub async fn notify_queue_usage(&self) -> Result<f64> {
        Ok(sqlx::query_scalar("select pg_notification_queue_usage()").fetch_one(self.database.pool()).await?)
    }

    /// Release jobs that can be decided, and deliveries that are still to be made.
    pub async fn all_backlogs(&self) -> Result<(i64, i64)> {
        let query = sqlx::query_as(
            "select (select count(*) from jobdock.pending_jobs where awaits in ('decision', 'start_decision')),
                (select count(*) from jobdock.deliveries where next_attempt_at is not null)
                    + (select coalesce(sum(cardinality(webhook_ids)), 0) from jobdock.bulk_events)",
        );
        Ok(query.fetch_one(self.database.pool()).await?)
    }
}
