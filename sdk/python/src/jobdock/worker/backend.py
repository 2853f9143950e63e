"""What a running job needs from outside. In `jobdock.testing`, `FakeBackend` gives the same."""

from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any, Protocol

from .. import files
from ..api import Api, path
from ..files import FilePath
from ..models import ClaimedJob, Item, Outcome, StoredFile
from .memory import Memory
from .network_thread import NetworkThread
from .pacing import MANY_CHILDREN, Standing, at_any_ending, paced
from .reporter import ProgressUpdate, encode
from .settings import Settings

# Each run has a whole timeout, so a run that lingers uses time which its later steps would have had.
LINGERING_SHARE_OF_TIMEOUT = 0.1


class Backend(Protocol):
    def send_progress(self, job: ClaimedJob, update: ProgressUpdate) -> None: ...
    def report(self, job: ClaimedJob, fields: Mapping[str, Any]) -> Awaitable[dict[str, Any]]: ...
    def wake_conditions(self, job: ClaimedJob, standing: Standing) -> dict[str, Any]: ...
    def may_linger(self, job: ClaimedJob, seconds_into_run: float) -> bool: ...
    async def outcome(self, job: ClaimedJob, other_id: str) -> Outcome: ...
    async def items(self, job: ClaimedJob, batch_id: str) -> list[Item]: ...
    async def read_file(self, job: ClaimedJob, file_id: str) -> bytes: ...
    async def download_file(self, job: ClaimedJob, file_id: str, target: FilePath) -> None: ...
    async def upload_file(self, job: ClaimedJob, source: bytes | FilePath, name: str) -> StoredFile: ...


class ServerBackend:
    def __init__(self, api: Api, network: NetworkThread, settings: Settings) -> None:
        self._api = api
        self._network = network
        self._lease_seconds = settings.lease_seconds
        self._memory = Memory()
        # The leases of the runs that may linger. The other half of the slots is left for their children.
        self._lingering: set[str] = set()
        self._most_lingering = settings.concurrency // 2

    def stop_lingering(self) -> None:
        self._most_lingering = 0
        self._lingering.clear()

    def end_run(self, job: ClaimedJob, is_suspended: bool) -> None:
        self._lingering.discard(job.lease)
        if not is_suspended:
            self._memory.forget(job.job_id)

    def send_progress(self, job: ClaimedJob, update: ProgressUpdate) -> None:
        self._network.send_progress(job, update)

    def report(self, job: ClaimedJob, fields: Mapping[str, Any]) -> Awaitable[dict[str, Any]]:
        return self._network.report(job, encode(job, fields))

    def wake_conditions(self, job: ClaimedJob, standing: Standing) -> dict[str, Any]:
        if standing.children < MANY_CHILDREN:
            return at_any_ending(standing)
        return paced(standing, self._memory.pace_of(job.job_id))

    def may_linger(self, job: ClaimedJob, seconds_into_run: float) -> bool:
        if job.times_out_at:
            # Both times are by the server's clock.
            timeout = (job.times_out_at - job.lease_expires_at).total_seconds() + self._lease_seconds
            if seconds_into_run > timeout * LINGERING_SHARE_OF_TIMEOUT:
                return False
        if len(self._lingering) < self._most_lingering:
            self._lingering.add(job.lease)
        return job.lease in self._lingering

    async def outcome(self, job: ClaimedJob, other_id: str) -> Outcome:
        route = path("workers", "jobs", other_id)
        fetch = partial(self._api.call, "GET", route, query=_on_behalf_of(job))
        return Outcome.model_validate(await self._memory.answer(job.job_id, route, fetch, lambda it: it["settled"]))

    async def items(self, job: ClaimedJob, batch_id: str) -> list[Item]:
        """Of a batch that has settled."""
        route = path("workers", "jobs", batch_id, "items")

        async def fetch() -> list[Any]:
            return [item async for item in self._api.pages(route, _on_behalf_of(job))]

        items = await self._memory.answer(job.job_id, route, fetch, lambda _: True)
        return [Item.model_validate(item) for item in items]

    async def read_file(self, job: ClaimedJob, file_id: str) -> bytes:
        return await files.read(self._api, file_id, _lease_of(job))

    async def download_file(self, job: ClaimedJob, file_id: str, target: FilePath) -> None:
        await files.download(self._api, file_id, target, _lease_of(job))

    async def upload_file(self, job: ClaimedJob, source: bytes | FilePath, name: str) -> StoredFile:
        return await files.upload(self._api, source, name, _lease_of(job))


def _on_behalf_of(job: ClaimedJob) -> dict[str, str]:
    return {"forJobId": job.job_id, "lease": job.lease}


def _lease_of(job: ClaimedJob) -> dict[str, str]:
    return {"jobId": job.job_id, "lease": job.lease}
