"""Plays the server in a unit test."""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal

from ..definition import Result
from ..files import FilePath
from ..models import ClaimedJob, Decision, Item, Outcome, Review, StoredFile
from ..openapi import SavedStepDetails
from ..serialization import as_json_has_it, require_storable
from ..worker.pacing import Standing, at_any_ending
from ..worker.reporter import ProgressUpdate


@dataclass
class Trial(Generic[Result]):
    """What became of a job. It is `pending` if it waits for a child or a callback that the test did not give."""

    status: Literal["completed", "failed", "pending"] = "pending"
    result: Result | None = None
    error: str | None = None
    exception: BaseException | None = None
    will_retry: bool = False
    waiting_for: list[str] = field(default_factory=list)
    steps: dict[str, Any] = field(default_factory=dict)
    children: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each child was started with, by step: its `type`, its `input` or `items`, and its options."""
    logs: list[str] = field(default_factory=list)
    progress: dict[str, Any] = field(default_factory=dict)
    output_files: dict[str, bytes] = field(default_factory=dict)
    committed: bool = False
    runs: int = 0
    seconds_slept: float = 0


class FakeBackend:
    def __init__(
        self, trial: Trial[Any], children: Mapping[str, Any], callbacks: Mapping[str, Any], files: Mapping[str, bytes]
    ) -> None:
        self._trial = trial
        self._children = children
        self._callbacks = callbacks
        self._files = dict(files)
        self._items: dict[str, list[Item]] = {}
        self._deadlines: dict[str, float] = {}
        self._orders = itertools.count(1)
        self.outcomes: dict[str, Outcome] = {}
        self.details: dict[str, SavedStepDetails] = {}

    def wake(self, suspension: Mapping[str, Any]) -> bool:
        """Ends the first of the waits that the test has an answer for, or else lets the time pass."""
        if not (names := suspension.get("waitFor", [])):
            self._trial.seconds_slept += suspension["delaySeconds"]
            self.details = {name: each for name, each in self.details.items() if each.handled or not each.failure}
            return True
        self._save_details(suspension)
        for name in names:
            if name in self.outcomes and name in self._children:
                self._settle(name)
                return True
            if name in self._callbacks:
                self._trial.steps[name] = as_json_has_it(self._callbacks[name])
                self.details[name] = SavedStepDetails(order=next(self._orders))
                return True
        if timed := [name for name in names if name in self._deadlines]:
            first = min(timed, key=self._deadlines.__getitem__)
            self._trial.seconds_slept = max(self._trial.seconds_slept, self._deadlines[first])
            self.details[first] = SavedStepDetails(order=next(self._orders), timed_out=True)
            return True
        self._trial.waiting_for = names
        return False

    def _save_details(self, report: Mapping[str, Any]) -> None:
        for name, given in report.get("stepDetails", {}).items():
            if "timeoutSeconds" in given:
                self._deadlines[name] = self._trial.seconds_slept + given["timeoutSeconds"]
                given["deadline"] = datetime.now(UTC)
            known = self.details[name].model_dump(by_alias=True) if name in self.details else {}
            self.details[name] = SavedStepDetails.model_validate(known | given)

    def _settle(self, step: str) -> None:
        child, given = self._trial.children[step], self._children[step]
        if "items" in child:
            each = given if isinstance(given, list) else [given] * len(child["items"])
            if len(each) != len(child["items"]):
                raise ValueError(f"The step {step!r} has {len(child['items'])} items, and the test gives {len(each)}.")
            ended = partial(outcome_of, step, child["type"])
            outcomes = [ended(item["input"], one) for item, one in zip(child["items"], each, strict=True)]
            self._items[step] = [
                Item(index=index, job_id=step, status=one.status, result=one.result, error=one.error)
                for index, one in enumerate(outcomes)
            ]
            given = None
        outcome = outcome_of(step, child["type"], child.get("input"), given)
        outcome.settled_order = next(self._orders)
        self.outcomes[step] = outcome

    def send_progress(self, job: ClaimedJob, update: ProgressUpdate) -> None:
        self._trial.logs += update.lines
        self._trial.progress |= update.fields

    async def report(self, job: ClaimedJob, fields: Mapping[str, Any]) -> dict[str, Any]:
        report = as_json_has_it(fields)
        for name, part in report.items():
            if name != "stepDetails":
                require_storable(part, name, "input" if name == "children" else "output")
        self._save_details(report)
        self._trial.committed |= report["action"] == "commit"
        self._trial.steps = report.get("steps", {}) | self._trial.steps
        for child in report.get("children", []):
            step = child.pop("step")
            self._trial.children[step] = child
            self.outcomes[step] = Outcome(job_id=step, type=child["type"], status="pending", settled=False)
        urls = {name: f"https://jobdock.invalid/callbacks/{name}" for name in report.get("callbacks", [])}
        return {"outcome": "ok", "children": {step: step for step in self.outcomes}, "callbacks": urls}

    def wake_conditions(self, job: ClaimedJob, standing: Standing) -> dict[str, Any]:
        return at_any_ending(standing)

    def may_linger(self, job: ClaimedJob, seconds_into_run: float) -> bool:
        return False

    async def outcome(self, job: ClaimedJob, other_id: str) -> Outcome:
        return self.outcomes[other_id]

    async def items(self, job: ClaimedJob, batch_id: str) -> list[Item]:
        return [item.model_copy(deep=True) for item in self._items[batch_id]]

    async def read_file(self, job: ClaimedJob, file_id: str) -> bytes:
        return self._files[file_id]

    async def download_file(self, job: ClaimedJob, file_id: str, target: FilePath) -> None:
        Path(target).write_bytes(self._files[file_id])

    async def upload_file(self, job: ClaimedJob, source: bytes | FilePath, name: str) -> StoredFile:
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        self._trial.output_files[name] = self._files[name] = content
        return StoredFile(file_id=name, name=name, size=len(content), sha256=hashlib.sha256(content).hexdigest())


def outcome_of(job_id: str, type: str, input: Any, given: Any) -> Outcome:
    try:
        value = given(input) if callable(given) else given
    except Exception as error:
        value = error
    if isinstance(value, Exception):
        return Outcome(job_id=job_id, type=type, status="failed", error=str(value))
    if not isinstance(value, Review):
        return Outcome(job_id=job_id, type=type, status="completed", succeeded=True, result=as_json_has_it(value))
    code = "changes_requested" if value.changes_requested else "rejected"
    return Outcome(
        job_id=job_id,
        type=type,
        status="completed",
        succeeded=value.approved,
        result=as_json_has_it(value.value),
        error_details=None if value.approved else {"code": code},
        decision=Decision(by=value.by or "reviewer", at=datetime.now(UTC), note=value.note),
    )
