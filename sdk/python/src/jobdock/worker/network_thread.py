"""The thread that claims, reports and renews leases. Its public methods are for the handlers' thread."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..api import ANSWER_SECONDS, Address, Api, log, path
from ..errors import ApiError, ReportRefused
from ..models import Claimed, ClaimedJob
from ..serialization import to_json
from ..transport import AsyncTransport
from .call_queue import CallQueue
from .failures import failure_report
from .leases import Leases, StopReason
from .reporter import OnResult, ProgressUpdate, Reporter, encode

CLAIM_WAIT = 20
# A worker with more room claims again while it runs these.
LARGEST_CLAIM = 500
# A claim that has gone unanswered for this long is only waiting, and can be dropped without losing a job.
CLAIM_ANSWER_SECONDS = 1.0


@dataclass(frozen=True)
class Settings:
    address: Address
    types: list[str]
    name: str
    concurrency: int
    lease_seconds: int


@dataclass(frozen=True)
class Listener:
    """Its functions are called through `calls`, on the handlers' thread."""

    calls: CallQueue
    on_job: Callable[[ClaimedJob], None]
    on_stop: Callable[[ClaimedJob, StopReason], None]
    on_refusal: Callable[[ApiError], None]


class NetworkThread:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self._settings = settings
        self._listener = listener
        self._loop = asyncio.new_event_loop()
        self._calls = CallQueue(self._loop)
        self._api = Api(settings.address, AsyncTransport(), retry_seconds=math.inf)
        self._reporter = Reporter(self._api)
        self._leases = Leases(self._api, settings.lease_seconds, self._tell_to_stop)
        self._slot_freed = asyncio.Event()
        self._draining = asyncio.Event()
        self._abandoned = asyncio.Event()
        self._claimed_at = -math.inf

    def start(self) -> Future[None]:
        """The future is done once the thread has drained and its last job has been reported."""
        ended: Future[None] = Future()
        ended.set_running_or_notify_cancel()

        def serve() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                    runner.run(self._serve())
            except BaseException as error:
                ended.set_exception(error)
            else:
                ended.set_result(None)

        threading.Thread(target=serve, name="jobdock-network", daemon=True).start()
        return ended

    def send_progress(self, job: ClaimedJob, update: ProgressUpdate) -> None:
        self._calls.post(self._reporter.send_progress, job, update)

    def report(self, job: ClaimedJob, report: str, on_result: OnResult) -> None:
        def answer(result: dict[str, Any]) -> None:
            # In this order, so that the handler is stopped before it can go on.
            self._leases.handle_outcome(job, result["outcome"])
            self._listener.calls.post(on_result, result)

        self._calls.post(self._reporter.send, job, report, answer)

    def finish(self, job: ClaimedJob, report: str) -> None:
        """Sends the report that ends a run. The job keeps its slot until the server has that."""
        self._calls.post(self._finish, job, report, True)

    def drain(self) -> None:
        self._calls.post(self._draining.set)

    def abandon(self) -> None:
        """Ends at once. The leases that are left will lapse."""
        self._calls.post(self._abandoned.set)

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            jobs = (self._reporter.run(), self._leases.run(), self._claim_until_drained())
            tasks = [group.create_task(job) for job in jobs]
            await self._abandoned.wait()
            for task in tasks:
                task.cancel()
        await self._api.transport.close()

    async def _claim_until_drained(self) -> None:
        async with asyncio.TaskGroup() as group:
            claiming = group.create_task(self._claim())
            await self._draining.wait()
            self._slot_freed.set()
            await asyncio.wait([claiming], timeout=max(self._claimed_at + CLAIM_ANSWER_SECONDS - time.monotonic(), 0))
            claiming.cancel()
        while self._leases:
            await self._until_a_slot_is_freed()
        self._abandoned.set()

    async def _claim(self) -> None:
        settings = self._settings
        claim = {"types": settings.types, "worker": settings.name, "leaseSeconds": settings.lease_seconds}
        while not self._draining.is_set():
            room = min(settings.concurrency - len(self._leases), LARGEST_CLAIM)
            if room == 0:
                await self._until_a_slot_is_freed()
                continue
            self._claimed_at = time.monotonic()
            try:
                jobs = await self._post_claim(to_json({**claim, "max": room, "wait": CLAIM_WAIT}))
            except ApiError as refusal:
                if refusal.status < 500:
                    self._listener.calls.post(self._listener.on_refusal, refusal)
                    return
                log.warning("A claim failed: %s", refusal)
                await asyncio.sleep(1)
                continue
            for job in jobs:
                self._leases.add(job)
                self._listener.calls.post(self._listener.on_job, job)

    async def _post_claim(self, body: str) -> list[ClaimedJob]:
        send = partial(self._api.send, "POST", path("workers", "claim"), body, timeout=CLAIM_WAIT + ANSWER_SECONDS)
        return Claimed.model_validate_json((await self._api.retrying(send)).content).jobs

    async def _until_a_slot_is_freed(self) -> None:
        self._slot_freed.clear()
        await self._slot_freed.wait()

    def _finish(self, job: ClaimedJob, report: str, may_fail_instead: bool) -> None:
        def on_result(result: dict[str, Any]) -> None:
            if result["outcome"] == "invalid" and may_fail_instead:
                refusal = ReportRefused(f"The server refused the job's ending: {result['error']}", result["code"])
                self._finish(job, encode(job, failure_report(refusal)), may_fail_instead=False)
                return
            if result["outcome"] != "ok":
                log.warning("The ending of job %s did not count: %s", job.job_id, result["error"] or result["outcome"])
            self._leases.remove(job)
            self._slot_freed.set()

        self._reporter.send(job, report, on_result)

    def _tell_to_stop(self, job: ClaimedJob, reason: StopReason) -> None:
        self._listener.calls.post(self._listener.on_stop, job, reason)
