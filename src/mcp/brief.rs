//! Brief answers: a document without what is empty, or of no use to a model. What users wrote stays whole.

use serde_json::Value;

use crate::{
    data::model::{
        spec::{Answers, LoadedTable, Rows, Spec},
        status::Status,
    },
    model::{
        file::Upload,
        job::{Cancellation, Item, Job, JobSummary, LogEntry},
        job_fields::Picked,
        job_request::WaitedJobs,
        job_type::JobType,
        page::Page,
        schedule::{Schedule, ScheduleTimes},
        workflow::Step,
        workspace::Workspace,
    },
};

/// Their being empty or false is the answer.
const KEPT_WHEN_EMPTY: [&str; 7] = ["items", "result", "input", "value", "terminal", "done", "openJobIds"];
/// Programs read these, so a whole job always has them.
const KEPT_IN_A_JOB: [&str; 4] = ["result", "error", "failedIds", "webhookStatus"];

pub trait Brief {
    /// Keys that are left out whatever their value.
    const NOISE: &[&str] = &[];

    /// `document` is the JSON of a `Self`.
    fn shorten(document: &mut Value) {
        drop_empty(document);
        drop_keys(document, Self::NOISE);
    }
}

fn drop_keys(document: &mut Value, keys: &[&str]) {
    retain(document, |key, _| !keys.contains(&key));
}

fn drop_empty(document: &mut Value) {
    retain(document, |key, value| !is_empty(key, value));
}

fn is_empty(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        _ if KEPT_WHEN_EMPTY.contains(&key) => false,
        Value::Bool(flag) => !flag,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Number(_) => false,
    }
}

fn retain(document: &mut Value, keep: impl Fn(&str, &Value) -> bool) {
    document.as_object_mut().into_iter().for_each(|entries| entries.retain(|key, value| keep(key, value)));
}

fn each<'a>(document: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    document.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// What both a job and its summary do without.
fn drop_bookkeeping(job: &mut Value) {
    #[rustfmt::skip]
    const BOOKKEEPING: [&str; 19] = [
        "workspaceId", "version", "createdBy", "updatedAt", "startTime", "endTime", "maxAttempts", "timeoutSeconds",
        "priority", "concurrencyKey", "rateKey", "dedupeKey", "worker", "onDependencyFailure", "processedItems",
        "jobSize", "creditsCharged", "logLocation", "pollAfterMs",
    ];
    drop_keys(job, &BOOKKEEPING);
    // A model would take the one wait that a new job is allowed over the hint not to wait.
    if job["waitingFor"] == "no_worker" {
        drop_keys(job, &["nextSteps"]);
    }
    // Nothing is held, and `waitingFor` says the rest.
    if job["waitingFor"] == "approval" {
        drop_keys(job, &["gate", "releaseStatus"]);
    }
    if job["status"] != "processing" {
        drop_keys(job, &["progress", "stage"]);
    }
    if job["attempt"].as_i64() <= Some(1) {
        drop_keys(job, &["attempt"]);
    }
    if job["terminal"] == true {
        drop_keys(job, &["runAt", "startBy", "cancelRequestedAt", "after"]);
        let has_more_to_say = job["held"] == true || job["degraded"] == true || job["succeeded"] == false;
        if !has_more_to_say {
            drop_keys(job, &["pollHint"]);
        }
    }
    // The hint says so where these differ from the status.
    drop_keys(job, &["settled", "succeeded"]);
    retain(job, |key, count| !(matches!(key, "heldItems" | "releasedItems" | "rejectedItems") && count == 0));
    job.get_mut("decision").into_iter().for_each(drop_empty);
}

impl Brief for Job {
    fn shorten(job: &mut Value) {
        drop_bookkeeping(job);
        drop_keys(job, &["createdAt", "durationMs"]);
        // Its submitter knows the input, unless it must be approved, was edited, or is to be mended.
        let input_matters = job["waitingFor"] == "approval"
            || job["decision"]["edited"] == true
            || job["status"] == "failed"
            || job["status"] == "interrupted";
        if !input_matters {
            drop_keys(job, &["input"]);
        }
        if job["type"] == "batch" {
            Page::<Item>::shorten(&mut job["result"]);
        }
        retain(job, |key, value| KEPT_IN_A_JOB.contains(&key) || !is_empty(key, value));
    }
}

impl Brief for JobSummary {
    fn shorten(job: &mut Value) {
        // Only where something other than waiting is called for is the hint worth its length in a list.
        drop_bookkeeping(job);
        let is_stuck = job["terminal"] == false && job["nextSteps"][0].is_null();
        drop_keys(job, &["nextSteps", "webhookStatus", "metrics"]);
        if !is_stuck {
            drop_keys(job, &["pollHint"]);
        }
        drop_empty(job);
    }
}

impl Brief for Spec {
    fn shorten(spec: &mut Value) {
        #[rustfmt::skip]
        const BOOKKEEPING: [&str; 16] = [
            "workspaceId", "version", "table", "sql", "edits", "autoLoad", "hasTransformationConfig", "analysisJobId",
            "progress", "analysisStartTime", "analysisEndTime", "analysisDurationMs", "createdBy", "createdAt",
            "updatedAt", "pollAfterMs",
        ];
        drop_keys(spec, &BOOKKEEPING);
        drop_empty(spec);
        each(spec, "warnings").for_each(drop_empty);
        for column in each(spec, "columns") {
            drop_keys(column, &["occurrence", "inferredName", "inferredType", "dateOrder", "decimalMark"]);
            if column["source"] == column["name"] {
                drop_keys(column, &["source"]);
            }
            drop_empty(column);
        }
    }
}

impl Brief for LoadedTable {
    fn shorten(spec: &mut Value) {
        Spec::shorten(spec);
    }
}

impl Brief for Status {
    fn shorten(document: &mut Value) {
        if document.get("jobId").is_some() { Job::shorten(document) } else { Spec::shorten(document) }
    }
}

impl Brief for Cancellation {
    fn shorten(cancellation: &mut Value) {
        Job::shorten(&mut cancellation["job"]);
    }
}

impl Brief for WaitedJobs {
    fn shorten(waited: &mut Value) {
        Page::<JobSummary>::shorten(waited);
    }
}

impl<T: Brief> Brief for Page<T> {
    fn shorten(page: &mut Value) {
        drop_empty(page);
        each(page, "items").for_each(T::shorten);
    }
}

impl<T: Brief> Brief for Picked<T> {
    fn shorten(document: &mut Value) {
        T::shorten(document);
    }
}

impl Brief for JobType {
    #[rustfmt::skip]
    const NOISE: &[&str] = &[
        "maxAttempts", "backoffSeconds", "timeoutSeconds", "retryOnTimeout", "maxRunning", "maxRunningPerKey",
        "credits", "childTypes", "tool", "builtIn", "warnings",
    ];
}

impl Brief for Workspace {
    const NOISE: &[&str] = &["retentionDays", "createdAt"];
}

impl Brief for Schedule {
    const NOISE: &[&str] = &["workspaceId", "createdBy", "createdAt", "updatedAt"];
}

impl Brief for Upload {
    const NOISE: &[&str] = &["sha256"];
}

impl Brief for Answers {}
impl Brief for Item {}
impl Brief for LogEntry {}
impl Brief for Rows {}
impl Brief for ScheduleTimes {}
impl Brief for Step {}
