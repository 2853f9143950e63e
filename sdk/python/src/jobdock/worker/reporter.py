"""Sends reports in order. Each request takes all that gathered during the last, so a busy worker makes few."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ..api import Api, path
from ..errors import ApiError, ConnectionFailed, InvalidRequest, Unavailable
from ..models import ClaimedJob
from ..serialization import to_json

MOST_REPORTS = 1000
MOST_BYTES = 4 << 20
# The most that a server takes by default.
LARGEST_REQUEST = 16 << 20
PROGRESS_SECONDS = 0.2
# As much as the server keeps by default. Further lines are dropped while it is away.
MOST_UNSENT_LOG_BYTES = 1 << 20

Result = dict[str, Any]
# Takes a list of reports and the number of slots that they free. It gives their results if it has sent them in a claim.
Carry = Callable[[str, int], Awaitable[list[Result] | None]]


@dataclass
class ProgressUpdate:
    """Progress and log lines, for which nobody waits."""

    fields: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    log_bytes: int = 0

    def add(self, newer: "ProgressUpdate") -> None:
        self.fields |= newer.fields
        if self.log_bytes < MOST_UNSENT_LOG_BYTES:
            self.lines += newer.lines
            self.log_bytes += sum(len(line) + 1 for line in newer.lines)


@dataclass(slots=True)
class Unsent:
    job: ClaimedJob
    report: str
    # Or the future on which a handler awaits the result. A second ending takes the place of one that was refused.
    purpose: Literal["progress", "ending", "second ending"] | asyncio.Future[Result]


def encode(job: ClaimedJob, fields: Mapping[str, Any]) -> str:
    """Each report is written by itself, so that a value which is not JSON fails only its own job."""
    return to_json({"jobId": job.job_id, "lease": job.lease, **fields})


class Reporter:
    def __init__(self, api: Api, carry: Carry, on_result: Callable[[Unsent, Result], None]) -> None:
        self._api = api
        self._carry = carry
        self._on_result = on_result
        self._unsent: deque[Unsent] = deque()
        self._progress: dict[str, tuple[ClaimedJob, ProgressUpdate]] = {}
        self._has_work = asyncio.Event()

    def send_progress(self, job: ClaimedJob, update: ProgressUpdate) -> None:
        if not self._progress:
            asyncio.get_running_loop().call_later(PROGRESS_SECONDS, self._has_work.set)
        self._progress.setdefault(job.lease, (job, ProgressUpdate()))[1].add(update)

    def send(self, unsent: Unsent) -> None:
        if unsent.job.lease in self._progress:
            self._queue_progress(unsent.job.lease)
        self._unsent.append(unsent)
        self._has_work.set()

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            for lease in list(self._progress):
                self._queue_progress(lease)
            while self._unsent:
                await self._deliver(self._next_batch())

    def _queue_progress(self, lease: str) -> None:
        job, update = self._progress.pop(lease)
        report = encode(job, {"action": "heartbeat", "logs": update.lines, **update.fields})
        self._unsent.append(Unsent(job, report, "progress"))

    def _next_batch(self) -> list[Unsent]:
        batch = [self._unsent.popleft()]
        size = len(batch[0].report)
        while self._unsent and len(batch) < MOST_REPORTS:
            size += len(self._unsent[0].report)
            if size > MOST_BYTES:
                break
            batch.append(self._unsent.popleft())
        return batch

    async def _deliver(self, batch: list[Unsent]) -> None:
        reports = "[" + ",".join([unsent.report for unsent in batch]) + "]"
        endings = sum(unsent.purpose == "ending" for unsent in batch) if len(reports) <= MOST_BYTES else 0
        try:
            results = await self._carry(reports, endings) or (await self._post(f'{{"reports":{reports}}}'))["results"]
        except ApiError as refusal:
            # One report may have spoiled the request, and the others should not suffer for it.
            if len(batch) > 1 and refusal.status in (400, 413, 500):
                await self._deliver(batch[: len(batch) // 2])
                await self._deliver(batch[len(batch) // 2 :])
                return
            results = [{"outcome": "invalid", "error": str(refusal), "code": refusal.code}] * len(batch)
        for unsent, result in zip(batch, results, strict=True):
            self._on_result(unsent, result)

    async def _post(self, body: str) -> Any:
        """A proxy may just hang up on a request that is too large. Trying for ever would block all other reports."""
        for _ in range(3):
            with suppress(ConnectionFailed, Unavailable):
                is_repeatable = len(body) <= LARGEST_REQUEST
                return await self._api.call("POST", path("workers", "report"), body, is_repeatable=is_repeatable)
            # This returns once the server answers, so its absence does not use up the tries.
            await self._api.call("POST", path("workers", "report"), {"reports": []})
        raise InvalidRequest(
            413, {"code": "too_large", "detail": f"A report of {len(body)} bytes does not get through."}
        )
