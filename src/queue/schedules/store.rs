//! Schedules.

use serde::Serialize;
use serde_json::json;

use crate::{
    model::schedule::{CatchUp, Overlap, Schedule, ScheduleSummary, ScheduledJob, Skip},
    queue::{access::Caller, new_jobs::NewJob, prelude::*},
};

/// How many schedules one statement runs.
const STEP: i32 = 500;
/// How long a run waits for a dedupe key that an open transaction holds.
const PATIENCE: &str = "10ms";
const MOST_PAGE_BYTES: i64 = 4 << 20;

macro_rules! summary_columns {
    () => {
        "workspace_id, name, cron, time_zone, overlap, catch_up, paused, next_run_at, last_run_at, last_job_id,
        created_by, created_at, updated_at,
        case when skip_code is not null
            then jsonb_build_object('code', skip_code, 'message', skip_message)
        end as last_skip"
    };
}

macro_rules! select_schedule {
    ($rest:literal) => {
        concat!(
            "select ",
            summary_columns!(),
            ", job, id, revision, statement_timestamp() as read_at ",
            $rest
        )
    };
}

#[derive(sqlx::FromRow)]
pub struct ScheduleRow {
    #[sqlx(flatten)]
    pub summary: ScheduleSummary,
    job: Json,
    pub id: Uuid,
    pub revision: i64,
    /// The database's clock.
    pub read_at: DateTime<Utc>,
}

impl ScheduleRow {
    pub fn job(&self) -> Result<ScheduledJob> {
        self.job.parse().map_err(Error::internal)
    }

    pub fn into_schedule(self) -> Result<Schedule> {
        Ok(Schedule { job: self.job()?, summary: self.summary })
    }
}

/// The columns that a caller sets.
#[derive(Serialize)]
pub struct EditedSchedule {
    pub name: String,
    pub cron: String,
    pub time_zone: String,
    pub job: ScheduledJob,
    pub overlap: Overlap,
    pub catch_up: CatchUp,
    /// `None` leaves it as it is.
    pub paused: Option<bool>,
    pub created_by: String,
    /// Unless it is paused.
    pub next_run_at: Option<DateTime<Utc>>,
}

/// The composite type `schedule_run`, with the job that the run is to make, or why it makes none.
#[derive(Serialize)]
pub struct PlannedRun {
    pub workspace_id: WorkspaceId,
    pub name: String,
    pub id: Uuid,
    pub revision: i64,
    pub was_due_at: Option<DateTime<Utc>>,
    pub next_run_at: Option<DateTime<Utc>>,
    pub scheduled_for: DateTime<Utc>,
    #[serde(skip)]
    pub job: Result<NewJob, Skip>,
}

#[derive(sqlx::FromRow)]
pub struct DoneRun {
    pub job_id: Option<JobId>,
    pub skip_code: Option<String>,
    pub skip_message: Option<String>,
}

pub struct Store {
    pub database: Arc<Database>,
}

impl Store {
    pub async fn now(&self) -> Result<DateTime<Utc>> {
        Ok(sqlx::query_scalar("select statement_timestamp()").fetch_one(self.database.pool()).await?)
    }

    pub async fn schedule(
        &self,
        tenant: Tenant,
        types: &AllowedTypes,
        name: &str,
    ) -> Result<Option<ScheduleRow>> {
        let query = sqlx::query_as(select_schedule!(
            "from jobdock.schedules where workspace_id = $1 and name = $2 and jobdock.may_use($3, job ->> 'type')"
        ));
        let query = query.bind(tenant.id()).bind(name).bind(types.names());
        Ok(query.fetch_optional(self.database.pool()).await?)
    }

    /// By name. Also says how many of them fit into a page, which is fewer if their jobs are large.
    pub async fn schedules(
        &self,
        tenant: Tenant,
        types: &AllowedTypes,
        window: &Window<String>,
    ) -> Result<(Vec<ScheduleRow>, usize)> {
        let query = sqlx::query_as::<_, ScheduleRow>(select_schedule!(
            "from jobdock.read_schedules($1, coalesce($2, ''), $3, $4, $5)"
        ));
        let query = query.bind(tenant.id()).bind(&window.after).bind(window.fetch()).bind(MOST_PAGE_BYTES);
        let rows = query.bind(types.names()).fetch_all(self.database.pool()).await?;
        let mut bytes = 0;
        let fitting = rows.iter().take_while(|row| {
            let has_room = bytes <= MOST_PAGE_BYTES;
            bytes += row.job.text().len() as i64;
            has_room
        });
        let fitting = fitting.count();
        Ok((rows, fitting))
    }

    /// `None` if it is no longer at the `expected` revision, or is not of the caller's types. With no `files`, it keeps
    /// those that it has.
    pub async fn save_schedule(
        &self,
        tenant: Tenant,
        caller: &Caller,
        edited: &EditedSchedule,
        expected: Option<i64>,
        files: Option<&[FileId]>,
    ) -> Result<Option<ScheduleRow>> {
        let query = sqlx::query_as(select_schedule!(
            "from jobdock.save_schedule($1, json_populate_record(null::jobdock.schedules, $2::json), $3, $4, $5)"
        ));
        let query = query.bind(tenant.id()).bind(Json::of(edited)).bind(expected).bind(files);
        self.database.run_as(caller.subject(), query.bind(caller.types().names())).await
    }

    /// False if there was none.
    pub async fn delete_schedule(&self, tenant: Tenant, caller: &Caller, name: &str) -> Result<bool> {
        let query = sqlx::query_as("select jobdock.delete_schedules($1, array[$2], $3) > 0");
        let query = query.bind(tenant.id()).bind(name).bind(caller.types().names());
        Ok(self.database.run_as(caller.subject(), query).await? == Some((true,)))
    }

    /// In all workspaces.
    pub async fn due_schedules(&self) -> Result<Vec<ScheduleRow>> {
        let query = sqlx::query_as(select_schedule!("from jobdock.read_due_schedules($1)"));
        Ok(query.bind(STEP).fetch_all(self.database.pool()).await?)
    }

    pub async fn put_off_schedule(&self, workspace: WorkspaceId, name: &str) -> Result<()> {
        let query = sqlx::query("select jobdock.put_off_schedule($1, $2)");
        self.database.execute(query.bind(workspace).bind(name)).await
    }

    /// Answers those that were carried out. The others met an edit or another server. `None` if one of them needs a
    /// dedupe key that an open transaction holds, and then none was carried out.
    pub async fn run_schedules(&self, runs: &[PlannedRun]) -> Result<Option<Vec<DoneRun>>> {
        let mut requests = Vec::new();
        let mut planned = Vec::new();
        for run in runs {
            let skip = run.job.as_ref().map(|job| requests.push(job)).err();
            let mut plan = json!(run);
            plan["request_place"] = json!(skip.is_none().then_some(requests.len()));
            plan["skip_code"] = json!(skip.map(|skip| &skip.code));
            plan["skip_message"] = json!(skip.map(|skip| &skip.message));
            planned.push(plan);
        }
        let query = sqlx::query_as(
            "select job_id, skip_code, skip_message, changes from jobdock.run_schedules($1, $2, $3)",
        );
        let query = query.bind(sqlx::types::Json(planned)).bind(requests).bind(PATIENCE);
        self.database.try_transition(self.database.pool().permit().await?, query).await
    }

    /// The schedule as it was at the time of the event.
    pub async fn schedule_snapshot(&self, tenant: Tenant, delivery: DeliveryId) -> Result<ScheduleSummary> {
        let query = sqlx::query_as(concat!(
            "select ",
            summary_columns!(),
            " from json_populate_record(null::jobdock.schedules,
                (select subject from jobdock.deliveries where id = $1 and workspace_id = $2))"
        ));
        Ok(query.bind(delivery).bind(tenant.id()).fetch_one(self.database.pool()).await?)
    }
}
