//! The rows for jobs in the table of tools.

use super::{
    listing::Impact::*,
    preferences::Group::*,
    tool::{About, Call, Tool},
    waits::RemainingWait,
};
use crate::{
    data::model::status::GetStatus,
    model::{
        access::Scope::{Read, Release, Write},
        arguments::Nothing,
        decision::Decide,
        job_fields::Picked,
        job_filter::ListJobs,
        job_request::{GetJob, ListItems, RetryJob, SubmitBatch, SubmitJob, WaitForJobs},
        page::PageRequest,
        workflow::ListSteps,
    },
};

const JOB: Option<&str> = Some("jobId");

pub fn following() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "get_status",
                title: "Get the status of a spec or job",
                groups: &[Jobs, Data],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to wait for a spec's analysis or a job. Pass one of specId and jobId, with \
                    wait: 45. Stop when terminal is true. Next, follow nextSteps.",
            },
            |call: Call<GetStatus>| async move { call.data.get_status(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "get_job",
                title: "Get a job and its result",
                groups: &[Jobs, Run, Data, Schedules],
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to wait for a job and read its result. With wait: 45 it answers as soon as the \
                    job ends. Stop when terminal is true, or pollHint says not to wait. A failed job is a normal \
                    answer. Next, follow nextSteps.",
            },
            |mut call: Call<GetJob>| async move {
                let is_plain_wait = call.request.after_version.is_none() && call.request.fields.is_none();
                let remaining =
                    RemainingWait::cut_from(&mut call.request.wait, call.is_brief && is_plain_wait);
                match call.service.jobs.read(&call.caller, call.id()?, call.request).await? {
                    Picked::Whole(job) => {
                        remaining.spend_on(job, &call.service, &call.caller).await.map(Picked::Whole)
                    }
                    part => Ok(part),
                }
            },
        ),
        Tool::new(
            About {
                name: "wait_for_jobs",
                title: "Wait for several jobs",
                groups: &[Jobs],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to wait for several jobs, with wait: 45. Stop when done is true; otherwise call \
                    again with openJobIds, less those that wait for a person or have no worker. Next, get_job gives \
                    each result.",
            },
            |call: Call<WaitForJobs>| async move { call.service.jobs.wait_for(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "list_jobs",
                title: "List jobs",
                groups: &[Jobs],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to find jobs whose id you lack, newest first, but not to wait. Stop when there \
                    is no nextCursor. Next, get_job gives a job's result.",
            },
            |call: Call<ListJobs>| async move { call.service.jobs.list(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "get_job_items",
                title: "List a batch's items",
                groups: &[Jobs],
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to read the results and errors of a batch's items. Stop when there is no \
                    nextCursor. Next, retry_job on the batch runs the unsuccessful ones again.",
            },
            |call: Call<ListItems>| async move {
                call.service.jobs.items(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "get_job_logs",
                title: "Read a job's log",
                groups: &[Jobs],
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to learn why a job failed or what it is doing. A held job's log needs the \
                    release scope. Stop when there is no nextCursor. Next, mend the input or call retry_job.",
            },
            |call: Call<PageRequest>| async move {
                call.service.jobs.log(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "get_job_steps",
                title: "Read a job's saved steps",
                groups: &[Jobs],
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to see what a workflow has saved so far. Stop when there is no nextCursor. \
                    Next, list_jobs with spawnedByJobId shows its children.",
            },
            |call: Call<ListSteps>| async move {
                call.service.workflows.steps(&call.caller, call.id()?, call.request).await
            },
        ),
    ]
}

pub fn acting() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "submit_job",
                title: "Submit a job",
                groups: &[Jobs],
                scopes: &[Write],
                impact: Runs,
                id: None,
                description: "Use this to start a job of a type from list_job_types. To chain jobs, put the earlier \
                    one's jobId in after, without waiting for it: this job's worker gets its result. Pass an \
                    idempotencyKey, so that a repeated call does no work twice. With wait: 45, stop if terminal is \
                    true. Otherwise, next follow pollHint.",
            },
            |mut call: Call<SubmitJob>| async move {
                let remaining = RemainingWait::cut_from(&mut call.request.wait, call.is_brief);
                let job = call.service.submit.submit_job(&call.caller, call.request).await?.job;
                remaining.spend_on(job, &call.service, &call.caller).await
            },
        ),
        Tool::new(
            About {
                name: "submit_batch",
                title: "Submit a batch of jobs",
                groups: &[Jobs],
                scopes: &[Write],
                impact: Runs,
                id: None,
                description: "Use this to run one type on many inputs. Give each item a ref, and pass an \
                    idempotencyKey. Next, call get_job on the batch, not on its items, and stop when terminal is \
                    true.",
            },
            |mut call: Call<SubmitBatch>| async move {
                let remaining = RemainingWait::cut_from(&mut call.request.wait, call.is_brief);
                let job = call.service.submit.submit_batch(&call.caller, call.request).await?.job;
                remaining.spend_on(job, &call.service, &call.caller).await
            },
        ),
        Tool::new(
            About {
                name: "cancel_job",
                title: "Cancel a job",
                groups: &[Jobs],
                scopes: &[Write, Release],
                impact: Overrides,
                id: JOB,
                description: "Use this when a job or batch is no longer wanted. Stop if cancel is accepted or \
                    not_active. If it is pending or too_late, next call get_job with wait to learn how it ends.",
            },
            |call: Call<Nothing>| async move { call.service.lifecycle.cancel(&call.caller, call.id()?).await },
        ),
        Tool::new(
            About {
                name: "retry_job",
                title: "Retry a job",
                groups: &[Jobs],
                scopes: &[Write],
                impact: Runs,
                id: JOB,
                description: "Use this to run an ended job again, or a batch's unsuccessful items. It answers a new \
                    job: next, call get_job on that. Stop retrying when the same error comes back. Pass force only if \
                    the user has agreed to repeat an effect.",
            },
            |call: Call<RetryJob>| async move {
                Ok(call.service.lifecycle.retry(&call.caller, call.id()?, call.request).await?.job)
            },
        ),
        Tool::new(
            About {
                name: "decide_release",
                title: "Decide on a held result or an approval",
                groups: &[Jobs],
                scopes: &[Release],
                impact: Overrides,
                id: JOB,
                description: "Use this only to record what a person has decided about a held result or a job that \
                    waits for approval. It is final, so stop after one call. Next, tell the user.",
            },
            |call: Call<Decide>| async move {
                Ok(call.service.reviews.decide(&call.caller, call.id()?, call.request).await?.job)
            },
        ),
    ]
}
