"""Starts a `Run` for each claimed job, stops runs, and drains the worker."""

import asyncio
import contextvars
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..api import Api, log
from ..definition import JobDefinition
from ..errors import ApiError
from ..models import ClaimedJob
from ..transport import AsyncTransport
from .backend import ServerBackend
from .call_queue import CallQueue
from .handlers import call_handler
from .leases import StopReason
from .network_thread import Listener, NetworkThread
from .run import CANCELLED, HANDED_BACK, Run
from .settings import Settings

# For handlers to stop and for their reports to arrive, once the time for draining is up.
LAST_SECONDS = 4
# Short jobs then end before the next begin, so that the garbage collector never has to look at them.
STARTS_AT_ONCE = 16


class Dispatcher:
    def __init__(
        self, settings: Settings, definitions: Mapping[str, JobDefinition[Any, Any]], drain_seconds: float
    ) -> None:
        self._settings = settings
        self._definitions = definitions
        self._drain_seconds = drain_seconds
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._calls = CallQueue(self._loop, STARTS_AT_ONCE)
        self._network = NetworkThread(
            settings, Listener(self._calls, self._start, self._stop_run, self._stop_on_refusal)
        )
        self._api = Api(settings.address, AsyncTransport(), retry_seconds=math.inf)
        self._backend = ServerBackend(self._api, self._network, settings)
        self._runs: dict[str, tuple[Run, asyncio.Task[None]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._refusal: ApiError | None = None

    async def serve(self) -> None:
        log.info("%s is waiting for jobs of %s", self._settings.name, ", ".join(self._settings.types))
        ended = asyncio.wrap_future(self._network.start())
        try:
            await asyncio.shield(ended)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.shield(ended)
            raise
        finally:
            self._network.abandon()
            if self._timer:
                self._timer.cancel()
            for run, _ in self._runs.values():
                run.stop(HANDED_BACK)
            await self._api.transport.close()
        if self._refusal:
            raise self._refusal

    def stop(self) -> None:
        """Any thread may call this. A second call ends the time for draining."""
        self._network.drain()
        self._calls.post(self._drain)

    def _drain(self) -> None:
        self._backend.stop_lingering()
        if self._timer:
            self._timer.cancel()
            self._hand_back()
        else:
            log.info("Draining %d jobs", len(self._runs))
            self._timer = self._loop.call_later(self._drain_seconds, self._hand_back)

    def _hand_back(self) -> None:
        for run, _ in self._runs.values():
            if not run.commit:
                run.stop(HANDED_BACK)
        self._timer = self._loop.call_later(LAST_SECONDS, self._exit_unless_committed)

    def _exit_unless_committed(self) -> None:
        # A job that has committed can get no other attempt, so it must finish here.
        if any(run.commit == "accepted" and not run.is_over for run, _ in self._runs.values()):
            self._timer = self._loop.call_later(LAST_SECONDS, self._hand_back)
        else:
            self._network.abandon()

    def _stop_on_refusal(self, refusal: ApiError) -> None:
        if refusal.code == "unknown_type":
            refusal.add_note("Call worker.sync_types() once, to create the worker's types.")
        self._refusal = refusal
        self.stop()

    def _start(self, job: ClaimedJob) -> None:
        run = Run(job, self._backend)
        # The last claim may be answered after the draining has begun.
        if self._timer:
            run.stop(HANDED_BACK)
        self._runs[job.lease] = run, asyncio.create_task(self._execute(run), context=self._context.copy())

    async def _execute(self, run: Run) -> None:
        report = await run.execute(partial(call_handler, self._definitions[run.job.type]))
        del self._runs[run.job.lease]
        self._backend.end_run(run.job, run.is_suspended)
        self._network.finish(run.job, report)

    def _stop_run(self, job: ClaimedJob, reason: StopReason) -> None:
        run, _ = self._runs.get(job.lease, (None, None))
        # A job that has committed gets no other attempt, so nothing can come to run beside it.
        if run and not run.is_over and not (run.commit and reason == "cut_off"):
            log.info("Stopping the %s job %s: %s", job.type, job.job_id, reason)
            run.stop(CANCELLED if reason == "cancel_requested" else HANDED_BACK)
