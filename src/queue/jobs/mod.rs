//! Reading jobs, and waiting for them.

mod detail;
mod documents;
mod filters;
mod holds;
mod row;
mod rows;
mod store;
mod wait_for_many;
mod wait_reasons;

use futures_util::TryFutureExt;

pub(super) use self::row::{select_job, summary_columns};

use self::{detail::Detail, holds::hide_details, store::Store};
pub use self::{documents::Viewer, row::JobRow, rows::JobRows};
use crate::{
    model::{
        inspection::JobAttempt,
        job::{Item, LogEntry, WebhookStatus},
        job_fields::Picked,
        job_request::{GetJob, ListItems},
        lease::Lease,
    },
    queue::{
        access::{Access, Caller},
        batches::Batches,
        job_types::JobTypes,
        keys_and_rates::KeysAndRates,
        prelude::*,
        workers::Workers,
    },
};

pub struct Jobs {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    workers: Arc<Workers>,
    keys_and_rates: Arc<KeysAndRates>,
    batches: Arc<Batches>,
    pub(super) rows: Arc<JobRows>,
    store: Store,
}

impl Jobs {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        workers: Arc<Workers>,
        keys_and_rates: Arc<KeysAndRates>,
        batches: Arc<Batches>,
    ) -> Arc<Self> {
        let rows = JobRows::new(&common.database);
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, workers, keys_and_rates, batches, rows, store })
    }

    pub async fn read(&self, caller: &Caller, id: JobId, request: GetJob) -> Result<Picked<Job>> {
        let detail = Detail::needed_for(request.fields.as_ref());
        let (tenant, row) = self.await_row(detail, caller, id, &request).await?;
        self.picked_document(caller, tenant, row, request.fields.as_ref()).await
    }

    /// The whole job, once it has ended or the wait has run out.
    pub async fn get(&self, caller: &Caller, id: JobId, wait: Option<Wait>) -> Result<Job> {
        let (tenant, row) =
            self.await_row(Detail::Whole, caller, id, &GetJob { wait, ..GetJob::default() }).await?;
        self.document_for(caller, tenant, row).await
    }

    async fn await_row(
        &self,
        detail: Detail,
        caller: &Caller,
        id: JobId,
        request: &GetJob,
    ) -> Result<(Tenant, JobRow)> {
        let mut waiter = self.access.waiter(caller, [Topic::Job(id)], Wait::duration(request.wait));
        let (tenant, mut row) = self.find_in(detail, caller, id, Scope::Read).await?;
        let done = |row: &JobRow| match request.after_version {
            Some(version) => row.version > version.0 || is_final(row),
            None => row.status.is_terminal(),
        };
        while !done(&row) && !waiter.is_over() {
            drop(row);
            waiter.woken().await?;
            row = self.reread_in(detail, tenant, id).await?;
        }
        Ok((tenant, row))
    }

    /// The job or, if reviewers have asked for changes, the newest of those that took its place.
    pub async fn latest_round(&self, caller: &Caller, id: JobId) -> Result<Job> {
        let (tenant, mut row) = self.find(caller, id, Scope::Read).await?;
        while let Some(revision) = row.revised_as {
            row = self.reread(tenant, revision).await?;
        }
        self.document_for(caller, tenant, row).await
    }

    /// Gives the job once it has ended, or as it is when the wait runs out.
    pub(super) async fn await_ending(
        &self,
        caller: &Caller,
        tenant: Tenant,
        id: JobId,
        wait: Duration,
    ) -> Result<JobRow> {
        let mut waiter = self.access.waiter(caller, [Topic::Job(id)], wait);
        loop {
            let row = self.reread(tenant, id).await?;
            if row.status.is_terminal() || waiter.is_over() {
                return Ok(row);
            }
            drop(row);
            waiter.woken().await?;
        }
    }

    pub async fn items(&self, caller: &Caller, id: JobId, request: ListItems) -> Result<Page<Item>> {
        let (tenant, batch) = self.find(caller, id, Scope::Read).await?;
        self.item_page(tenant, caller.scopes_in(tenant.id()), &batch, &request).await
    }

    pub async fn log(&self, caller: &Caller, id: JobId, request: PageRequest) -> Result<Page<LogEntry>> {
        let (tenant, row) = self.find(caller, id, Scope::Read).await?;
        row.require_workings_visible(caller.scopes_in(tenant.id()), "log")?;
        let window = request.window()?;
        Ok(window.page(self.store.log(tenant, id, &window).await?, |entry| entry.entry))
    }

    pub(super) async fn find(&self, caller: &Caller, id: JobId, scope: Scope) -> Result<(Tenant, JobRow)> {
        self.find_in(Detail::Whole, caller, id, scope).await
    }

    async fn find_in(
        &self,
        detail: Detail,
        caller: &Caller,
        id: JobId,
        scope: Scope,
    ) -> Result<(Tenant, JobRow)> {
        let reach = self.access.lookup_reach(caller, scope).await?;
        let row = self.rows.job_in(detail, &reach, id).await?;
        let Some(row) = row.filter(|row| caller.types().includes(&row.counted_type)) else {
            return Err(Box::pin(self.no_such_job(caller)).await);
        };
        Ok((self.access.enter(caller, row.workspace_id, scope).await?, row))
    }

    pub(super) async fn reread(&self, tenant: Tenant, id: JobId) -> Result<JobRow> {
        self.reread_in(Detail::Whole, tenant, id).await
    }

    async fn reread_in(&self, detail: Detail, tenant: Tenant, id: JobId) -> Result<JobRow> {
        self.rows.job_in(detail, &tenant.into(), id).await?.ok_or_else(|| Error::not_found("job any more"))
    }

    /// Depends on the caller alone, so that it says nothing about another's job.
    async fn no_such_job(&self, caller: &Caller) -> Error {
        let workspace = match &caller.workspace {
            Some(key) => self.access.known_workspace(caller, key).await,
            None => {
                let only = self.access.only_workspace(caller.principal.reach(Scope::Read));
                only.and_then(|id| self.access.workspace_by_id(id)).await
            }
        };
        let kept = match workspace {
            Ok(workspace) => format!("{} days", workspace.retention_days),
            Err(_) => "their workspace's retentionDays, 30 days by default,".into(),
        };
        Error::new(
            Code::NotFound,
            format!("There is no such job. It may have expired: jobs are kept for {kept} after they end."),
        )
        .at("jobId")
    }

    pub async fn attempts(
        &self,
        caller: &Caller,
        id: JobId,
        request: PageRequest,
    ) -> Result<Page<JobAttempt>> {
        let (tenant, row) = self.find(caller, id, Scope::Read).await?;
        let window = request.window()?;
        let mut attempts = self.store.attempts(tenant, id, &window).await?;
        if row.require_workings_visible(caller.scopes_in(tenant.id()), "errors").is_err() {
            for attempt in &mut attempts {
                attempt.error = None;
                hide_details(&mut attempt.error_details);
            }
        }
        Ok(window.page(attempts, |attempt| attempt.attempt))
    }

    /// The job, if this lease is its current one.
    pub(super) async fn find_leased(
        &self,
        caller: &Caller,
        job: JobId,
        lease: &Name,
    ) -> Result<(Tenant, JobRow)> {
        let row = self.rows.job(&self.access.reach(caller, Scope::Work).await?, job).await?;
        let row = row.filter(|row| {
            row.status == JobStatus::Processing
                && Lease::parse(lease).is_some_and(|lease| row.lease == Some(lease.id))
                && caller.types().includes(&row.counted_type)
        });
        let row =
            row.ok_or_else(|| Error::on_field(Code::LeaseLost, "lease", "is not the job's current one"))?;
        Ok((self.access.enter(caller, row.workspace_id, Scope::Work).await?, row))
    }
}

/// Nothing about the job will change any more by itself.
pub fn is_final(row: &JobRow) -> bool {
    row.is_settled && !matches!(row.webhook_status, Some(WebhookStatus::Pending | WebhookStatus::Retrying))
}
