//! Review links and progress links. Each acts with its maker's rights, on one job, for as long as the maker has them.

use std::sync::Arc;

use async_stream::try_stream;
use chrono::{DateTime, Utc};
use futures_util::StreamExt;

use super::{
    Caller, EventStream, Service, StreamEvent,
    documents::Viewer,
    files::bad_link,
    reviews::require_gate,
    store::{Decider, JobRow},
};
use crate::{
    auth::{Credential, Link, Tenant},
    budget::{Account, Payer},
    model::{
        access::Scope,
        decision::Decide,
        error::{Code, Result},
        id::{JobId, WorkspaceId},
        link::{CreateProgressLink, CreateReviewLink, Progress, ProgressLink, Review, ReviewLink, expiry},
        scalar::Name,
    },
};

struct Reviewer {
    subject: String,
    maker: Caller,
    tenant: Tenant,
    source: JobRow,
}

/// A member's sign-in lasts an hour or so. Their link outlives it, and rests on their membership instead.
pub(super) fn lasting_credential(caller: &Caller, expires_at: DateTime<Utc>) -> Credential {
    match caller.principal.credential.clone() {
        Credential::Oidc { subject, .. } => Credential::Oidc { subject, expires_at },
        other => other,
    }
}

impl Service {
    pub fn require_signed(&self, link: &str) -> Result<()> {
        self.read_link(link).map(drop)
    }

    /// Also makes the request one of the link's workspace.
    pub(super) fn read_link(&self, link: &str) -> Result<Link> {
        let link = self.keys.verify_link(link).ok_or_else(bad_link)?;
        Account::assign_to(Payer::Workspace(link.workspace()))?;
        Ok(link)
    }

    /// Takes the id of the release job or of its source.
    pub async fn create_review_link(
        &self,
        caller: &Caller,
        id: JobId,
        request: CreateReviewLink,
    ) -> Result<ReviewLink> {
        let (tenant, row) = self.find_job(caller, id, Scope::Release).await?;
        require_gate(&row)?;
        request.subject.require_visible("subject")?;
        let expires_at = expiry(request.expires_in_seconds);
        let link = Link::Review {
            workspace: tenant.id(),
            job: row.source_id.unwrap_or(id),
            subject: request.subject.0,
            credential: lasting_credential(caller, expires_at),
        };
        let link = self.keys.sign_link_until(&link, expires_at);
        Ok(ReviewLink { url: self.url(format_args!("/v1/reviews/{link}")), expires_at })
    }

    pub async fn review_by_link(&self, link: &str) -> Result<Review> {
        let Reviewer { subject, maker, tenant, source } = self.reviewer(link).await?;
        let mut review = self.review(&maker, tenant, source, subject).await?;
        // Those are for someone with a token.
        review.job.summary.next_steps.clear();
        Ok(review)
    }

    /// Answers the review as it is afterwards.
    pub async fn decide_by_link(&self, link: &str, request: Decide) -> Result<Review> {
        let Reviewer { subject, maker, tenant, source } = self.reviewer(link).await?;
        self.decide_as(Decider { name: &subject, via: Some(maker.subject()) }, tenant, &source, &request)
            .await?;
        self.review_by_link(link).await
    }

    async fn reviewer(&self, link: &str) -> Result<Reviewer> {
        let Link::Review { workspace, job, subject, credential } = self.read_link(link)? else {
            return Err(bad_link());
        };
        let maker = self.maker_of_link(credential, workspace, Scope::Release).await?;
        let (tenant, source) = self.find_job(&maker, job, Scope::Release).await?;
        Ok(Reviewer { subject, maker, tenant, source })
    }

    pub async fn create_progress_link(
        &self,
        caller: &Caller,
        id: JobId,
        request: CreateProgressLink,
    ) -> Result<ProgressLink> {
        let (tenant, _) = self.find_job(caller, id, Scope::Read).await?;
        let expires_at = expiry(request.expires_in_seconds);
        let link = Link::Progress {
            workspace: tenant.id(),
            job: id,
            credential: lasting_credential(caller, expires_at),
        };
        let url = self.url(format_args!("/v1/progress/{}", self.keys.sign_link_until(&link, expires_at)));
        Ok(ProgressLink { events_url: format!("{url}/events"), url, expires_at })
    }

    pub async fn progress_by_link(&self, link: &str) -> Result<Progress> {
        let (maker, job) = self.followed_job(link).await?;
        let (tenant, row) = self.find_job(&maker, job, Scope::Read).await?;
        Ok(self.view(Viewer::of(&maker, tenant.id()), row, None).summary.into())
    }

    /// Ends with the job, or with the link.
    pub async fn progress_stream(self: Arc<Self>, link: String) -> Result<EventStream> {
        let (maker, job) = self.followed_job(&link).await?;
        let mut changes = self.clone().job_stream(maker, job).await?;
        let events = try_stream! {
            let mut sent = None;
            while let Some(job) = changes.next().await.transpose()?.and_then(StreamEvent::into_job) {
                self.require_signed(&link)?;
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
        let Link::Progress { workspace, job, credential } = self.read_link(link)? else {
            return Err(bad_link());
        };
        Ok((self.maker_of_link(credential, workspace, Scope::Read).await?, job))
    }

    pub(super) async fn maker_of_link(
        &self,
        credential: Credential,
        workspace: WorkspaceId,
        scope: Scope,
    ) -> Result<Caller> {
        match self.caller_with(credential).await {
            Ok(maker) if maker.scopes_in(workspace).has(scope) => {
                maker.within(Some(Name(workspace.to_string())))
            }
            Err(error) if error.code != Code::Unauthorized => Err(error),
            _ => Err(bad_link()),
        }
    }
}
