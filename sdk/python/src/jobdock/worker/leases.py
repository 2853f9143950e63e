"""Keeps the leases of running jobs alive, and says when a job must stop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..api import Api, path, shows_no_server
from ..errors import Forbidden, JobdockError, Unauthorized
from ..models import ClaimedJob
from ..serialization import to_json

StopReason = Literal["cancel_requested", "lease_lost", "cut_off"]

# The server answers a held heartbeat as soon as any of its jobs ends, and the others must then send theirs again.
MOST_HEARTBEATS_IN_A_REQUEST = 100


@dataclass(slots=True)
class Lease:
    job: ClaimedJob
    renewed_at: float
    is_renewing: bool = False
    is_lost: bool = False


class Leases:
    def __init__(self, api: Api, seconds: int, on_stop: Callable[[ClaimedJob, StopReason], None]) -> None:
        self._api = api
        self._seconds = seconds
        self._on_stop = on_stop
        self._held: dict[str, Lease] = {}
        # A job that ends sooner than this needs no heartbeat.
        self._pause = min(1, seconds / 4)

    def __len__(self) -> int:
        return len(self._held)

    def add(self, job: ClaimedJob) -> None:
        self._held[job.lease] = Lease(job, time.monotonic())

    def remove(self, job: ClaimedJob) -> None:
        del self._held[job.lease]

    def handle_outcome(self, job: ClaimedJob, outcome: str) -> None:
        """Takes the outcome of any report."""
        if outcome == "cancel_requested":
            self._on_stop(job, "cancel_requested")
        elif outcome == "lease_lost" and (lease := self._held.get(job.lease)):
            lease.is_lost = True
            self._on_stop(job, "lease_lost")

    async def run(self) -> None:
        async with asyncio.TaskGroup() as heartbeats:
            while True:
                await asyncio.sleep(self._pause / 4)
                now = time.monotonic()
                old = [lease for lease in self._held.values() if now - lease.renewed_at >= self._pause]
                for lease in old:
                    if now - lease.renewed_at >= self._seconds:
                        self._on_stop(lease.job, "cut_off")
                due = [lease for lease in old if not lease.is_renewing and not lease.is_lost]
                for first in range(0, len(due), MOST_HEARTBEATS_IN_A_REQUEST):
                    heartbeats.create_task(self._send_heartbeats(due[first : first + MOST_HEARTBEATS_IN_A_REQUEST]))

    async def _send_heartbeats(self, leases: list[Lease]) -> None:
        """The server holds the answer until one of the jobs is cancelled, so the handler hears of that at once."""
        wait = min(self._seconds / 4, 30)
        reports = [{"jobId": lease.job.job_id, "lease": lease.job.lease, "action": "heartbeat"} for lease in leases]
        body = to_json({"reports": reports, "wait": wait})
        sent_at = time.monotonic()
        for lease in leases:
            lease.is_renewing = True
        try:
            response = await self._api.send("POST", path("workers", "report"), body, timeout=wait + self._seconds / 4)
        except JobdockError as error:
            for lease in leases:
                if isinstance(error, Unauthorized | Forbidden) and error.code:
                    self._on_stop(lease.job, "cut_off")
                elif shows_no_server(error):
                    # A server that has been away extends every lease.
                    lease.renewed_at = sent_at
            return
        finally:
            for lease in leases:
                lease.is_renewing = False
        for lease, result in zip(leases, response.json()["results"], strict=True):
            lease.renewed_at = sent_at
            self.handle_outcome(lease.job, result["outcome"])
