"""The thread that claims, reports and renews leases. Its public methods are for the handlers' thread."""

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from ..api import Api, log
from ..errors import ApiError, ReportRefused
from ..models import ClaimedJob
from ..transport import AsyncTransport
from .call_queue import CallQueue
from .claims import Claims
from .failures import failure_report
from .leases import Leases, StopReason
from .reporter import ProgressUpdate, Reporter, Result, Unsent, encode
from .settings import Settings

LONGEST_HOLD_UP = 0.25


@dataclass(frozen=True)
class Listener:
    """Its functions are called through `calls`, on the handlers' thread."""

    calls: CallQueue
    on_job: Callable[[ClaimedJob], None]
    on_stop: Callable[[ClaimedJob, StopReason], None]
    on_refusal: Callable[[ApiError], None]


class NetworkThread:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self._listener = listener
        self._loop = asyncio.new_event_loop()
        self._calls = CallQueue(self._loop)
        self._api = Api(settings.address, AsyncTransport(), retry_seconds=math.inf)
        self._leases = Leases(self._api, settings.lease_seconds, self._tell_to_stop)
        self._claims = Claims(self._api, settings, self._leases, self._hand_over)
        self._reporter = Reporter(self._api, self._claims.carry, self._on_result)
        self._abandoned = asyncio.Event()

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

    def report(self, job: ClaimedJob, report: str) -> asyncio.Future[Result]:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._calls.post_with_others(self._reporter.send, Unsent(job, report, answer))
        return answer

    def finish(self, job: ClaimedJob, report: str) -> None:
        """Sends the report that ends a run. The job keeps its slot until the server has that."""
        self._calls.post_with_others(self._reporter.send, Unsent(job, report, "ending"))

    def drain(self) -> None:
        self._calls.post(self._claims.drain)

    def abandon(self) -> None:
        """Ends at once. The leases that are left will lapse."""
        self._calls.post(self._abandoned.set)

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            jobs = (self._reporter.run(), self._leases.run(), self._claim_until_drained(), self._take_held_up_calls())
            tasks = [group.create_task(job) for job in jobs]
            await self._abandoned.wait()
            for task in tasks:
                task.cancel()
        await self._api.transport.close()

    async def _claim_until_drained(self) -> None:
        await self._claims.until_drained(lambda error: self._listener.calls.post(self._listener.on_refusal, error))
        self._abandoned.set()

    async def _take_held_up_calls(self) -> None:
        """A report waits for the handlers that are ready to run, and one of those may block."""
        while True:
            await asyncio.sleep(LONGEST_HOLD_UP)
            self._calls.wake()

    def _on_result(self, sent: Unsent, result: Result) -> None:
        job, outcome = sent.job, result["outcome"]
        if isinstance(sent.purpose, asyncio.Future):
            # In this order, so that the handler is stopped before it can go on.
            self._leases.handle_outcome(job, outcome)
            self._listener.calls.post(_give, sent.purpose, result)
        elif sent.purpose == "progress":
            if outcome == "invalid":
                log.warning("The progress of job %s was refused: %s", job.job_id, result["error"])
        elif sent.purpose == "ending" and outcome == "invalid":
            refusal = ReportRefused(f"The server refused the job's ending: {result['error']}", result["code"])
            self._reporter.send(Unsent(job, encode(job, failure_report(refusal)), "second ending"))
        else:
            if outcome != "ok":
                log.warning("The ending of job %s did not count: %s", job.job_id, result["error"] or outcome)
            self._claims.free_slot(job)

    def _hand_over(self, job: ClaimedJob) -> None:
        self._listener.calls.post(self._listener.on_job, job)

    def _tell_to_stop(self, job: ClaimedJob, reason: StopReason) -> None:
        self._listener.calls.post(self._listener.on_stop, job, reason)


def _give(answer: asyncio.Future[Result], result: Result) -> None:
    if not answer.cancelled():
        answer.set_result(result)
