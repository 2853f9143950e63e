//! Event streams. They carry state, not history: they may skip versions, but never the last.

use std::sync::Arc;

use async_stream::try_stream;
use futures_util::{StreamExt, stream::BoxStream};
use tokio::time::sleep;

use super::{Caller, Service, cache, files::bad_link, jobs::is_final};
use crate::{
    auth::{Link, Tenant},
    database::{Subscription, Topic, Unread},
    model::{
        access::Scope,
        error::Result,
        file::{CreateStreamLink, StreamLink},
        id::JobId,
        job::Job,
        json::Json,
        link::Progress,
        scalar::Name,
    },
};

/// Bounds what a stream holds at once, as each job may carry two megabytes.
const JOBS_PER_READ: usize = 50;

pub enum StreamEvent {
    Job(Box<Job>),
    Spec(Json),
    Progress(Progress),
    /// Something may have been missed: list again.
    Resync,
}

pub type EventStream = BoxStream<'static, Result<StreamEvent>>;

impl Service {
    /// Opens with the job, and ends once nothing about it can change.
    pub async fn job_stream(self: Arc<Self>, caller: Caller, id: JobId) -> Result<EventStream> {
        let subscription = self.subscribe([Topic::Job(id)]);
        let (tenant, mut row) = self.find_job(&caller, id, Scope::Read).await?;
        let slot = self.quotas.open_stream(&*self.workspace_by_id(tenant.id()).await?, self.limits())?;
        let events = try_stream! {
            let _slot = slot;
            let mut sent = 0;
            loop {
                let is_last = is_final(&row);
                if std::mem::replace(&mut sent, row.version) < row.version {
                    yield StreamEvent::Job(self.job_for(&caller, tenant, row).await?.into());
                }
                if is_last || !self.stream_goes_on(&caller, tenant, &subscription).await? {
                    break;
                }
                row = self.reread_job(tenant, id).await?;
            }
        };
        Ok(events.boxed())
    }

    pub async fn workspace_stream(self: Arc<Self>, caller: Caller) -> Result<EventStream> {
        let tenant = self.tenant(&caller, Scope::Read).await?;
        let slot = self.quotas.open_stream(&*self.workspace_by_id(tenant.id()).await?, self.limits())?;
        let subscription = self.subscribe([Topic::Workspace(tenant.id())]);
        let events = try_stream! {
            let _slot = slot;
            yield StreamEvent::Resync;
            while self.stream_goes_on(&caller, tenant, &subscription).await? {
                let Unread { jobs, specs, mut gap } = subscription.take_unread();
                for ids in Vec::from_iter(jobs).chunks(JOBS_PER_READ) {
                    self.reconfirm(&caller).await?;
                    for row in self.store.jobs(tenant, ids).await? {
                        yield StreamEvent::Job(self.job_for(&caller, tenant, row).await?.into());
                    }
                }
                for id in specs {
                    match self.built_ins.spec_document(tenant, caller.scopes_in(tenant.id()), id).await? {
                        Some(spec) => yield StreamEvent::Spec(spec),
                        None => gap = true,
                    }
                }
                if gap {
                    yield StreamEvent::Resync;
                }
            }
        };
        Ok(events.boxed())
    }

    /// Waits for a change or a moment, then makes sure that the caller may still listen.
    async fn stream_goes_on(
        &self,
        caller: &Caller,
        tenant: Tenant,
        subscription: &Subscription,
    ) -> Result<bool> {
        tokio::select! {
            () = subscription.changed() => {}
            () = sleep(cache::LIFETIME) => {}
            () = self.stopping.cancelled() => return Ok(false),
        }
        self.reconfirm(caller).await?;
        self.workspace_by_id(tenant.id()).await?;
        Ok(true)
    }

    pub async fn create_stream_link(&self, caller: &Caller, request: CreateStreamLink) -> Result<StreamLink> {
        let tenant = match request.job_id {
            Some(job) => self.find_job(caller, job, Scope::Read).await?.0,
            None => self.tenant(caller, Scope::Read).await?,
        };
        let link = Link::Stream {
            workspace: tenant.id(),
            job: request.job_id,
            credential: caller.principal.credential.clone(),
        };
        let (link, expires_at) = self.keys.sign_link(&link);
        Ok(StreamLink { url: self.url(format_args!("/v1/streams/{link}")), expires_at })
    }

    pub async fn stream_by_link(self: Arc<Self>, link: &str) -> Result<EventStream> {
        let Some(Link::Stream { workspace, job, credential }) = self.keys.verify_link(link) else {
            return Err(bad_link());
        };
        let caller = self.caller_with(credential).await?.within(Some(Name(workspace.to_string())))?;
        match job {
            Some(job) => self.job_stream(caller, job).await,
            None => self.workspace_stream(caller).await,
        }
    }
}
