//! Claims as the database takes and answers them.

use foldhash::{HashMap, HashMapExt};

use crate::{
    model::{lease::Lease, worker::ClaimedJob},
    queue::{prelude::*, workers::ClaimFilter},
};

/// Of a job: as read, and as the text of the answer.
pub const COPIES: usize = 2;

#[derive(Clone)]
pub struct ClaimRequest {
    pub filter: ClaimFilter,
    pub most: usize,
    pub lease_seconds: i32,
    pub worker: String,
    /// Workspaces whose jobs it does not want now.
    pub except: Vec<WorkspaceId>,
}

#[derive(Default)]
pub struct Taken {
    pub rows: Vec<ClaimedRow>,
    pub shortfall: Option<Shortfall>,
    /// Until a rate limit allows more.
    pub more_in: Option<Duration>,
    /// About the memory that the jobs will take, with their contexts.
    pub bytes: usize,
}

/// Why there may be more jobs than a claim gave.
#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Shortfall {
    /// The answer reached its size limit.
    Full,
    /// For a moment, as when another transaction has locked them.
    OutOfReach,
}

/// The composite type `claimed_job`.
#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.claimed_job")]
pub struct ClaimedRow {
    pub job_id: JobId,
    workspace_id: WorkspaceId,
    job_type: String,
    input: Json,
    input_file_ids: Option<Vec<FileId>>,
    attempt: i32,
    lease: Uuid,
    lease_expires_at: DateTime<Utc>,
    reference: Option<String>,
    metadata: Option<Json>,
    max_attempts: i32,
    times_out_at: DateTime<Utc>,
    concurrency_key: Option<String>,
    traceparent: Option<String>,
    /// It has steps, children, dependencies or feedback, which are read apart.
    pub has_context: bool,
}

impl From<ClaimedRow> for ClaimedJob {
    fn from(row: ClaimedRow) -> Self {
        Self {
            job_id: row.job_id,
            workspace_id: row.workspace_id,
            job_type: row.job_type,
            input: row.input,
            input_file_ids: row.input_file_ids.unwrap_or_default(),
            attempt: row.attempt,
            lease: Lease::text(row.lease, row.workspace_id),
            lease_expires_at: row.lease_expires_at,
            reference: row.reference,
            metadata: row.metadata,
            max_attempts: Some(row.max_attempts),
            times_out_at: Some(row.times_out_at),
            concurrency_key: row.concurrency_key,
            traceparent: row.traceparent,
            max_running_per_key: None,
            steps: None,
            step_details: None,
            children: Default::default(),
            dependencies: Vec::new(),
            feedback: Vec::new(),
        }
    }
}

/// The composite type `claim`: requests that differ only in their worker and in how many jobs they want.
#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.claim")]
pub(super) struct JointClaim {
    types: Vec<String>,
    allowed: Option<Vec<WorkspaceId>>,
    excepted: Vec<WorkspaceId>,
    most: i32,
    most_bytes: i64,
    lease_seconds: i32,
    leases: Vec<Uuid>,
    workers: Vec<String>,
    follows_reports: bool,
}

/// The composite type `claim_summary`.
#[derive(sqlx::Type)]
#[sqlx(type_name = "jobdock.claim_summary")]
pub(super) struct ClaimSummary {
    given: i32,
    bytes: i64,
    shortfall: Option<Shortfall>,
    more_in: Option<f64>,
}

/// One call's part in a joint claim.
pub(super) struct Member<'a> {
    /// Among the calls.
    pub place: usize,
    pub request: &'a ClaimRequest,
    pub follows_reports: bool,
}

pub(super) fn group_alike<'a>(members: impl Iterator<Item = Member<'a>>) -> Vec<Vec<Member<'a>>> {
    let mut alike: HashMap<_, Vec<_>> = HashMap::new();
    for member in members {
        let ClaimRequest { filter, except, lease_seconds, .. } = member.request;
        alike.entry((filter, except, lease_seconds, member.follows_reports)).or_default().push(member);
    }
    alike.into_values().collect()
}

pub(super) fn join(members: &[Member], most_bytes: usize) -> JointClaim {
    let ClaimRequest { filter, except, lease_seconds, .. } = members[0].request;
    let names = |Member { request, .. }: &Member| {
        std::iter::repeat_n(request.worker.clone(), if members.len() == 1 { 1 } else { request.most })
    };
    let most: usize = members.iter().map(|member| member.request.most).sum();
    JointClaim {
        types: filter.types.clone(),
        allowed: filter.reach.ids().map(Vec::from),
        excepted: except.clone(),
        most: most as i32,
        most_bytes: most_bytes.max(1) as i64,
        lease_seconds: *lease_seconds,
        leases: std::iter::repeat_with(Uuid::new_v4).take(most).collect(),
        workers: members.iter().flat_map(names).collect(),
        follows_reports: members[0].follows_reports,
    }
}

/// Takes the jobs of one joint claim from `jobs`, and gives each member its own.
pub(super) fn hand_out(
    members: &[Member],
    summary: &ClaimSummary,
    jobs: impl Iterator<Item = ClaimedRow>,
) -> impl Iterator<Item = (usize, Taken)> {
    let mut jobs = jobs.take(summary.given as usize);
    let more_in = summary.more_in.map(|seconds| Duration::from_secs_f64(seconds.max(0.0)));
    let bytes_each = COPIES * (summary.bytes / i64::from(summary.given.max(1))) as usize;
    members.iter().map(move |member| {
        let rows = alternating(jobs.by_ref().take(member.request.most).collect());
        (member.place, Taken { bytes: bytes_each * rows.len(), rows, shortfall: summary.shortfall, more_in })
    })
}

/// Alternates between workspaces, for workers that run their jobs one after another.
fn alternating(mut rows: Vec<ClaimedRow>) -> Vec<ClaimedRow> {
    let mut places = HashMap::new();
    rows.sort_by_cached_key(|row| {
        *places.entry(row.workspace_id).and_modify(|place| *place += 1).or_insert(0)
    });
    rows
}
