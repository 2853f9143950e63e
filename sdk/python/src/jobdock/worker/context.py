"""What a handler can ask of Jobdock."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NoReturn, TypeVar, Unpack, overload

from ..definition import Input, JobDefinition, Result, input_of, name_of
from ..errors import ChildFailed, PermanentError, ReportRefused, WaitTimeout
from ..files import FilePath, name_for
from ..models import Feedback, Item, Outcome, Review, StoredFile
from ..options import BatchItem, ChildOptions, as_fields, as_items
from ..serialization import as_json_has_it, shortened
from ..values.codec import Codec, codec_of
from .race import run_race
from .reporter import ProgressUpdate
from .run import Run, add_annotations
from .scope import current_step, require_outside_step
from .setbacks import Setback
from .steps import Steps
from .waits import Waits

T = TypeVar("T")
Plain = TypeVar("Plain", bound=str | int | float | list[Any] | dict[str, Any] | None)
Seconds = float | timedelta

LONGEST_SNOOZE = 365 * 86_400


class BaseContext:
    """The part that needs no waiting, and so is the same for both kinds of handler."""

    def __init__(self, run: Run) -> None:
        self._run = run
        job = run.job
        self.job_id: str = job.job_id
        self.type: str = job.type
        self.workspace_id: str = job.workspace_id
        self.attempt: int = job.attempt
        self.max_attempts: int | None = job.max_attempts
        self.times_out_at: datetime | None = job.times_out_at
        self.ref: str | None = job.ref
        self.metadata: dict[str, Any] = job.metadata or {}
        self.input_file_ids: list[str] = job.input_file_ids
        self.feedback: list[Feedback] = job.feedback or []
        self.dependencies: list[Outcome] = job.dependencies or []
        self.traceparent: str | None = job.traceparent

    def progress(self, percent: float | None = None, *, stage: str | None = None, message: str | None = None) -> None:
        """Shows how far the job is. Call it as often as you like: only the latest values are sent."""
        fields = {
            "progress": None if percent is None else min(100.0, max(0.0, float(percent))),
            "stage": stage[:255] if stage else None,
            "statusMessage": None if message is None else shortened(message),
        }
        self._send_progress(ProgressUpdate(fields={name: value for name, value in fields.items() if value is not None}))

    def log(self, message: object) -> None:
        """Adds a line to the job's log. Outside a step, each run adds it again."""
        self._send_progress(ProgressUpdate(lines=[shortened(str(message))]))

    def annotate(
        self, *, metrics: Mapping[str, Any] | None = None, credits: float | None = None, degraded: bool | None = None
    ) -> None:
        """Inside a step, these are stored with it, and otherwise when the run ends. All `credits` add up."""
        fields = {"metrics": metrics, "creditsCharged": credits, "degraded": degraded}
        holder = current_step() or self._run
        add_annotations(holder.annotations, {name: value for name, value in fields.items() if value is not None})

    def _send_progress(self, update: ProgressUpdate) -> None:
        if not self._run.is_over:
            self._run.backend.send_progress(self._run.job, update)


class Context(BaseContext):
    """The first argument of an `async def` handler.

    After each wait the handler runs again from the top, and calls that have finished return what they did before. They
    are matched by `name`, which must be used only once in a run.
    """

    @cached_property
    def _waits(self) -> Waits:
        return Waits(self._run)

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self._run, self._waits)

    @overload
    async def step(self, name: str, work: Callable[[], Awaitable[T] | T], *, returns: type[T]) -> T: ...
    @overload
    async def step(self, name: str, work: Callable[[], Awaitable[Plain] | Plain]) -> Plain: ...
    @overload
    async def step(self, name: str, work: Callable[[], object], *, returns: Any = None) -> Any: ...
    async def step(self, name: str, work: Callable[[], object], *, returns: Any = None) -> Any:
        """Runs `work` and saves its value, unless an earlier run has done so.

        In every run it gives the value as JSON has it, or as the type `returns`.
        """
        self._run.use_name(name)
        codec = self._check_step(name, work, returns)
        steps = self._steps
        step = await (steps.replay(name) if steps.has_ended(name) else steps.perform(name, work, codec))
        return codec.read(step.result()) if codec else step.result()

    def _check_step(self, name: str, work: object, returns: Any) -> Codec | None:
        require_outside_step(name)
        if not callable(work):
            raise PermanentError(f"The step {name!r} needs a function to call, such as a lambda, and not its value.")
        return None if returns is None else codec_of(returns, "output")

    async def sleep(self, name: str, seconds: Seconds) -> None:
        """Suspends the job for this long. It takes up no worker meanwhile."""
        await self._waits.until_over(name, "sleep", _in_seconds(seconds))

    async def snooze(self, seconds: Seconds) -> NoReturn:
        """Ends this run, at no cost in attempts. The handler runs again after this long."""
        # The server keeps whole milliseconds, and the job must not wake early.
        delay = (_in_seconds(seconds) or 0) + 0.002
        self._run.wind_down({"action": "suspend", "delaySeconds": min(max(delay, 0), LONGEST_SNOOZE)})
        raise asyncio.CancelledError

    async def commit(self) -> None:
        """Passes the point of no return: once this returns, the job cannot be cancelled and gets no other attempt."""
        await self._call(self._run.begin_something_new())
        self._waits.require_none_open()
        self._run.commit = self._run.commit or "sent"
        try:
            await self._call(self._run.report({"action": "commit"}))
        except ReportRefused:
            self._run.commit = None
            raise
        self._run.commit = "accepted"

    async def race(self, name: str, **branches: Callable[[], Awaitable[Any]]) -> tuple[str, Any]:
        """Runs the branches side by side, and gives the name and the value of the first to end, or raises its error.

        The others are cancelled, with the children that they wait for. Later runs run only the winner.
        """
        require_outside_step(name)
        self._run.use_name(name)
        if not branches:
            raise PermanentError(f"The race {name!r} has no branches.")
        if (saved := self._run.steps.get(name)) in branches:
            return saved, await branches[saved]()
        return await run_race(self._run, self._waits, name, branches)

    # Children

    @overload
    async def invoke(
        self,
        name: str,
        type: JobDefinition[Input, Result],
        input: Input,
        *,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> Result: ...
    @overload
    async def invoke(
        self,
        name: str,
        type: str,
        input: Any = None,
        *,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> Any: ...
    async def invoke(
        self,
        name: str,
        type: str | JobDefinition[Any, Any],
        input: Any = None,
        *,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> Any:
        """Runs a job as a child, and gives its result. It raises `ChildFailed` if the child does not succeed."""
        outcome = await self._child(_child_of(name, type, input, options), timeout)
        if not outcome.succeeded:
            raise self._setback(name, ChildFailed(name, outcome))
        return _read_result(type, outcome.result)

    async def start(
        self, name: str, type: str | JobDefinition[Any, Any], input: Any = None, **options: Unpack[ChildOptions]
    ) -> str:
        """Starts a child without waiting for it, and gives its id. Unless it is `detached`, it ends with this job."""
        self._run.use_name(name)
        if started := self._waits.children.get(name):
            return started.job_id
        return await self._waits.held(self._start_child(_child_of(name, type, input, options)))

    async def _start_child(self, child: dict[str, Any]) -> str:
        await self._run.begin_something_new()
        return str((await self._run.report({"children": [child]}))["children"][child["step"]])

    @overload
    async def map(
        self,
        name: str,
        type: JobDefinition[Input, Result],
        inputs: Iterable[Input | BatchItem],
        *,
        return_exceptions: Literal[False] = False,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> list[Result]: ...
    @overload
    async def map(
        self,
        name: str,
        type: JobDefinition[Input, Result],
        inputs: Iterable[Input | BatchItem],
        *,
        return_exceptions: bool,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> list[Result | ChildFailed]: ...
    @overload
    async def map(
        self,
        name: str,
        type: str | JobDefinition[Any, Any],
        inputs: Iterable[Any],
        *,
        return_exceptions: bool = False,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> list[Any]: ...
    async def map(
        self,
        name: str,
        type: str | JobDefinition[Any, Any],
        inputs: Iterable[Any],
        *,
        return_exceptions: bool = False,
        timeout: Seconds | None = None,
        **options: Unpack[ChildOptions],
    ) -> list[Any]:
        """Runs a job for each input, as one batch, and gives their results in order once all have ended.

        It raises `ChildFailed` for the first that did not succeed. With `return_exceptions`, those are in the list.
        """
        if not (items := as_items(type, inputs)):
            self._run.use_name(name)
            return []
        batch = await self._child({"step": name, "type": name_of(type), "items": items, **as_fields(options)}, timeout)
        ended = await self._items_of(batch)
        failures = {item.index: failure for item in ended if (failure := _failure_of(name, name_of(type), item))}
        if failures:
            self._run.setbacks.add(Setback(name, [*failures.values()]))
            if not return_exceptions:
                raise failures[min(failures)]
        return [failures.get(item.index) or _read_result(type, item.result) for item in ended]

    async def review(
        self, name: str, type: str, value: Any, *, timeout: Seconds | None = None, **options: Unpack[ChildOptions]
    ) -> Review:
        """Puts `value` before a person, as the input of a job of a manual type, and gives their decision."""
        child = _child_of(name, type, value, options)
        outcome = await self._child(child, timeout)
        if outcome.decision is None and outcome.succeeded:
            raise PermanentError(f"No person has decided on {name!r}, because the type {type} is not manual.")
        if outcome.decision is None:
            raise self._setback(name, ChildFailed(name, outcome))
        if not outcome.succeeded:
            self._run.setbacks.add(Setback(name, []))
        shown = None if value is None else as_json_has_it(child["input"])
        return Review(
            approved=outcome.succeeded,
            changes_requested=(outcome.error_details or {}).get("code") == "changes_requested",
            note=outcome.decision.note,
            by=outcome.decision.by,
            value=shown if outcome.result is None else outcome.result,
        )

    async def _child(self, child: dict[str, Any], timeout: Seconds | None) -> Outcome:
        name = child["step"]
        if not await self._waits.until_over(name, "child", _in_seconds(timeout), child):
            raise self._setback(name, WaitTimeout(f"The step {name!r} did not end in time, so its job was cancelled."))
        outcome = self._waits.children[name]
        if outcome.truncated and "items" not in child:
            return await self._waits.held(self._run.backend.outcome(self._run.job, outcome.job_id))
        return outcome

    async def _items_of(self, batch: Outcome) -> list[Item]:
        # A batch's result is the first page of its items, which may be all of them.
        if batch.result and batch.result["nextCursor"] is None:
            return [Item.model_validate(item) for item in batch.result["items"]]
        return await self._waits.held(self._run.backend.items(self._run.job, batch.job_id))

    def _setback(self, name: str, error: Exception) -> Exception:
        self._run.setbacks.add(Setback(name, [error]))
        return error

    # Callbacks

    async def callback_url(self, name: str) -> str:
        """The URL to which an outside service can post the answer. It is the same in every run."""
        return str((await self._waits.held(self._run.report({"callbacks": [name]})))["callbacks"][name])

    async def wait_for_callback(self, name: str, *, timeout: Seconds | None = None) -> Any:
        """Gives the JSON that was posted to `callback_url(name)`, also if that came before this call."""
        if not await self._waits.until_over(name, "callback", _in_seconds(timeout)):
            raise self._setback(name, WaitTimeout(f"The callback {name!r} did not come in time."))
        return self._run.steps[name]

    # Files

    async def read_file(self, file_id: str) -> bytes:
        """An input file, or an output file of this job, of a dependency or of a child."""
        return await self._call(self._run.backend.read_file(self._run.job, file_id))

    async def download_file(self, file_id: str, target: FilePath) -> None:
        """Writes such a file to a path, without holding it in memory."""
        await self._call(self._run.backend.download_file(self._run.job, file_id, target))

    async def upload_file(self, source: bytes | FilePath, *, name: str | None = None) -> StoredFile:
        """Adds bytes, or the file at a path, to the job's output files. In a workflow, do this inside a step."""
        return await self._call(self._run.backend.upload_file(self._run.job, source, name_for(source, name)))

    async def _call(self, call: Awaitable[T]) -> T:
        self._waits.begin_call()
        try:
            return await call
        finally:
            self._waits.end_call()


def _in_seconds(span: Seconds | None) -> float | None:
    return span.total_seconds() if isinstance(span, timedelta) else span


def _child_of(name: str, type: str | JobDefinition[Any, Any], input: Any, options: ChildOptions) -> dict[str, Any]:
    return {"step": name, "type": name_of(type), "input": input_of(type, input), **as_fields(options)}


def _read_result(type: str | JobDefinition[Any, Any], result: Any) -> Any:
    return result if isinstance(type, str) else type.read_result(result)


def _failure_of(step: str, type: str, item: Item) -> ChildFailed | None:
    was_refused = item.release_status in ("rejected", "withdrawn")
    if item.status == "completed" and not was_refused:
        return None
    error = item.error or (f"its release was {item.release_status}." if was_refused else None)
    outcome = Outcome(job_id=item.job_id, type=type, status=item.status, ref=item.ref, error=error)
    return ChildFailed(f"{step}[{item.index}]", outcome)
