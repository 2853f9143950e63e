"""Runs a handler in a unit test, with no server and no waiting."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal

from .definition import Input, JobDefinition, Result
from .files import FilePath
from .models import ClaimedJob, Decision, Feedback, Item, Outcome, Review, StoredFile
from .wire import as_json_has_it
from .worker.handlers import call_handler
from .worker.reporter import Note
from .worker.run import Run

MOST_RUNS = 10_000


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


def approved(value: Any = None, *, note: str | None = None, by: str = "reviewer") -> Review:
    """A person's decision, among the `children`. `value` is their edit."""
    return Review(approved=True, value=value, note=note, by=by)


def rejected(note: str | None = None, *, by: str = "reviewer") -> Review:
    return Review(approved=False, note=note, by=by)


def changes_requested(note: str, *, by: str = "reviewer") -> Review:
    return Review(approved=False, changes_requested=True, note=note, by=by)


def run_job(definition: JobDefinition[Input, Result], input: Input | Any = None, **given: Any) -> Trial[Result]:
    """`run_job_async`, for a test that has no event loop."""
    return asyncio.run(run_job_async(definition, input, **given))


async def run_job_async(
    definition: JobDefinition[Input, Result],
    input: Input | Any = None,
    *,
    steps: Mapping[str, Any] | None = None,
    children: Mapping[str, Any] | None = None,
    callbacks: Mapping[str, Any] | None = None,
    files: Mapping[str, bytes] | None = None,
    dependencies: Iterable[Any] = (),
    feedback: Iterable[Feedback] = (),
    metadata: Mapping[str, Any] | None = None,
) -> Trial[Result]:
    """Runs one attempt. As on a server, the handler starts again after each wait, but time passes at once.

    `steps` count as saved already. `children` has each child's result by step, or a function of its input, or an
    exception for a failure, or a decision. For a `map` it has a list of those, or one function. `callbacks` has what is
    posted to each. `files` are the input files by id, and `dependencies` are their results.
    """
    trial: Trial[Result] = Trial(steps=as_json_has_it(dict(steps or {})))
    host = _StandIn(trial, children or {}, callbacks or {}, files or {})
    outcomes = [_outcome_of(f"dependency-{n}", "dependency", None, given) for n, given in enumerate(dependencies)]

    async def call_and_keep_exception(run: Run) -> Any:
        try:
            return await call_handler(definition, run)
        except Exception as error:
            trial.exception = error
            raise

    while trial.runs < MOST_RUNS:
        trial.runs += 1
        job = ClaimedJob(
            job_id="test",
            workspace_id="workspace",
            type=definition.type,
            input=as_json_has_it({} if input is None else input),
            input_file_ids=list(files or {}),
            attempt=1,
            lease="lease",
            metadata=dict(metadata or {}),
            steps=as_json_has_it(trial.steps),
            children={step: outcome.model_copy(deep=True) for step, outcome in host.outcomes.items()},
            dependencies=outcomes,
            feedback=list(feedback),
        )
        ending = json.loads(await asyncio.create_task(Run(job, host).execute(call_and_keep_exception)))
        if ending["action"] == "complete":
            trial.status, trial.result = "completed", definition.read_result(ending["result"])
        elif ending["action"] == "fail":
            trial.status, trial.error, trial.will_retry = "failed", ending["error"], ending.get("retry", True)
            trial.will_retry &= not trial.committed
        elif trial.committed:
            trial.status, trial.error = "failed", "A job cannot suspend after commit."
        elif host.wake(ending):
            continue
        return trial
    raise AssertionError(f"The job has suspended {MOST_RUNS} times.")


class _StandIn:
    """Plays the server."""

    def __init__(
        self, trial: Trial[Any], children: Mapping[str, Any], callbacks: Mapping[str, Any], files: Mapping[str, bytes]
    ) -> None:
        self._trial = trial
        self._children = children
        self._callbacks = callbacks
        self._files = dict(files)
        self._items: dict[str, list[Item]] = {}
        self.outcomes: dict[str, Outcome] = {}

    def wake(self, suspension: Mapping[str, Any]) -> bool:
        """Ends the first of the waits that the test has an answer for, or else lets the time pass."""
        names = suspension.get("waitFor", [])
        for name in names:
            if name in self.outcomes and name in self._children:
                self._settle(name)
                return True
            if name in self._callbacks:
                self._trial.steps[name] = as_json_has_it(self._callbacks[name])
                return True
        if "delaySeconds" in suspension:
            self._trial.seconds_slept += suspension["delaySeconds"]
            return True
        self._trial.waiting_for = names
        return False

    def _settle(self, step: str) -> None:
        child, given = self._trial.children[step], self._children[step]
        if "items" in child:
            each = given if isinstance(given, list) else [given] * len(child["items"])
            if len(each) != len(child["items"]):
                raise ValueError(f"The step {step!r} has {len(child['items'])} items, and the test gives {len(each)}.")
            ended = partial(_outcome_of, step, child["type"])
            outcomes = [ended(item["input"], one) for item, one in zip(child["items"], each, strict=True)]
            self._items[step] = [
                Item(index=index, job_id=step, status=one.status, result=one.result, error=one.error)
                for index, one in enumerate(outcomes)
            ]
            given = None
        outcome = _outcome_of(step, child["type"], child.get("input"), given)
        outcome.settled_order = 1 + sum(other.settled for other in self.outcomes.values())
        self.outcomes[step] = outcome

    def now(self) -> float:
        return self._trial.seconds_slept

    def note(self, job: ClaimedJob, note: Note) -> None:
        self._trial.logs += note.lines
        self._trial.progress |= note.fields

    async def report(self, job: ClaimedJob, fields: Mapping[str, Any]) -> dict[str, Any]:
        report = as_json_has_it(fields)
        self._trial.committed |= report["action"] == "commit"
        self._trial.steps = report.get("steps", {}) | self._trial.steps
        for child in report.get("children", []):
            step = child.pop("step")
            self._trial.children[step] = child
            self.outcomes[step] = Outcome(job_id=step, type=child["type"], status="pending", settled=False)
        urls = {name: f"https://jobdock.invalid/callbacks/{name}" for name in report.get("callbacks", [])}
        return {"outcome": "ok", "children": {step: step for step in self.outcomes}, "callbacks": urls}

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


def _outcome_of(job_id: str, type: str, input: Any, given: Any) -> Outcome:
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
