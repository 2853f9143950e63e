//! Links that show one job's progress, and nothing else of it.

use async_stream::try_stream;
use futures_util::StreamExt;

use super::{Events, stream_event::StreamEvent, streams::EventStream};
use crate::{
    auth::Link,
    model::link::{CreateProgressLink, Progress, ProgressLink, expiry},
    queue::{
        access::{Caller, bad_link, lasting_credential},
        jobs::Viewer,
        prelude::*,
    },
};

impl Events {
    pub async fn create_progress_link(
        &self,
        caller: &Caller,
        id: JobId,
        request: CreateProgressLink,
    ) -> Result<ProgressLink> {
        let (tenant, _) = self.jobs.find(caller, id, Scope::Read).await?;
        let expires_at = expiry(request.expires_in_seconds);
        let link = Link::Progress {
            workspace: tenant.id(),
            job: id,
            credential: lasting_credential(caller, expires_at),
        };
        let url = self.common.signed_url("progress", &link, expires_at);
        Ok(ProgressLink { events_url: format!("{url}/events"), url, expires_at })
    }

    pub async fn progress_by_link(&self, link: &str) -> Result<Progress> {
        let (maker, job) = self.followed_job(link).await?;
        let (tenant, row) = self.jobs.find(&maker, job, Scope::Read).await?;
        Ok(self.jobs.view(Viewer::of(&maker, tenant.id()), row, None).summary.into())
    }

    /// Ends with the job, or with the link.
    pub async fn progress_stream(self: Arc<Self>, link: String) -> Result<EventStream> {
        let (maker, job) = self.followed_job(&link).await?;
        let mut changes = self.clone().job_stream(maker, job).await?;
        let events = try_stream! {
            let mut sent = None;
            while let Some(job) = changes.next().await.transpose()?.and_then(StreamEvent::into_job) {
                self.access.require_signed(&link)?;
                let progress = Progress::from(job.summary);
                if progress.terminal {
                    yield StreamEvent::Last(StreamEvent::Progress(progress).into());
                    break;
                } else if sent.replace(progress.clone()).as_ref() != Some(&progress) {
                    yield StreamEvent::Progress(progress);
                }
            }
        };
        Ok(events.boxed())
    }

    async fn followed_job(&self, link: &str) -> Result<(Caller, JobId)> {
        let Link::Progress { workspace, job, credential } = self.access.read_link(link)? else {
            return Err(bad_link());
        };
        Ok((self.access.maker_of_link(credential, workspace, Scope::Read).await?, job))
    }
}
