"""Asks the server for jobs, as far as the worker has slots for them."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..api import ANSWER_SECONDS, Api, log, path
from ..errors import ApiError, JobdockError
from ..models import Claimed, ClaimedJob
from ..serialization import to_json
from .leases import Leases
from .settings import Settings

CLAIM_WAIT = 20
# A worker with more room claims again while it runs these.
LARGEST_CLAIM = 500
# A claim that has gone unanswered for this long is only waiting, and can be dropped without losing a job.
CLAIM_ANSWER_SECONDS = 1.0
# For more, it is faster to have the server work on the claim and on the next reports side by side.
LARGEST_CLAIM_WITH_REPORTS = 100


class ClaimedAndReported(Claimed):
    # As plain JSON, like the answer to reports that go by themselves.
    results: Any = None


class Claims:
    def __init__(self, api: Api, settings: Settings, leases: Leases, on_job: Callable[[ClaimedJob], None]) -> None:
        self._api = api
        self._concurrency = settings.concurrency
        self._claim = {"types": settings.types, "worker": settings.name, "leaseSeconds": settings.lease_seconds}
        self._leases = leases
        self._on_job = on_job
        self._slot_freed = asyncio.Event()
        self._draining = asyncio.Event()
        self._claimed_at = -math.inf

    def free_slot(self, job: ClaimedJob) -> None:
        self._leases.remove(job)
        self._slot_freed.set()

    def drain(self) -> None:
        self._draining.set()
        self._slot_freed.set()

    async def until_drained(self, on_refusal: Callable[[ApiError], None]) -> None:
        """Claims until it is told to drain, and returns once every slot is free."""
        async with asyncio.TaskGroup() as group:
            claiming = group.create_task(self._fill_slots(on_refusal))
            await self._draining.wait()
            await asyncio.wait([claiming], timeout=max(self._claimed_at + CLAIM_ANSWER_SECONDS - time.monotonic(), 0))
            claiming.cancel()
        while self._leases:
            await self._until_a_slot_is_freed()

    async def carry(self, reports: str, endings: int) -> list[dict[str, Any]] | None:
        """Sends reports in a claim for the slots that they free. It gives None if they must go by themselves."""
        # A worker with room has a claim waiting already, and probably no jobs to get.
        is_full = len(self._leases) >= self._concurrency
        if not is_full or self._draining.is_set() or not 0 < endings <= LARGEST_CLAIM_WITH_REPORTS:
            return None
        # It must not wait, since the results come only with its answer.
        body = to_json({**self._claim, "max": endings}).removesuffix("}") + f',"reports":{reports}}}'
        try:
            response = await self._api.send("POST", path("workers", "claim"), body)
        except JobdockError:
            return None
        results: list[dict[str, Any]] = self._take(response.content).results
        return results

    async def _fill_slots(self, on_refusal: Callable[[ApiError], None]) -> None:
        while not self._draining.is_set():
            room = min(self._concurrency - len(self._leases), LARGEST_CLAIM)
            if room <= 0:
                await self._until_a_slot_is_freed()
                continue
            self._claimed_at = time.monotonic()
            body = to_json({**self._claim, "max": room, "wait": CLAIM_WAIT})
            send = partial(self._api.send, "POST", path("workers", "claim"), body, timeout=CLAIM_WAIT + ANSWER_SECONDS)
            try:
                self._take((await self._api.retrying(send)).content)
            except ApiError as refusal:
                if refusal.status < 500:
                    return on_refusal(refusal)
                log.warning("A claim failed: %s", refusal)
                await asyncio.sleep(1)

    def _take(self, answer: bytes) -> ClaimedAndReported:
        claimed = ClaimedAndReported.model_validate_json(answer)
        for job in claimed.jobs:
            self._leases.add(job)
            self._on_job(job)
        return claimed

    async def _until_a_slot_is_freed(self) -> None:
        self._slot_freed.clear()
        await self._slot_freed.wait()
