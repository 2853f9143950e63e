//! Links by which a person without a token can decide on one job.

use super::{Reviews, review::require_gate, store::Decider};
use crate::{
    auth::Link,
    model::{
        decision::Decide,
        link::{CreateReviewLink, Review, ReviewLink, expiry},
    },
    queue::{
        access::{Caller, bad_link, lasting_credential},
        jobs::JobRow,
        prelude::*,
    },
};

struct Reviewer {
    subject: String,
    maker: Caller,
    tenant: Tenant,
    source: JobRow,
}

impl Reviews {
    /// Takes the id of the release job or of its source.
    pub async fn create_review_link(
        &self,
        caller: &Caller,
        id: JobId,
        request: CreateReviewLink,
    ) -> Result<ReviewLink> {
        let (tenant, row) = self.jobs.find(caller, id, Scope::Release).await?;
        require_gate(&row)?;
        request.subject.require_visible("subject")?;
        let expires_at = expiry(request.expires_in_seconds);
        let link = Link::Review {
            workspace: tenant.id(),
            job: row.source_id.unwrap_or(id),
            subject: request.subject.0,
            credential: lasting_credential(caller, expires_at),
        };
        Ok(ReviewLink { url: self.common.signed_url("reviews", &link, expires_at), expires_at })
    }

    pub async fn review_by_link(&self, link: &str) -> Result<Review> {
        let Reviewer { subject, maker, tenant, source } = self.reviewer(link).await?;
        let mut review = self.review(&maker, tenant, source, subject).await?;
        // Those are for someone with a token.
        review.job.summary.next_steps.clear();
        Ok(Review { via: Some(maker.subject().into()), ..review })
    }

    /// Answers the review as it is afterwards.
    pub async fn decide_by_link(&self, link: &str, request: Decide) -> Result<Review> {
        let Reviewer { subject, maker, tenant, source } = self.reviewer(link).await?;
        self.decide_as(Decider { name: &subject, via: Some(maker.subject()) }, tenant, &source, &request)
            .await?;
        self.review_by_link(link).await
    }

    async fn reviewer(&self, link: &str) -> Result<Reviewer> {
        let Link::Review { workspace, job, subject, credential } = self.access.read_link(link)? else {
            return Err(bad_link());
        };
        let maker = self.access.maker_of_link(credential, workspace, Scope::Release).await?;
        let (tenant, source) = self.jobs.find(&maker, job, Scope::Release).await?;
        Ok(Reviewer { subject, maker, tenant, source })
    }
}
