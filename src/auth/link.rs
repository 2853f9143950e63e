//! Signed links, for clients that cannot send a header.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Credential, Keys};
use crate::model::id::{FileId, JobId, WorkspaceId};

/// A link allows one thing, and is useless as a token.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "to")]
pub enum Link {
    Download { workspace: WorkspaceId, file: FileId },
    Upload { workspace: WorkspaceId, file: FileId },
    Stream { workspace: WorkspaceId, job: Option<JobId>, credential: Credential },
    Callback { workspace: WorkspaceId, job: JobId, place: i32 },
    Review { workspace: WorkspaceId, job: JobId, subject: String, credential: Credential },
    Progress { workspace: WorkspaceId, job: JobId, credential: Credential },
}

impl Keys {
    /// Expiry moves in steps, so that reading a job twice usually gives the same document.
    pub fn sign_link(&self, link: &Link) -> (String, DateTime<Utc>) {
        let now = Utc::now();
        let expires_at = now.duration_trunc(TimeDelta::minutes(5)).unwrap_or(now) + TimeDelta::minutes(15);
        (self.links.sign(link, expires_at), expires_at)
    }

    pub fn sign_link_until(&self, link: &Link, expires_at: DateTime<Utc>) -> String {
        self.links.sign(link, expires_at)
    }

    pub fn verify_link(&self, signed: &str) -> Option<Link> {
        self.links.verify(signed)
    }
}
