"""One run of a handler: from a claim until the job ends, fails, suspends or is stopped."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

from ..api import log
from ..errors import HandlerError, PermanentError, ReportRefused
from ..models import ClaimedJob
from ..tracing import span_of_run
from .backend import Backend
from .failures import failure_report
from .reporter import encode
from .setbacks import Setbacks

CANCELLED = {"action": "cancelled"}
HANDED_BACK = {"action": "requeue"}
LONGEST_NAME = 255


class Run:
    def __init__(self, job: ClaimedJob, backend: Backend) -> None:
        self.job = job
        self.backend = backend
        self.steps: dict[str, Any] = dict(job.steps or {})
        self.details = job.step_details or {}
        self.commit: Literal["sent", "accepted"] | None = None
        # What the report that ends the run carries besides.
        self.annotations: dict[str, Any] = {}
        self.setbacks = Setbacks(self.details)
        self.began_at = time.monotonic()
        # Whether it has saved or started anything, and so has done more than replay.
        self.has_gone_on = False
        self.is_over = False
        self._ending: Mapping[str, Any] | None = None
        self._names: set[str] = set()
        self._when_over: set[Callable[[], object]] = set()
        self._task: asyncio.Task[Any] | None = None
        self._steps_under_way = 0
        self._last_step_ended: asyncio.Event | None = None

    @property
    def has_ending(self) -> bool:
        return self._ending is not None

    @property
    def is_suspended(self) -> bool:
        return self._ending is not None and self._ending["action"] == "suspend"

    async def execute(self, call_handler: Callable[["Run"], Awaitable[Any]]) -> str:
        """Gives the report that ends the run."""
        self._task = asyncio.current_task()
        try:
            self.require_going()
            with span_of_run(self.job):
                result = await call_handler(self)
            self._ending = self._ending or {"action": "complete", "result": result}
        except BaseException as error:
            self._ending = self._ending or self._failure(error)
        # A step that was left behind must not run beside its copy in the next attempt.
        while self._steps_under_way:
            self._last_step_ended = asyncio.Event()
            with suppress(asyncio.CancelledError):
                await self._last_step_ended.wait()
        self._close()
        try:
            return encode(self.job, self._last_report(self._ending))
        except PermanentError as refusal:
            return encode(self.job, self._failure(refusal))
        except Exception as cause:
            not_json = PermanentError(f"What the handler gave is not JSON: {cause}", code="invalid_result")
            return encode(self.job, self._failure(not_json))

    def _last_report(self, ending: Mapping[str, Any]) -> dict[str, Any]:
        unsaved = self.setbacks.unsaved()
        if unsaved and "waitFor" in ending:
            # Or those steps would run again at each wake.
            details = {setback.name: setback.unsaved_details() for setback in unsaved}
            return {**self.annotations, **ending, "stepDetails": details}
        for setback in unsaved:
            if credits := setback.details.get("annotations", {}).get("creditsCharged"):
                self.annotate({"creditsCharged": credits})
        return {**self.annotations, **ending}

    def annotate(self, fields: Mapping[str, Any]) -> None:
        add_annotations(self.annotations, fields)

    def adopt(self, annotations: Mapping[str, Any]) -> None:
        """Takes over those of a step. Its credits are saved with it, and the 0 keeps the type's from being added."""
        self.annotate({key: 0 if key == "creditsCharged" else value for key, value in annotations.items()})

    def wind_down(self, ending: Mapping[str, Any]) -> None:
        """Stops the run once the steps that are under way have been saved. No other begins."""
        self._ending = self._ending or ending
        if not self._steps_under_way:
            self.stop(self._ending)

    def stop(self, ending: Mapping[str, Any]) -> None:
        """Interrupts the handler. Whatever it does from now on, the run ends with this report."""
        if not self.is_over:
            self._ending = ending
            self._close()
            if self._task:
                self._task.cancel()

    def when_over(self, call: Callable[[], object]) -> None:
        self._when_over.add(call)

    @contextmanager
    def cancelling_this_task(self) -> Iterator[None]:
        """For a task that the handler's own does not await, and that must end with the run all the same."""
        task = asyncio.current_task()
        if task is None or task is self._task or task.cancel in self._when_over:
            yield
            return
        self.when_over(task.cancel)
        try:
            yield
        finally:
            self._when_over.discard(task.cancel)

    def begin_step(self) -> None:
        self.require_going()
        self._steps_under_way += 1

    def end_step(self) -> None:
        self._steps_under_way -= 1
        if self._last_step_ended and not self._steps_under_way:
            self._last_step_ended.set()
        if self._ending:
            self.wind_down(self._ending)

    def is_in_handlers_task(self) -> bool:
        return asyncio.current_task() is self._task

    async def begin_something_new(self) -> None:
        if not await self.setbacks.go_on(self):
            raise asyncio.CancelledError

    def require_going(self) -> None:
        if self.is_over:
            raise asyncio.CancelledError

    def use_name(self, name: str) -> None:
        # A run that is winding down begins nothing new.
        if self.has_ending:
            raise asyncio.CancelledError
        if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME:
            raise PermanentError(f"A step's first argument is its name, of 1 to {LONGEST_NAME} characters.")
        if name in self._names:
            message = f"The step name {name!r} is used twice in one run. In a loop, put the index or an id in it."
            raise PermanentError(message, code="duplicate_step")
        self._names.add(name)

    async def report(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Returns once the server has stored it."""
        self.require_going()
        result = await self.backend.report(self.job, {"action": "heartbeat", **fields})
        self.require_going()
        if result["outcome"] == "invalid":
            raise ReportRefused(result["error"], result["code"])
        self.steps |= fields.get("steps", {})
        if fields.get("steps") or fields.get("children") or fields.get("stepDetails"):
            self.has_gone_on = True
        return result

    def _close(self) -> None:
        self.is_over = True
        while self._when_over:
            self._when_over.pop()()

    def _failure(self, error: BaseException) -> dict[str, Any]:
        trace = None if isinstance(error, HandlerError) else error
        log.warning("The %s job %s failed: %s", self.job.type, self.job.job_id, error, exc_info=trace)
        causes = list(self.setbacks.among(error))
        report = failure_report(error, causes[0] if causes else None)
        if names := [cause.name for cause in causes if cause.is_handled]:
            # No attempt may run those steps again, but a retry by force does.
            report |= {"retry": False, "stepDetails": {name: {"handled": False} for name in names}}
            report.pop("retryAfterSeconds", None)
            reason = f"The handler had gone on from the failure of {names[0]!r}, so the job gets no other attempt."
            report["logs"] = [*report.get("logs", []), reason]
        return report


def add_annotations(annotations: dict[str, Any], fields: Mapping[str, Any]) -> None:
    credits = annotations.get("creditsCharged", 0)
    annotations |= fields
    if "creditsCharged" in fields:
        annotations["creditsCharged"] += credits
