"""The server's documents. Most are generated from its OpenAPI file, into openapi.py."""

from datetime import datetime
from typing import Any

from .document import Document
from .openapi import (
    Cancellation,
    Claimed,
    ClaimedJob,
    Decision,
    Feedback,
    Item,
    Job,
    LogEntry,
    Outcome,
    OutputFile,
    ReleaseStatus,
    ScheduleSummary,
    Skip,
    Status,
    StoredFile,
)

__all__ = [
    "Cancellation",
    "Claimed",
    "ClaimedJob",
    "Decision",
    "Event",
    "Feedback",
    "Item",
    "Job",
    "LogEntry",
    "Outcome",
    "OutputFile",
    "ReleaseStatus",
    "Review",
    "Schedule",
    "Skip",
    "Status",
    "StoredFile",
]


class Schedule(ScheduleSummary):
    job: dict[str, Any] | None = None
    """What it submits, with the server's keys. A schedule in a list comes without it."""


class Event(Document):
    """From a webhook or from a workspace's stream."""

    type: str
    data: dict[str, Any]
    timestamp: datetime | None = None
    id: str | None = None
    """Of a webhook, and the same when it is sent again."""

    @property
    def job(self) -> Job | None:
        """`data` as a job, if it is one."""
        return Job.model_validate(self.data) if "terminal" in self.data and "type" in self.data else None


class Review(Document):
    """What a person decided."""

    approved: bool
    changes_requested: bool = False
    note: str | None = None
    by: str | None = None
    value: Any = None
    """What was put before them, or their edit of it."""
