//! A job on its way into the database.

mod fingerprint;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::fingerprint::Fingerprint;
use crate::{
    model::{
        job::{OnDependencyFailure, ReleaseStatus},
        job_options::JobOptions,
        job_request::{Dedupe, DedupeUntil},
        scalar::Time,
    },
    queue::{
        common::{Span, Traces},
        jobs::JobRow,
        prelude::*,
    },
};

const MOST_DEPENDENCIES: usize = 1_000;

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Admission {
    Created,
    /// Its idempotency key was used by the same request.
    Replayed,
    /// Its dedupe key led to an earlier job.
    Deduplicated,
    /// Its idempotency key was used by another request.
    Mismatch,
    /// The workspace has too many pending jobs.
    Full,
    /// The workspace has been deleted.
    Gone,
    /// It would need both an approval and a release.
    TwoGates,
    UnknownDependency,
    /// It would be given the outcome of a job that is held with one above it.
    HeldDependency,
}

/// The composite type `receipt`. What follows the id is there only if the job is.
#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.receipt")]
pub struct Receipt {
    pub admission: Admission,
    pub id: JobId,
    awaits: Option<WaitReason>,
    created_at: Option<DateTime<Utc>>,
    run_at: Option<DateTime<Utc>>,
    start_by: Option<DateTime<Utc>>,
    max_attempts: Option<i32>,
    release_id: Option<JobId>,
    webhook_expected: Option<bool>,
    is_held: Option<bool>,
}

/// What few jobs ask for. A key that is left out asks for nothing, and SQL tests a flag by its presence.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RareOptions {
    /// Those that have no field of their own in [`NewJob`].
    #[serde(flatten)]
    pub asked: JobOptions,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_dependency_failure: Option<OnDependencyFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawned_by: Option<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Name>,
    /// The parent, if a hold covers its children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_parent: Option<JobId>,
    /// A child's `after`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after_steps: Vec<Name>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detached: bool,
    /// On a child that is a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_type: Option<Name>,
    /// On its items: its place among the report's children, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_of: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedupe: Option<Dedupe>,
    /// On a batch with `dedupe`: whether its items ask for a release, and whether for an approval.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub item_gates: BTreeSet<(bool, bool)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduled_for: Option<DateTime<Utc>>,
    /// Items take their batch's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

/// The composite type `requested_job`.
#[derive(Clone, Default, sqlx::Type)]
#[sqlx(type_name = "jobdock.requested_job")]
pub struct NewJob {
    pub(in crate::queue) workspace_id: WorkspaceId,
    pub job_type: String,
    pub created_by: String,
    pub reference: Option<Name>,
    pub metadata: Option<Json>,
    pub input: Json,
    pub input_file_ids: Option<Vec<FileId>>,
    pub size: i64,
    pub priority: i32,
    pub run_at: Option<Time>,
    pub start_by: Option<Time>,
    pub requires_release: bool,
    pub spec_id: Option<SpecId>,
    pub spec_revision: Option<i32>,
    retry_of: Option<JobId>,
    pub idempotency_key: Option<Name>,
    pub fingerprint: Option<Fingerprint>,
    options: Option<sqlx::types::Json<Box<RareOptions>>>,
}

impl NewJob {
    pub fn new(
        tenant: Tenant,
        job_type: &str,
        created_by: &str,
        input: Option<Json>,
        mut options: JobOptions,
    ) -> Self {
        let input = input.unwrap_or_default();
        let mut job = Self {
            workspace_id: tenant.id(),
            job_type: job_type.to_owned(),
            created_by: created_by.to_owned(),
            size: input.text().len() as i64,
            input,
            reference: options.reference.take(),
            metadata: options.metadata.take(),
            priority: options.priority.take().map_or(0, |priority| priority.0),
            run_at: options.run_at.take(),
            start_by: options.start_by.take(),
            requires_release: options.requires_release.take().unwrap_or(false),
            ..Self::default()
        };
        options.requires_approval.take_if(|is_required| !*is_required);
        if options.has_options() {
            job.options_mut().asked = options;
        }
        job
    }

    pub fn options(&self) -> Option<&RareOptions> {
        self.options.as_ref().map(|options| &*options.0)
    }

    pub fn options_mut(&mut self) -> &mut RareOptions {
        &mut self.options.get_or_insert_default().0
    }

    /// Whether another transaction's submit can hold this one up.
    pub fn has_a_key(&self) -> bool {
        self.idempotency_key.is_some() || self.options().is_some_and(|options| options.dedupe.is_some())
    }

    pub fn asks_for_approval(&self) -> bool {
        self.options().is_some_and(|options| options.asked.requires_approval.is_some())
    }

    pub fn dedupe(&self) -> Option<&Dedupe> {
        self.options()?.dedupe.as_ref()
    }

    pub fn deduplicate(&mut self, dedupe: Option<Dedupe>) -> Result<()> {
        let Some(dedupe) = dedupe else { return Ok(()) };
        let is_debounced = dedupe.debounce_seconds.is_some();
        if !is_debounced && dedupe.max_wait_seconds.is_some() {
            return Err(Error::invalid("dedupe.maxWaitSeconds", "goes only with debounceSeconds"));
        } else if is_debounced && dedupe.until == Some(DedupeUntil::Ended) {
            return Err(Error::invalid(
                "dedupe.until",
                "cannot be ended with debounceSeconds, as the input of a job that has started cannot be replaced",
            ));
        } else if is_debounced && (self.run_at.is_some() || self.start_by.is_some()) {
            return Err(Error::invalid(
                "dedupe.debounceSeconds",
                "sets the start, so it cannot go with runAt or startBy",
            ));
        }
        self.options_mut().dedupe = Some(dedupe);
        Ok(())
    }

    pub fn depend_on(&mut self, after: Vec<JobId>, on_failure: Option<OnDependencyFailure>) -> Result<()> {
        if self.begin_dependencies(after.len(), on_failure)? {
            self.options_mut().after = after;
        }
        Ok(())
    }

    /// For a child, which names earlier children by their steps.
    pub fn depend_on_steps(
        &mut self,
        after: Vec<Name>,
        on_failure: Option<OnDependencyFailure>,
    ) -> Result<()> {
        if self.begin_dependencies(after.len(), on_failure)? {
            self.options_mut().after_steps = after;
        }
        Ok(())
    }

    /// False if there are none.
    fn begin_dependencies(&mut self, count: usize, on_failure: Option<OnDependencyFailure>) -> Result<bool> {
        if count > MOST_DEPENDENCIES {
            let rule = format!("is over the limit of {MOST_DEPENDENCIES} jobs");
            return Err(Error::on_field(Code::LimitExceeded, "after", rule));
        } else if count > 0 {
            self.options_mut().on_dependency_failure = Some(on_failure.unwrap_or_default());
        }
        Ok(count > 0)
    }

    /// The row as it was stored, which spares reading it back. `None` if it was not made just now, or more has happened
    /// to it than a receipt tells.
    pub fn into_row(self, receipt: &Receipt) -> Option<JobRow> {
        let (awaits, created_at) = (receipt.awaits?, receipt.created_at?);
        if receipt.admission != Admission::Created || self.options.is_some() || awaits == WaitReason::Approval
        {
            return None;
        }
        Some(JobRow {
            workspace_id: self.workspace_id,
            counted_type: self.job_type.clone(),
            job_type: self.job_type,
            created_by: self.created_by,
            reference: self.reference.map(|name| name.0),
            metadata: self.metadata,
            input: Some(self.input),
            input_file_ids: self.input_file_ids,
            size: self.size,
            priority: self.priority,
            spec_id: self.spec_id,

            id: receipt.id,
            awaits: Some(awaits),
            created_at,
            updated_at: created_at,
            read_at: created_at,
            run_at: receipt.run_at,
            start_by: receipt.start_by,
            max_attempts: receipt.max_attempts?,
            release_id: receipt.release_id,
            release_status: receipt.release_id.map(|_| ReleaseStatus::Pending),
            webhook_expected: receipt.webhook_expected?,
            is_held: receipt.is_held?,
            version: 1,
            ..JobRow::default()
        })
    }

    /// Puts the job into the trace of `parent`, and gives the span of its submit.
    pub fn join_trace(&mut self, traces: &Traces, parent: Option<&str>) -> Span {
        let span = traces.submit(parent, &self.job_type);
        if let Some(traceparent) = span.traceparent() {
            self.options_mut().traceparent = Some(traceparent);
        }
        span
    }
}
