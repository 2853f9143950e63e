"""The keyword arguments of submits and job types. They are the server's keys, spelled as Python spells names."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from pydantic.alias_generators import to_camel

from .definition import JobDefinition, input_of


class Dedupe(TypedDict):
    key: str | int
    until: NotRequired[Literal["started", "ended"]]
    debounce_seconds: NotRequired[float]
    max_wait_seconds: NotRequired[float]


class RateLimit(TypedDict):
    limit: int
    per_seconds: float
    by: NotRequired[Literal["type", "workspace", "key"]]


class UntimedOptions(TypedDict, total=False):
    ref: str
    metadata: Mapping[str, Any]
    input_file_ids: Sequence[str]
    priority: int
    requires_release: bool
    requires_approval: bool
    concurrency_key: str | int
    rate_key: str | int
    max_attempts: int
    timeout_seconds: int


class JobOptions(UntimedOptions, total=False):
    run_at: datetime
    start_by: datetime


class SubmitOptions(JobOptions, total=False):
    after: Sequence[str]
    on_dependency_failure: Literal["cancel", "run"]
    dedupe: Dedupe
    idempotency_key: str
    traceparent: str


class ChildOptions(JobOptions, total=False):
    after: Sequence[str]
    """The steps of earlier children."""
    on_dependency_failure: Literal["cancel", "run"]
    detached: bool


class ScheduledOptions(UntimedOptions, total=False):
    dedupe: Dedupe


class JobFilter(TypedDict, total=False):
    status: str
    type: str | JobDefinition[Any, Any]
    ref: str
    parent_job_id: str
    spawned_by_job_id: str
    created_after: datetime
    created_before: datetime
    ended_after: datetime
    ended_before: datetime
    kind: str
    queue_state: Literal["ready", "limited", "not_due"]
    created_by: str
    error_code: str
    retried: bool
    metadata: Mapping[str, str | float | bool]


class TypeSettings(TypedDict, total=False):
    description: str
    input_schema: Mapping[str, Any] | None
    max_attempts: int
    backoff_seconds: float
    timeout_seconds: int
    retry_on_timeout: bool
    max_running: int | None
    max_running_per_key: int
    rate_limit: RateLimit | None
    credits: float
    requires_release: bool
    requires_approval: bool
    manual: bool
    child_types: Sequence[str | JobDefinition[Any, Any]]
    tool: bool
    paused: bool


class BatchItem:
    """An input with options of its own, among the inputs of a batch."""

    def __init__(self, input: Any, **options: Unpack[JobOptions]) -> None:
        self.input = input
        self.options = options


def as_fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """Spells the keys as the server does. The keys inside `metadata` are the user's, and stay."""
    return {to_camel(key): _as_field(key, value) for key, value in options.items()}


def _as_field(key: str, value: Any) -> Any:
    match value:
        case Mapping() if key in ("dedupe", "rate_limit"):
            return as_fields(value)
        case list() | tuple():
            return [_as_field(key, each) for each in value]
        case JobDefinition():
            return value.type
        case datetime(tzinfo=None):
            raise ValueError(f"{key} needs a time zone, as in datetime.now(UTC).")
    return value


def as_items(job_type: str | JobDefinition[Any, Any], inputs: Iterable[Any]) -> list[dict[str, Any]]:
    return [
        {"input": input_of(job_type, each.input), **as_fields(each.options)}
        if isinstance(each, BatchItem)
        else {"input": input_of(job_type, each)}
        for each in inputs
    ]
