//! Event streams. They carry state, not history: they may skip versions, but never the last.

use std::{ops::ControlFlow, sync::Arc};

use async_stream::try_stream;
use futures_util::{StreamExt, stream::BoxStream};
use tokio::time::timeout;

use super::{Caller, Service, StreamEvent, cache, files::bad_link, jobs::is_final, rounds::RoundReader};
use crate::{
    auth::{Link, Tenant},
    budget::{self, Reservation},
    database::Topic,
    model::{
        access::Scope,
        error::Result,
        file::{CreateStreamLink, StreamLink},
        id::JobId,
        scalar::Name,
    },
};

/// With its connection.
const BYTES_OF_A_STREAM: usize = 24 << 10;

pub type EventStream = BoxStream<'static, Result<StreamEvent>>;

impl Service {
    /// Opens with the job, and ends once nothing about it can change.
    pub async fn job_stream(self: Arc<Self>, caller: Caller, id: JobId) -> Result<EventStream> {
        let subscription = self.subscribe([Topic::Job(id)]);
        let (tenant, mut row) = self.find_job(&caller, id, Scope::Read).await?;
        let slot = self.quotas.open_stream(&*self.workspace_by_id(tenant.id()).await?, self.limits())?;
        let memory = Reservation::for_wait(BYTES_OF_A_STREAM)?;
        let events = try_stream! {
            let _held = (slot, memory);
            let mut sent = 0;
            loop {
                let is_last = is_final(&row);
                let news = Some(row).filter(|row| std::mem::replace(&mut sent, row.version) < row.version);
                if let Some(row) = news {
                    let event = StreamEvent::Job(self.job_for(&caller, tenant, row).await?.into());
                    yield if is_last { StreamEvent::Last(event.into()) } else { event };
                }
                if is_last || self.listen_for(subscription.changed(), &caller, tenant).await?.is_break() {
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
        let memory = Reservation::for_wait(BYTES_OF_A_STREAM)?;
        let mut rounds = self.feeds.follow(tenant.id());
        let events = try_stream! {
            let _held = (slot, memory);
            let mut reader = RoundReader::new(&self, &caller, tenant);
            yield StreamEvent::Resync;
            while let ControlFlow::Continue(heard) = self.listen_for(rounds.recv(), &caller, tenant).await? {
                match heard {
                    None => {}
                    Some(Ok(round)) => {
                        for await event in reader.events_of(&round) {
                            yield event?;
                        }
                    }
                    // It has fallen too far behind.
                    Some(Err(_)) => {
                        rounds = rounds.resubscribe();
                        yield StreamEvent::Resync;
                    }
                }
            }
        };
        Ok(events.boxed())
    }

    /// Waits for news or a moment, then makes sure that the caller may still listen.
    async fn listen_for<T>(
        &self,
        news: impl Future<Output = T>,
        caller: &Caller,
        tenant: Tenant,
    ) -> Result<ControlFlow<(), Option<T>>> {
        budget::release_charges();
        let Some(heard) = self.stopping.run_until_cancelled(timeout(cache::LIFETIME, news)).await else {
            return Ok(ControlFlow::Break(()));
        };
        self.reconfirm(caller).await?;
        self.workspace_by_id(tenant.id()).await?;
        Ok(ControlFlow::Continue(heard.ok()))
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
        let Link::Stream { workspace, job, credential } = self.read_link(link)? else {
            return Err(bad_link());
        };
        let caller = self.caller_with(credential).await?.within(Some(Name(workspace.to_string())))?;
        match job {
            Some(job) => self.job_stream(caller, job).await,
            None => self.workspace_stream(caller).await,
        }
    }
}
