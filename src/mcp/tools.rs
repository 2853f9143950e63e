//! The table of tools. Each is one service call.

use std::sync::LazyLock;

use super::{
    schedule_tools,
    tool::{About, Call, Impact::*, Tool},
};
use crate::data::model::{
    spec::{CreateSpec, ReadRows, UpdateSpec, WaitForSpec},
    status::GetStatus,
};
use crate::model::{
    access::Scope::{Read, Release, Write},
    arguments::Nothing,
    decision::Decide,
    file::CreateUpload,
    job_request::{GetJob, ListItems, ListJobs, RetryJob, SubmitBatch, SubmitJob, WaitForJobs},
    page::PageRequest,
};

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    [status(), job_actions(), schedule_tools::all(), data(), finding()].into_iter().flatten().collect()
});

const JOB: Option<&str> = Some("jobId");
const SPEC: Option<&str> = Some("specId");

fn status() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "get_status",
                title: "Get the status of a spec or job",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to check on a spec's analysis or on a job. Pass exactly one of specId (from create_spec \
                    or list_specs) and jobId (from a submit, or a spec's lastJobId), with wait: 45. Stop when terminal is true \
                    or pollAfterMs is null. Next, follow nextSteps: a ready spec's lastJobId is its load.",
            },
            |call: Call<GetStatus>| async move { call.data.get_status(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "get_job",
                title: "Get a job and its result",
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to wait for one job and read its result. jobId comes from submit_job, submit_batch, a run_ \
                    tool or list_jobs. Pass wait: 45, and it answers as soon as the job ends. Stop when terminal is true or \
                    pollAfterMs is null: a release job waits for a person, so never poll it. A failed job is a normal answer \
                    with an error. Next, follow nextSteps.",
            },
            |call: Call<GetJob>| async move { call.service.get_job(&call.caller, call.id()?, call.request).await },
        ),
        Tool::new(
            About {
                name: "wait_for_jobs",
                title: "Wait for several jobs",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this instead of many get_job calls. jobIds come from earlier submits; leave out release jobs, \
                    which wait for a person. Pass wait: 45. Stop when done is true; otherwise call again with openJobIds. The \
                    answer has no results: next, call get_job for those that you need.",
            },
            |call: Call<WaitForJobs>| async move { call.service.wait_for_jobs(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "list_jobs",
                title: "List jobs",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to find jobs whose id you do not have, newest first, by status, type, ref or time, or by a \
                    specId or parentJobId from an earlier answer. Do not use it to wait. Stop when nextCursor is null. Next, \
                    call get_job for a job's input and result.",
            },
            |call: Call<ListJobs>| async move { call.service.list_jobs(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "get_job_items",
                title: "List a batch's items",
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to read each item's status, result and error. jobId is the batch's, from submit_batch. Pass \
                    status to see only the failures. Stop when nextCursor is null. Next, retry_job on the batch runs its \
                    unsuccessful items again.",
            },
            |call: Call<ListItems>| async move {
                call.service.job_items(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "get_job_logs",
                title: "Read a job's log",
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to learn why a job failed or what it is doing: the worker's lines, and each attempt, cancel \
                    and decision. jobId comes from a submit or list_jobs. A held job's log needs the release scope. Stop when \
                    nextCursor is null. Next, mend the input and submit again, or call retry_job.",
            },
            |call: Call<PageRequest>| async move {
                call.service.job_log(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "get_job_steps",
                title: "Read a job's saved steps",
                scopes: &[Read],
                impact: Reads,
                id: JOB,
                description: "Use this to see what a workflow has saved so far. jobId comes from a submit or list_jobs. Stop when \
                    nextCursor is null. Next, list_jobs with spawnedByJobId shows its children.",
            },
            |call: Call<PageRequest>| async move {
                call.service.job_steps(&call.caller, call.id()?, call.request).await
            },
        ),
    ]
}

fn job_actions() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "submit_job",
                title: "Submit a job",
                scopes: &[Write],
                impact: Runs,
                id: None,
                description: "Use this to start slow work. type and the shape of input come from list_job_types; inputFileIds from \
                    create_upload. Pass an idempotencyKey, so that calling again after a timeout cannot do the work twice. \
                    With wait, a short job ends within this call: stop if terminal is true. Otherwise, next call get_job with \
                    its jobId and wait: 45.",
            },
            |call: Call<SubmitJob>| async move {
                Ok(call.service.submit_job(&call.caller, call.request).await?.job)
            },
        ),
        Tool::new(
            About {
                name: "submit_batch",
                title: "Submit a batch of jobs",
                scopes: &[Write],
                impact: Runs,
                id: None,
                description: "Use this to run one type, from list_job_types, on many inputs. Give each item a ref, and pass an \
                    idempotencyKey. Next, call get_job on the batch's jobId with wait: 45, not on each item. Stop when terminal \
                    is true; failedIds then names the items that did not complete.",
            },
            |call: Call<SubmitBatch>| async move {
                Ok(call.service.submit_batch(&call.caller, call.request).await?.job)
            },
        ),
        Tool::new(
            About {
                name: "cancel_job",
                title: "Cancel a job",
                scopes: &[Write, Release],
                impact: Overrides,
                id: JOB,
                description: "Use this when a job or batch is no longer wanted. jobId comes from a submit or list_jobs. Stop if \
                    cancel is accepted (it is cancelled) or not_active (it had ended). If it is pending (the worker is stopping) \
                    or too_late (it will finish), next call get_job with wait to learn how it ends.",
            },
            |call: Call<Nothing>| async move { call.service.cancel_job(&call.caller, call.id()?).await },
        ),
        Tool::new(
            About {
                name: "retry_job",
                title: "Retry a job",
                scopes: &[Write],
                impact: Runs,
                id: JOB,
                description: "Use this to run an ended job again with the same input, or only the unsuccessful items of a batch. \
                    jobId is the ended job's, from get_job or list_jobs. It answers a new job: next, call get_job on the new \
                    jobId. Stop retrying when the same error comes back.",
            },
            |call: Call<RetryJob>| async move {
                Ok(call.service.retry_job(&call.caller, call.id()?, call.request).await?.job)
            },
        ),
        Tool::new(
            About {
                name: "decide_release",
                title: "Decide on a held result or an approval",
                scopes: &[Release],
                impact: Overrides,
                id: JOB,
                description: "Use this only to record what a person has decided about a held result, or a job that waits for approval. \
                    jobId is that job's or its releaseJobId, from get_job. The decision is final, so stop after one call. \
                    Next, give the user the job that it answers: the release job, or after request_changes a new job.",
            },
            |call: Call<Decide>| async move {
                Ok(call.service.decide(&call.caller, call.id()?, call.request).await?.job)
            },
        ),
    ]
}

fn data() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "create_upload",
                title: "Upload a file",
                scopes: &[Write],
                impact: Adds,
                id: None,
                description: "Use this to get a fileId. Pass small text as content. For a large or binary file leave content out, \
                    and PUT the bytes to uploadUrl once (curl -T FILE URL); stop when that succeeds. Next, pass the fileId from \
                    this answer to create_spec, or in a job's inputFileIds.",
            },
            |call: Call<CreateUpload>| async move { call.service.create_upload(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "create_spec",
                title: "Create a spec for loading a file",
                scopes: &[Write],
                impact: Adds,
                id: None,
                description: "Use this to load a CSV, TSV, JSON or xlsx file into a table. Pass either content or a fileId from \
                    create_upload. It answers a draft: next, call start_analysis with its specId, then follow nextSteps, and \
                    stop at read_rows. For more files of the same kind, submit a data_load instead of another spec.",
            },
            |call: Call<CreateSpec>| async move { call.data.create_spec(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "update_spec",
                title: "Edit a spec",
                scopes: &[Write],
                impact: Overrides,
                id: SPEC,
                description: "Use this to set the option that a warning or error names, or to rename, retype, drop or mask columns. \
                    specId comes from create_spec or list_specs. Loaded rows are kept, and the spec returns to draft: next, \
                    call start_analysis. Stop editing when no warning matters.",
            },
            |call: Call<UpdateSpec>| async move {
                call.data.update_spec(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "start_analysis",
                title: "Analyze a spec",
                scopes: &[Write],
                impact: AddsOnce,
                id: SPEC,
                description: "Use this after create_spec or update_spec, with the specId from there. It infers the columns, makes \
                    the table and, if that is empty, starts loading the file. Next, call get_status with the specId and wait: \
                    45, and stop when terminal is true.",
            },
            |call: Call<WaitForSpec>| async move {
                call.data.analyze_spec(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_specs",
                title: "List specs",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to find the specId of a table that was loaded before, newest first. workspaceId comes from \
                    list_workspaces. Stop when nextCursor is null. Next, call read_rows, or submit a data_load or data_export.",
            },
            |call: Call<PageRequest>| async move { call.data.list_specs(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "read_rows",
                title: "Read or search loaded rows",
                scopes: &[Read],
                impact: Reads,
                id: SPEC,
                description: "Use this to see a spec's rows once its load has completed. specId comes from create_spec or \
                    list_specs. With q it searches, after a data_index job. Stop when nextCursor is null or you have seen enough. \
                    For the whole table, next submit a data_export.",
            },
            |call: Call<ReadRows>| async move {
                call.data.read_rows(&call.caller, call.id()?, call.request).await
            },
        ),
    ]
}

fn finding() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "list_workspaces",
                title: "List workspaces",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this when a call answers workspace_required, or to see your scopes. Stop when nextCursor is null. \
                    Next, pass a name or workspaceId from the answer as workspaceId.",
            },
            |call: Call<PageRequest>| async move {
                call.service.list_workspaces(&call.caller, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_job_types",
                title: "List job types",
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this before submitting, to see what can be run, each type's inputSchema, and whether it requires \
                    a person's release. Stop when nextCursor is null. Next, call submit_job or submit_batch with a type from the \
                    answer.",
            },
            |call: Call<PageRequest>| async move { call.service.list_job_types(&call.caller, call.request).await },
        ),
    ]
}
