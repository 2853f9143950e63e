//! Signed links, for clients that cannot send a header.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Credential, Keys};
use crate::model::id::{FileId, JobId, WorkspaceId};

/// A link allows one thing, and is useless as a token.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "to")]
pub enum Link {
    /// It has a credential if the file is held.
    Download {
        workspace: WorkspaceId,
        file: FileId,
        #[serde(skip_serializing_if = "Option::is_none")]
        credential: Option<Credential>,
    },
    /// Each new one has a credential, but some that have been handed out have none.
    Upload {
        workspace: WorkspaceId,
        file: FileId,
        credential: Option<Credential>,
    },
    Stream {
        workspace: WorkspaceId,
        job: Option<JobId>,
        credential: Credential,
    },
    Callback {
        workspace: WorkspaceId,
        job: JobId,
        place: i32,
    },
    Review {
        workspace: WorkspaceId,
        job: JobId,
        subject: String,
        credential: Credential,
    },
    Progress {
        workspace: WorkspaceId,
        job: JobId,
        credential: Credential,
    },
}

impl Link {
    pub fn workspace(&self) -> WorkspaceId {
        let (Self::Download { workspace, .. }
        | Self::Upload { workspace, .. }
        | Self::Stream { workspace, .. }
        | Self::Callback { workspace, .. }
        | Self::Review { workspace, .. }
        | Self::Progress { workspace, .. }) = self;
        *workspace
    }
}

/// It moves in steps, so that reading a job twice usually gives the same document.
pub fn short_expiry() -> DateTime<Utc> {
    let now = Utc::now();
    now.duration_trunc(TimeDelta::minutes(5)).unwrap_or(now) + TimeDelta::minutes(15)
}

impl Keys {
    pub fn sign_link(&self, link: &Link, expires_at: DateTime<Utc>) -> String {
        self.links.sign(link, expires_at)
    }

    pub fn verify_link(&self, signed: &str) -> Option<Link> {
        self.links.verify(signed).ok()
    }
}
