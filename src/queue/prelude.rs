//! The words that nearly every use case, query and background task needs. No feature's own belong here, or the test
//! for circles would not see who uses them.

pub(crate) use std::{sync::Arc, time::Duration};

pub(crate) use chrono::{DateTime, Utc};
pub(crate) use uuid::Uuid;

pub(crate) use crate::{
    auth::{Reach, Tenant},
    budget::{self, Payer},
    database::{Database, Signal, Topic},
    model::{
        access::{AllowedTypes, Scope, Scopes},
        error::{Code, Error, Result},
        id::{DeliveryId, FileId, JobId, SpecId, WebhookId, WorkspaceId},
        job::{Job, JobStatus, JobSummary},
        job_state::{JobKind, WaitReason},
        json::Json,
        limits::Limits,
        page::{Page, PageRequest, Window},
        scalar::{Name, Wait},
    },
    queue::common::{BackgroundTask, Common, JOBS_PER_STEP, Next, TICK},
};
