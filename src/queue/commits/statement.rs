//! Packing calls into one statement, workspace by workspace, and giving each call its part of the answer.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use sqlx::{
    Encode, FromRow, Postgres, Row, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgHasArrayType, PgRow, PgTypeInfo, types::PgRecordEncoder},
};

use super::{
    Answer, Call,
    claims::{self, ClaimSummary, ClaimedRow, Member},
    reports::{CheckedReport, Completion, ReportVerdict},
};
use crate::{
    database::Query,
    queue::{
        new_jobs::{NewJob, Receipt},
        prelude::*,
    },
};

/// The composite type `workspace_work`.
#[derive(Default)]
struct WorkspaceWork<'a> {
    id: WorkspaceId,
    requests: Vec<&'a NewJob>,
    root_ids: BTreeSet<JobId>,
    completions: Vec<Completion<'a>>,
    reports: Vec<&'a CheckedReport>,
    /// The call of each request.
    submitters: Vec<usize>,
    /// The call of each completion, and its place there.
    completers: Vec<(usize, usize)>,
    /// The same for the other reports.
    reporters: Vec<(usize, usize)>,
}

impl Encode<'_, Postgres> for WorkspaceWork<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        PgRecordEncoder::new(buffer)
            .encode(self.id)?
            .encode(&self.requests)?
            .encode(Vec::from_iter(&self.root_ids))?
            .encode(&self.completions)?
            .encode(&self.reports)?
            .finish();
        Ok(IsNull::No)
    }
}

impl Type<Postgres> for WorkspaceWork<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("jobdock.workspace_work")
    }
}

impl PgHasArrayType for WorkspaceWork<'_> {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::array_of("jobdock.workspace_work")
    }
}

/// The row that `commit_together` answers.
pub(super) struct Written {
    receipts: Vec<Receipt>,
    verdicts: Vec<Option<ReportVerdict>>,
    jobs: Vec<ClaimedRow>,
    summaries: Vec<Option<ClaimSummary>>,
}

impl FromRow<'_, PgRow> for Written {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        // Unchecked, as PostgreSQL leaves the schema out of a type's name when that is on the search path.
        fn list<'r, T>(row: &'r PgRow, column: &str) -> sqlx::Result<Vec<T>>
        where
            Vec<T>: sqlx::Decode<'r, Postgres>,
        {
            row.try_get_unchecked::<Option<_>, _>(column).map(Option::unwrap_or_default)
        }
        Ok(Self {
            receipts: list(row, "receipts")?,
            verdicts: list(row, "verdicts")?,
            jobs: list(row, "jobs")?,
            summaries: list(row, "summaries")?,
        })
    }
}

pub(super) struct Statement<'a> {
    calls: &'a [Call],
    /// In the order of their ids, which is that of their locks.
    work: Vec<WorkspaceWork<'a>>,
    claims: Vec<Vec<Member<'a>>>,
}

impl<'a> Statement<'a> {
    pub fn of(calls: &'a [Call]) -> Self {
        let mut work = BTreeMap::<_, WorkspaceWork>::new();
        let mut reported = HashSet::default();
        let mut claims = Vec::new();
        for (place, call) in calls.iter().enumerate() {
            if let Some(job) = &call.submit {
                let own = work.entry(job.workspace_id).or_default();
                own.requests.push(job);
                own.submitters.push(place);
            }
            let mut has_all_its_reports = true;
            for (index, (workspace, report)) in call.reports.iter().enumerate() {
                // A statement changes a row once, so a second report on a job gets no verdict.
                if !reported.insert(report.job_id) {
                    has_all_its_reports = false;
                    continue;
                }
                let own = work.entry(*workspace).or_default();
                own.root_ids.insert(report.job_id.root());
                if let Some(completion) = report.as_completion() {
                    own.completions.push(completion);
                    own.completers.push((place, index));
                } else {
                    own.reports.push(report);
                    own.reporters.push((place, index));
                }
            }
            if let Some(request) = call.claim.as_ref().filter(|_| has_all_its_reports) {
                claims.push(Member { place, request, follows_reports: !call.reports.is_empty() });
            }
        }
        let work = work.into_iter().map(|(id, own)| WorkspaceWork { id, ..own }).collect();
        Self { calls, work, claims: claims::group_alike(claims.into_iter()) }
    }

    /// Its claims share `most_bytes`.
    pub fn query(&self, is_shared: bool, patience: &'static str, most_bytes: usize) -> Query<'_, Written> {
        let claims = self.claims.iter().map(|members| claims::join(members, most_bytes / self.claims.len()));
        sqlx::query_as("call jobdock.commit_together($1, $2, $3, $4)")
            .bind(&self.work)
            .bind(Vec::from_iter(claims))
            .bind(is_shared)
            .bind(patience)
    }

    /// One for each call. With nothing `written`, they are all empty.
    pub fn answers(&self, written: Option<Written>) -> Vec<Answer> {
        let was_blocked = written.is_none();
        let unanswered = |call: &Call| Answer {
            verdicts: vec![None; call.reports.len()],
            was_blocked,
            ..Answer::default()
        };
        let mut answers = Vec::from_iter(self.calls.iter().map(unanswered));
        let Some(written) = written else { return answers };

        for (&place, receipt) in self.work.iter().flat_map(|own| &own.submitters).zip(written.receipts) {
            answers[place].receipt = Some(receipt);
        }
        let reporters = self.work.iter().flat_map(|own| own.completers.iter().chain(&own.reporters));
        for (&(place, index), verdict) in reporters.zip(written.verdicts) {
            answers[place].verdicts[index] = verdict;
        }
        let mut jobs = written.jobs.into_iter();
        for (members, summary) in self.claims.iter().zip(&written.summaries) {
            let Some(summary) = summary else { continue };
            for (place, taken) in claims::hand_out(members, summary, jobs.by_ref()) {
                answers[place].taken = Some(taken);
            }
        }
        answers
    }
}
