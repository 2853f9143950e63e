//! The SQL that spans all workspaces: what the background loops and the metrics need.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{
    JobRow, NewJob, Store,
    job_row::select_job,
    usage::{select_queues, totals},
};
use crate::{
    database::{Change, Changes},
    model::{
        error::Result,
        id::JobId,
        limits::Limits,
        usage::{DailyUsage, Queue},
    },
};

/// How many jobs one statement of upkeep takes, so that it holds its locks briefly.
const STEP: i32 = 1_000;
/// In bytes.
const ROOM_FOR_WORK: i32 = 1 << 20;

/// How things stand after a round of follow-ups.
#[derive(sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum FollowUps {
    Done,
    MayRemain,
    /// Others hold the locks that the rest needs.
    Stuck,
}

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
    changes: Option<Vec<Change>>,
}

impl Changes for Reaped {
    fn take_changes(&mut self) -> Option<Vec<Change>> {
        self.changes.take()
    }
}

impl Store {
    pub async fn save_limits(&self, limits: &Limits) -> Result<()> {
        let query = sqlx::query(
            "update jobdock.settings set max_running_jobs = $1, max_pending_jobs = $2, max_log_bytes = $3,
                max_steps = $4, max_step_bytes = $5, max_children = $6, max_suspensions = $7, max_depth = $8",
        )
        .bind(limits.max_running_jobs.map(i64::from))
        .bind(i64::from(limits.max_pending_jobs))
        .bind(limits.max_log_bytes)
        .bind(i64::from(limits.max_steps))
        .bind(i64::from(limits.max_step_bytes))
        .bind(i64::from(limits.max_children))
        .bind(i64::from(limits.max_suspensions))
        .bind(i64::from(limits.max_depth));
        Ok(query.execute(self.database.pool()).await.map(drop)?)
    }

    /// A small write fits into pages that the database has already. So after a full disk, it takes a large one to tell.
    pub async fn probe_writes(&self) -> Result<()> {
        let needs_room = self.database.health().disk_may_be_full();
        let query = sqlx::query_as("select jobdock.probe_writes($1)");
        self.database.apply(query.bind(if needs_room { ROOM_FOR_WORK } else { 0 })).await?;
        if needs_room {
            self.database.health().note_room_on_disk();
        }
        Ok(())
    }

    pub async fn follow_up(&self) -> Result<FollowUps> {
        let query = sqlx::query_as("select state, changes from jobdock.update_related_jobs($1)");
        Ok(self.database.transition_one::<(FollowUps, _)>(query.bind(STEP)).await?.0)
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
        .bind(STEP);
        self.database.transition_one(query).await
    }

    /// Says how long it is until the next note is due.
    pub async fn follow_line_notes(&self) -> Result<Option<Duration>> {
        let query = sqlx::query_as("select next_in, changes from jobdock.advance_due_waitlists($1)");
        let (seconds, _): (Option<f64>, _) = self.database.transition_one(query.bind(STEP)).await?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }

    pub async fn repair_queue_heads(&self) -> Result<()> {
        self.database.apply(sqlx::query_as("select jobdock.notice_raised_caps()")).await
    }

    pub async fn fail_late_jobs(&self) -> Result<()> {
        self.database.apply(sqlx::query_as("select jobdock.fail_late_jobs($1)").bind(STEP)).await
    }

    pub async fn stage_due_jobs(&self) -> Result<()> {
        self.database.apply(sqlx::query_as("select jobdock.wake_due_jobs($1)").bind(STEP)).await
    }

    /// Until the next `runAt` or `startBy`.
    pub async fn time_until_next_due(&self) -> Result<Option<Duration>> {
        let query = sqlx::query_scalar(
            "select extract(epoch from least(
                (select min(run_at) from jobdock.pending_jobs where awaits = 'time'),
                (select min(start_by) from jobdock.pending_jobs)) - now())::float8",
        );
        let seconds: Option<f64> = query.fetch_one(self.database.pool()).await?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }

    /// Jobs from psql or from a retry, whose input nobody has checked yet.
    pub async fn unchecked_jobs(&self) -> Result<Vec<JobRow>> {
        let query = sqlx::query_as(select_job!("from jobdock.read_job_details(jobdock.unchecked_jobs(100))"));
        Ok(query.fetch_all(self.database.pool()).await?)
    }

    pub async fn finish_checks(
        &self,
        passed: Vec<(JobId, NewJob)>,
        refused: Vec<(JobId, String)>,
    ) -> Result<()> {
        let (passed_ids, passed): (Vec<_>, Vec<_>) = passed.into_iter().unzip();
        let (refused_ids, reasons): (Vec<_>, Vec<_>) = refused.into_iter().unzip();
        let query = sqlx::query_as("select jobdock.finish_checks($1, $2, $3, $4)");
        self.database.apply(query.bind(passed_ids).bind(passed).bind(refused_ids).bind(reasons)).await
    }

    /// True if there may be more to remove.
    pub async fn retention_step(&self) -> Result<bool> {
        let query = sqlx::query_as("select done, changes from jobdock.retention_step($1)");
        let (done, _): (i32, _) = self.database.transition_one(query.bind(STEP)).await?;
        Ok(done > 0)
    }

    pub async fn all_queues(&self) -> Result<Vec<Queue>> {
        Ok(sqlx::query_as(select_queues!("")).fetch_all(self.database.pool()).await?)
    }

    /// By type, since the beginning.
    pub async fn all_usage(&self) -> Result<Vec<DailyUsage>> {
        let query = sqlx::query_as(concat!(
            "select jobdock.nil_id() as workspace_id, current_date as day, type, ",
            totals!(),
            " from jobdock.tallies group by type"
        ));
        Ok(query.fetch_all(self.database.pool()).await?)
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
