"""Generated from openapi/openapi.json by `.venv/bin/datamodel-codegen`. Do not edit."""

from datetime import datetime
from typing import Annotated, Any, Literal

from jobdock.document import Document
from pydantic import ConfigDict, Field
from typing_extensions import TypeAliasType


class LogEntry(Document):
    entry: int
    """Its place in the log. Pass it as `cursor` to read what follows."""
    at: datetime
    attempt: int
    kind: str
    """
    `log` for a worker's line; else `submitted`, `attempt`, `cancel`, `ended`, `released`, `rejected`
    or `truncated`.
    """
    actor: str | None
    message: str


CancelAnswer = TypeAliasType("CancelAnswer", Literal["accepted", "pending", "too_late", "not_active"])
"""
`accepted`: the job is cancelled. `pending`: its worker is still stopping. `too_late`: it will finish.
`not_active`: it had ended already.
"""


CatchUp = TypeAliasType("CatchUp", Literal["latest", "none"])
"""What becomes of times that were missed by over a minute: the `latest` runs once, or `none` does."""


Gate = TypeAliasType("Gate", Literal["result", "start"])
"""Where a person decides: on a job's `result`, or before its `start`."""


Status = TypeAliasType("Status", Literal["pending", "processing", "completed", "failed", "cancelled", "interrupted"])
"""A job is `pending` or `processing` until it ends. The other four statuses are final."""


class NextStep(Document):
    """A suggested MCP call, with arguments that are ready to send."""

    tool: str
    arguments: dict[str, Any]
    reason: str


OnDependencyFailure = TypeAliasType("OnDependencyFailure", Literal["cancel", "run"])
"""What becomes of a job when one of its dependencies does not succeed."""


class OutputFile(Document):
    file_id: str
    name: str
    size: int
    download_url: str
    """Needs no token, and works for at least ten minutes. Read the job again for a new one."""
    withheld: bool | None = None
    """A reviewer kept it back, so only the `release` scope sees it."""


Overlap = TypeAliasType("Overlap", Literal["skip", "allow"])
"""`skip` makes no job while the last one has not settled. `allow` does."""


ReleaseStatus = TypeAliasType("ReleaseStatus", Literal["pending", "released", "rejected", "withdrawn"])


class Skip(Document):
    code: str
    """`overlap`, `missed`, or the code with which the job was refused, such as `invalid_input`."""
    message: str


WebhookStatus = TypeAliasType("WebhookStatus", Literal["none", "pending", "retrying", "delivered", "failed"])
"""
How the webhook for a job's end stands: `none` if no endpoint wants it, `pending` if one will be told, `retrying`
after an attempt has failed, `delivered` once all have it, and `failed` if one was given up on.
"""


class Feedback(Document):
    """What a reviewer asked to have changed."""

    note: str
    by: str
    result: Any
    """The result that the note is about."""


ReportOutcome = TypeAliasType("ReportOutcome", Literal["ok", "cancel_requested", "lease_lost", "invalid"])
"""On `cancel_requested`, stop and report `cancelled`. On `lease_lost`, stop: the job is no longer yours."""


Credits = TypeAliasType("Credits", Annotated[float, Field(..., ge=0.0, le=1000000000.0)])


class Item(Document):
    """One item of a batch."""

    index: int
    """Its place in the request, from 0."""
    ref: str | None = None
    job_id: str
    status: Status
    result: Any = None
    error: str | None = None
    release_job_id: str | None = None
    release_status: ReleaseStatus | None = None


class ScheduleSummary(Document):
    """A schedule without its `job`."""

    workspace_id: str
    name: str
    cron: str
    time_zone: str
    overlap: Overlap
    catch_up: CatchUp
    paused: bool
    next_run_at: datetime | None
    """Null while it is paused."""
    last_run_at: datetime | None
    """The time that its last run was for, whether or not that made a job."""
    last_job_id: str | None
    last_skip: Skip | None
    created_by: str
    """Whoever last set its `job`. Its jobs are made in that name."""
    created_at: datetime
    updated_at: datetime


class StoredFile(Document):
    """A file that has been received whole."""

    file_id: str
    name: str
    size: int
    sha256: str
    """In hexadecimal."""


class Decision(Document):
    """Who released or rejected a job, when and why."""

    by: str
    at: datetime
    note: str | None = None
    via: str | None = None
    """Who made the review link that was used."""
    edited: bool = False
    """The reviewer replaced the result or the input, or kept files back."""
    original: Any = None
    """What was replaced. Only the `release` scope sees it, and not in lists."""


class ReportResult(Document):
    """The answer to one report."""

    job_id: str | None
    outcome: ReportOutcome
    error: str | None
    """What was wrong with an `invalid` report."""
    code: str | None = None
    """Of an `invalid` report. Stable: branch on this."""
    children: dict[str, str] | None = None
    """The id of each child that the report named, by step."""
    callbacks: dict[str, str] | None = None
    """The URL of each callback that the report named, by step."""


class Outcome(Document):
    """How a dependency or a child stands, without what its own hold covers."""

    job_id: str
    type: str
    ref: str | None = None
    status: Status
    settled: bool = True
    """It has ended, and no release of it or of its items is undecided."""
    settled_order: int | None = None
    """Lower for one that settled earlier. It never changes."""
    succeeded: bool = False
    """It completed, and nothing of it was rejected or withdrawn."""
    degraded: bool = False
    """It completed with a part missing, as a batch does if some of its items failed."""
    total_items: int | None = None
    success_items: int | None = None
    failed_items: int | None = None
    rejected_items: int | None = None
    """A batch's completed items whose results were rejected or withdrawn."""
    result: Any = None
    """For a batch, the first page of its items."""
    error: str | None = None
    error_details: dict[str, Any] | None = None
    output_files: list[OutputFile] = Field(default=[], validate_default=True)
    decision: Decision | None = None
    truncated: bool = False
    """Its result, error and files did not fit. Read them from `/v1/workers/jobs/{jobId}`."""


class Annotations(Document):
    model_config = ConfigDict(
        extra="forbid",
    )
    credits_charged: Credits | None = None
    metrics: dict[str, Any] | None = None
    degraded: bool | None = None


class StepFailure(Document):
    model_config = ConfigDict(
        extra="forbid",
    )
    error: str = Field(..., max_length=65536, min_length=0)
    details: Any | None = None
    """Whatever the worker needs to raise it again. Only workers see it."""


class Job(Document):
    """A job."""

    job_id: str
    workspace_id: str
    type: str
    status: Status
    terminal: bool
    """The status will not change again."""
    settled: bool
    """It has ended, and no person has yet to decide on it or on its items."""
    succeeded: bool
    """It has settled as completed, and nothing of it was rejected or withdrawn. It may still be `degraded`."""
    waiting_for: str | None
    """
    Why a pending job has not started: `worker`, `no_worker`, `paused`, `time`, `dependencies`, `children`,
    `callback`, `approval`, `spec`, `key`, `rate`, `items`, `source` or `decision`. Later versions may add values.
    """
    suspended: bool
    """It is pending because its handler has suspended it, and not because an attempt has failed."""
    version: int
    """Grows with every change."""
    created_by: str
    ref: str | None
    """The submitter's own name for it."""
    metadata: dict[str, Any] | None
    stage: str | None
    progress: int
    """From 0 to 100."""
    status_message: str | None
    input_file_ids: list[str]
    output_files: list[OutputFile]
    metrics: dict[str, Any] | None
    degraded: bool
    """Completed, with a part missing that `statusMessage` names."""
    error: str | None
    error_details: dict[str, Any] | None
    """Always has a `code`."""
    failed_ids: list[str]
    """For a batch, the `ref` or else the id of each item that did not complete; the first 1,000."""
    total_items: int | None
    processed_items: int | None
    success_items: int | None
    failed_items: int | None
    held_items: int | None
    """For a batch, the completed items whose results wait for a person."""
    released_items: int | None
    """Those whose results were released."""
    rejected_items: int | None
    """Those whose results were rejected or withdrawn."""
    attempt: int
    max_attempts: int | None
    timeout_seconds: int | None
    """Null unless its submit lowered its type's."""
    priority: int
    concurrency_key: str | None
    rate_key: str | None
    dedupe_key: str | None
    worker: str | None
    """The worker of the latest attempt."""
    run_at: datetime | None
    """It does not start before this time. After a failure, the time of the next attempt."""
    start_by: datetime | None
    created_at: datetime
    updated_at: datetime
    start_time: datetime | None
    end_time: datetime | None
    duration_ms: int | None
    cancel_requested_at: datetime | None
    parent_job_id: str | None
    spec_id: str | None
    release_job_id: str | None
    source_job_id: str | None
    retry_of: str | None
    retry_job_id: str | None
    revised_as_job_id: str | None
    after: list[str]
    """Its dependencies."""
    on_dependency_failure: OnDependencyFailure | None
    spawned_by_job_id: str | None
    step: str | None
    """Its name within that job."""
    schedule_name: str | None
    """The schedule that made it."""
    scheduled_for: datetime | None
    """Which of that schedule's times it was made for."""
    gate: Gate | None
    release_status: ReleaseStatus | None
    held: bool
    """Its output and messages reach only the `release` scope. If a job above it is the cause, so does its input."""
    decision: Decision | None
    webhook_status: WebhookStatus
    job_size: int
    """Input bytes, files included."""
    credits_charged: float | None
    """What its runs and steps have cost so far."""
    log_location: str
    poll_after_ms: int | None = Field(..., ge=0)
    """Null when polling is pointless."""
    poll_hint: str
    next_steps: list[NextStep]
    input: Any = None
    result: Any = None
    """Null while held. For a batch, the first page of its items."""


class SavedStepDetails(Document):
    """What earlier runs said about a step, and how its wait stands."""

    order: float | None = None
    """Jobdock gives one to a callback when it is answered, and to a wait when it times out."""
    failure: StepFailure | None = None
    handled: bool = False
    annotations: Annotations | None = None
    deadline: datetime | None = None
    """Null once the wait has ended."""
    timed_out: bool = False
    """The wait ended at its deadline. Its child is cancelled, and its callback is closed."""


class Cancellation(Document):
    cancel: CancelAnswer
    job: Job


class ClaimedJob(Document):
    """A job that is a worker's to run for as long as it renews the lease."""

    job_id: str
    workspace_id: str
    type: str
    input: Any
    input_file_ids: list[str]
    attempt: int
    lease: str
    """Goes with every report."""
    lease_expires_at: datetime
    ref: str | None
    metadata: dict[str, Any] | None
    max_attempts: int | None
    times_out_at: datetime | None
    """When this run fails by `timeoutSeconds`."""
    concurrency_key: str | None = None
    max_running_per_key: int | None = None
    """With a `concurrencyKey`: how many jobs of its type may run with it at once."""
    traceparent: str | None = None
    """The trace that it belongs to, if any, as in a W3C `traceparent` header."""
    steps: dict[str, Any] | None = None
    """What its earlier runs saved, and what callbacks brought, by name."""
    step_details: dict[str, SavedStepDetails] | None = None
    """By step, for those that have any."""
    children: dict[str, Outcome] | None = None
    """By step."""
    dependencies: list[Outcome] | None = None
    """In the order of `after`."""
    feedback: list[Feedback] | None = None
    """Oldest first."""


class Claimed(Document):
    jobs: list[ClaimedJob]
    results: list[ReportResult] | None = None
    """One for each of the claim's `reports`, if it had that key."""
