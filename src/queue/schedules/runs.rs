//! Making a schedule's job, at its time or when a caller asks.

use std::collections::HashSet;

use chrono::{SubsecRound, TimeDelta};

use super::{
    Schedules,
    cron::Timetable,
    store::{PlannedRun, ScheduleRow},
};
use crate::{
    model::schedule::{CatchUp, ScheduleSummary, ScheduledJob, Skip},
    queue::{access::Caller, new_jobs::NewJob, prelude::*, submit::Submitter},
};

const MISSED_AFTER: TimeDelta = TimeDelta::seconds(60);
/// A run that a caller asks for may meet an edit or another run.
const TRIES: usize = 20;
const PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(50);

impl Schedules {
    /// Runs it now, even if it is paused. Its next time stays as it is.
    pub async fn run_now(&self, caller: &Caller, name: &str) -> Result<Job> {
        let tenant = self.access.tenant(caller, Scope::Write).await?;
        for _ in 0..TRIES {
            let schedule = self.find_schedule(caller, tenant, name).await?;
            let run = self.plan_run(tenant, &schedule, schedule.read_at.trunc_subsecs(3)).await?;
            let Some(done) = self.store.run_schedules(&[run]).await?.and_then(|mut done| done.pop()) else {
                tokio::time::sleep(PAUSE_FOR_A_LOCK).await;
                continue;
            };
            let Some(job) = done.job_id else {
                let code = done.skip_code.and_then(|code| code.parse().ok()).unwrap_or(Code::Internal);
                return Err(Error::new(code, done.skip_message.unwrap_or_default()));
            };
            let row = self.jobs.rows.job(&tenant.into(), job).await?.ok_or_else(Error::unavailable)?;
            return self.jobs.document_for(caller, tenant, row).await;
        }
        Err(Error::unavailable())
    }

    /// Runs some of the schedules that are due, in all workspaces. True if there may be more.
    async fn run_due_schedules(&self) -> Result<bool> {
        let mut runs = Vec::new();
        let mut dedupe_keys = HashSet::new();
        for schedule in self.store.due_schedules().await? {
            let ScheduleSummary { workspace_id, name, .. } = &schedule.summary;
            match self.plan_due_run(&schedule).await {
                Ok(run) => {
                    // One statement cannot take a dedupe key twice, so a second such run waits for the next.
                    let key = run
                        .job
                        .as_ref()
                        .ok()
                        .and_then(|job| Some((*workspace_id, job.dedupe()?.key.0.0.clone())));
                    runs.extend(key.is_none_or(|key| dedupe_keys.insert(key)).then_some(run));
                }
                Err(error) if error.code == Code::Unavailable => return Err(error),
                // It has been logged, and must not hold up the others.
                Err(_) => self.store.put_off_schedule(*workspace_id, name).await?,
            }
        }
        self.carry_out(&runs).await
    }

    /// If the runs fail together, it halves them until it has found those at fault, and puts these off. False if there
    /// was nothing to do.
    async fn carry_out(&self, runs: &[PlannedRun]) -> Result<bool> {
        let mut has_got_further = false;
        let mut parts = Vec::from_iter((!runs.is_empty()).then_some(runs));
        while let Some(part) = parts.pop() {
            match (self.store.run_schedules(part).await, part) {
                (Ok(Some(done)), _) => has_got_further |= !done.is_empty(),
                (Err(error), _) if error.code == Code::Unavailable => return Err(error),
                (_, [run]) => {
                    self.store.put_off_schedule(run.workspace_id, &run.name).await?;
                    has_got_further = true;
                }
                _ => parts.extend(part.rchunks(part.len().div_ceil(2))),
            }
        }
        Ok(has_got_further)
    }

    /// Of all the times that it has missed, only the newest gets a run.
    async fn plan_due_run(&self, schedule: &ScheduleRow) -> Result<PlannedRun> {
        let summary = &schedule.summary;
        let tenant = Caller::system("jobdock").tenant_in(summary.workspace_id, Scope::Write)?;
        let timetable = Timetable::new(&summary.cron, &summary.time_zone).map_err(Error::internal)?;
        let due_at = summary.next_run_at.unwrap_or(schedule.read_at);
        let missed_by = schedule.read_at - MISSED_AFTER;
        let is_missed = due_at < missed_by;
        let time =
            if is_missed { timetable.latest_by(missed_by).unwrap_or(due_at).max(due_at) } else { due_at };

        let mut run = self.plan_run(tenant, schedule, time).await?;
        (run.was_due_at, run.next_run_at) = (Some(due_at), timetable.next_after(time));
        if is_missed && summary.catch_up == CatchUp::None {
            let message = "The time was missed by over a minute, and catchUp is none.".into();
            run.job = Err(Skip { code: "missed".into(), message });
        }
        Ok(run)
    }

    async fn plan_run(
        &self,
        tenant: Tenant,
        schedule: &ScheduleRow,
        time: DateTime<Utc>,
    ) -> Result<PlannedRun> {
        let summary = &schedule.summary;
        // Its files were checked against the rights of whoever set the job.
        let system = Caller::system("jobdock");
        let job = match self.checked_job(&system, tenant, &summary.created_by, schedule.job()?).await {
            Ok(mut job) => {
                let options = job.options_mut();
                (options.schedule_name, options.scheduled_for) = (Some(summary.name.clone()), Some(time));
                Ok(job)
            }
            Err(error) if error.code.status() >= 500 => return Err(error),
            Err(refusal) => {
                let refusal = refusal.within("job");
                Err(Skip { code: refusal.code.to_string(), message: refusal.message.replace('\0', "") })
            }
        };
        Ok(PlannedRun {
            workspace_id: summary.workspace_id,
            name: summary.name.clone(),
            id: schedule.id,
            revision: schedule.revision,
            was_due_at: None,
            next_run_at: None,
            scheduled_for: time,
            job,
        })
    }

    pub(super) async fn checked_job(
        &self,
        caller: &Caller,
        tenant: Tenant,
        created_by: &str,
        mut request: ScheduledJob,
    ) -> Result<NewJob> {
        let known = self.job_types.known_type(caller.types(), &request.job_type, "type").await?;
        let options = request.take_options();
        let mut job = NewJob::new(tenant, &request.job_type, created_by, request.input, options);
        job.input_file_ids = request.input_file_ids;
        job.deduplicate(request.dedupe)?;
        self.submit.check_job(Submitter::Caller(caller), tenant, &known, &mut job).await?;
        Ok(job)
    }

    /// The schedule as it was at the time of a webhook's event.
    pub(in crate::queue) async fn snapshot(
        &self,
        tenant: Tenant,
        delivery: DeliveryId,
    ) -> Result<ScheduleSummary> {
        self.store.schedule_snapshot(tenant, delivery).await
    }
}

/// Makes the jobs of the schedules that are due. It pauses briefly even then, as another server may have them in hand.
pub struct Scheduler(pub Arc<Schedules>);

impl BackgroundTask for Scheduler {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

    async fn step(&mut self) -> Result<Next> {
        let has_more = self.0.run_due_schedules().await?;
        // Schedules fall due on whole minutes, so it looks just after whole seconds.
        let into_the_second = Duration::from_millis((Utc::now().timestamp_millis() % 1000) as u64);
        Ok(Next::now_if(has_more, TICK - into_the_second + Self::SHORTEST_PAUSE))
    }
}
