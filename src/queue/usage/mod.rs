//! Usage, queue figures and metrics.

mod store;

use metrics::{counter, gauge};

use self::store::{Store, UsageRow};
use crate::{
    model::usage::{DailyUsage, GetStats, GetUsage, InboxCounts, Stats, Subtotal, Totals, Usage},
    queue::{
        access::{Access, Caller},
        files::Files,
        job_types::JobTypes,
        prelude::*,
    },
};

pub struct Statistics {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    files: Arc<Files>,
    store: Store,
}

impl Statistics {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        files: Arc<Files>,
    ) -> Arc<Self> {
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, files, store })
    }

    pub async fn usage(&self, caller: &Caller, request: GetUsage) -> Result<Usage> {
        let reach = self.access.span(caller, Scope::Read).await?;
        if request.to.is_some() && request.until.is_some() {
            return Err(Error::invalid("until", "and to do not go together"));
        }
        if request.from.zip(request.until).is_some_and(|(from, until)| until < from) {
            return Err(Error::invalid("until", "must not be before from"));
        }
        if request.from.zip(request.to).is_some_and(|(from, to)| to < from) {
            return Err(Error::invalid("to", "must not be before from"));
        }
        let mut usage = Usage {
            workspace_id: if let Some(&[only]) = reach.ids() { only } else { WorkspaceId::ALL },
            totals: Totals::default(),
            stored_bytes: self.files.stored_bytes(&reach).await?,
            items: Vec::new(),
            by_day: Vec::new(),
            by_workspace: Vec::new(),
            by_type: Vec::new(),
        };
        for UsageRow { day, workspace_id, job_type, totals } in
            self.store.usage(&reach, caller.types(), &request).await?
        {
            match (day, workspace_id, job_type) {
                (Some(day), Some(workspace_id), Some(job_type)) => {
                    usage.items.push(DailyUsage { day, workspace_id, job_type, totals });
                }
                (Some(day), ..) => usage.by_day.push(Subtotal { key: day.to_string(), totals }),
                (_, Some(id), _) => usage.by_workspace.push(Subtotal { key: id.to_string(), totals }),
                (.., Some(key)) => usage.by_type.push(Subtotal { key, totals }),
                (None, None, None) => usage.totals = totals,
            }
        }
        Ok(usage)
    }

    pub async fn stats(&self, caller: &Caller, request: GetStats) -> Result<Stats> {
        let tenant = self.access.tenant(caller, Scope::Read).await?;
        let period = request.period.unwrap_or_default();
        let mut queues = self.store.queues(tenant, caller.types()).await?;
        let mut series = self.store.series(tenant, caller.types(), period).await?;
        let (open, totals) =
            queues.pop().zip(series.pop()).ok_or_else(|| Error::internal("a sum is missing"))?;
        Ok(Stats {
            workspace_id: tenant.id(),
            queues,
            open: open.jobs,
            pending_releases: self.undecided(caller, &tenant.into()).await?.count,
            bucket_seconds: period.buckets().0,
            series,
            totals,
        })
    }

    pub async fn inbox_counts(&self, caller: &Caller) -> Result<InboxCounts> {
        self.undecided(caller, &self.access.span(caller, Scope::Release).await?).await
    }

    async fn undecided(&self, caller: &Caller, reach: &Reach) -> Result<InboxCounts> {
        let items = self.store.count_undecided(reach, caller.types()).await?;
        Ok(InboxCounts { count: items.iter().map(|workspace| workspace.count).sum(), items })
    }

    pub fn measure_waiters(&self) {
        gauge!("jobdock_waiters").set(self.common.database.hub().watches() as f64);
    }

    /// Sets the metrics that come from the database. They are by type, and name no workspace.
    pub async fn measure(&self) -> Result<()> {
        let queues = self.store.all_queues().await?;
        for job_type in self.job_types.catalogue().await?.values().map(|known| &known.job_type) {
            let queue = queues.iter().find(|queue| queue.job_type == job_type.name).map(|queue| &queue.jobs);
            let counts =
                queue.map_or([0; 4], |queue| [queue.runnable, queue.scheduled, queue.waiting, queue.running]);
            for (state, count) in ["runnable", "scheduled", "waiting", "running"].into_iter().zip(counts) {
                gauge!("jobdock_queue_depth", "type" => job_type.name.clone(), "state" => state)
                    .set(count as f64);
            }
            let oldest_ms = queue.and_then(|queue| queue.oldest_wait_ms).unwrap_or(0);
            gauge!("jobdock_queue_oldest_age_seconds", "type" => job_type.name.clone())
                .set(oldest_ms as f64 / 1000.0);
        }
        for totals in self.store.type_totals().await? {
            let name = totals.job_type;
            let ended = [totals.completed, totals.failed, totals.cancelled, totals.interrupted];
            for (status, count) in ["completed", "failed", "cancelled", "interrupted"].into_iter().zip(ended)
            {
                counter!("jobdock_jobs_ended_total", "type" => name.clone(), "status" => status)
                    .absolute(count as u64);
            }
            let (waited, ran) = (totals.wait_ms.max(0) as u64, totals.run_ms.max(0) as u64);
            counter!("jobdock_job_wait_seconds_total", "type" => name.clone()).absolute(waited / 1000);
            counter!("jobdock_job_run_seconds_total", "type" => name.clone()).absolute(ran / 1000);
            counter!("jobdock_job_wait_milliseconds_total", "type" => name.clone()).absolute(waited);
            counter!("jobdock_job_run_milliseconds_total", "type" => name).absolute(ran);
        }
        let (releases, deliveries) = self.store.all_backlogs().await?;
        gauge!("jobdock_pending_releases").set(releases as f64);
        gauge!("jobdock_open_deliveries").set(deliveries as f64);
        gauge!("jobdock_notify_queue_usage").set(self.store.notify_queue_usage().await?);
        let (seconds, transactions) = self.store.oldest_snapshot().await?;
        gauge!("jobdock_oldest_snapshot_age_seconds").set(seconds);
        gauge!("jobdock_oldest_snapshot_age_transactions").set(transactions as f64);
        Ok(())
    }
}
