"""Submitting, following and deciding on jobs."""

import math
import time
import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, Self, Unpack

from pydantic.alias_generators import to_camel, to_snake

from . import files
from .api import ANSWER_SECONDS, LONGEST_PAUSE, PASSING_FAULTS, RETRY_SECONDS, Address, Api, path
from .definition import JobDefinition, input_of, name_of
from .errors import JobFailed, WaitTimeout
from .files import FilePath
from .models import Cancellation, Event, Item, Job, LogEntry, Schedule, Status, StoredFile
from .options import JobFilter, ScheduledOptions, SubmitOptions, as_fields, as_items
from .serialization import as_input
from .tracing import current_traceparent
from .transport import AsyncTransport, BlockingTransport

LONGEST_WAIT = 30.0
UNCHANGED: Any = object()


class AsyncClient:
    """`url`, `token` and `workspace` default to JOBDOCK_URL, JOBDOCK_TOKEN and JOBDOCK_WORKSPACE.

    A call that meets a passing fault is repeated for `retry_seconds`. No repeat makes a second job. Each process and
    each event loop has its own connections.
    """

    _transport_class: type[AsyncTransport | BlockingTransport] = AsyncTransport

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        workspace: str | None = None,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        self._api = Api(Address.find(url, token, workspace), self._transport_class(), retry_seconds)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._api.transport.close()

    async def request(self, /, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any) -> Any:
        """Any other call of the REST API, such as `request("GET", "/v1/usage")`. It gives the answer's JSON."""
        return await self._api.call(method, path, body, query=as_fields(query), is_repeatable=method.upper() != "POST")

    # Submitting

    async def submit(
        self, type: str | JobDefinition[Any, Any], input: Any = None, **options: Unpack[SubmitOptions]
    ) -> Job:
        """Stores a job, and gives it without waiting for it to run."""
        return await self._submit("jobs", {"type": name_of(type), "input": input_of(type, input)}, options)

    async def submit_batch(
        self,
        type: str | JobDefinition[Any, Any],
        inputs: Iterable[Any],
        *,
        on_error: Literal["continue", "abort"] = "continue",
        **options: Unpack[SubmitOptions],
    ) -> Job:
        """Stores a job for each input or `BatchItem`, and gives the batch that follows them."""
        batch = {"type": name_of(type), "items": as_items(type, inputs), "onError": on_error}
        return await self._submit("batches", batch, options)

    async def _submit(self, route: str, request: dict[str, Any], options: SubmitOptions) -> Job:
        body = {**request, **as_fields(options)}
        body["idempotencyKey"] = options.get("idempotency_key") or str(uuid.uuid4())
        traceparent = body.pop("traceparent", None) or current_traceparent()
        headers = {"traceparent": traceparent} if traceparent else None
        return Job.model_validate(await self._api.call("POST", path(route), body, headers=headers))

    # Following

    async def get(self, job_id: str) -> Job:
        return Job.model_validate(await self._api.call("GET", path("jobs", job_id)))

    async def get_fields(self, job_id: str, fields: Sequence[str], *, wait: float = 0) -> dict[str, Any]:
        """Only `job_id` and these attributes of the job, as JSON, which is cheaper.

        `wait` holds the answer for up to 50 seconds, until the job has ended.
        """
        query = {"fields": _fields_of(fields), "wait": wait}
        return _with_python_keys(await self._api.call("GET", path("jobs", job_id), query=query, wait=wait))

    async def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """Gives the job once it has ended, however it did. After `timeout` it raises, and the job goes on."""
        return await self._wait(job_id, _deadline_after(timeout), until="terminal")

    async def result(self, job_id: str, *, timeout: float | None = None) -> Any:
        """Waits for the job, and for every decision on it. It gives the result, or raises `JobFailed`.

        A batch's result has all its `items`.
        """
        deadline = _deadline_after(timeout)
        job = await self._wait(job_id, deadline, until="settled")
        while job.revised_as_job_id:
            job = await self._wait(job.revised_as_job_id, deadline, until="settled")
        if not job.succeeded:
            raise JobFailed(job, _why_unsuccessful(job))
        result, parts = job.result, [job.result]
        if job.type == "batch":
            items = [item async for item in self._api.pages(path("jobs", job.job_id, "items"), {})]
            result, parts = {"items": items, "nextCursor": None}, [item["result"] for item in items]
        if job.held and all(part is None for part in parts):
            raise JobFailed(job, "it is held with a job above it.")
        return result

    async def _wait(self, job_id: str, deadline: float, until: Literal["terminal", "settled"]) -> Job:
        after_version = None
        while True:
            job = await self._api.retrying(partial(self._poll, job_id, deadline, after_version))
            if getattr(job, until):
                return job
            if time.monotonic() >= deadline:
                state = "in review" if job.terminal else job.status
                raise WaitTimeout(f"The {job.type} job {job_id} is still {state}. {job.poll_hint}")
            # On a job that has ended, a plain wait would answer at once.
            after_version = job.version if job.terminal else None

    async def _poll(self, job_id: str, deadline: float, after_version: int | None) -> Job:
        """One try, so that the deadline also holds while the server is away."""
        wait = round(max(min(deadline - time.monotonic(), LONGEST_WAIT), 0), 3)
        query = {"wait": wait, "afterVersion": after_version}
        try:
            response = await self._api.send("GET", path("jobs", job_id), query=query, timeout=wait + ANSWER_SECONDS)
        except PASSING_FAULTS as fault:
            if time.monotonic() >= deadline:
                raise WaitTimeout(f"The job {job_id} could not be read in time. {fault}") from fault
            raise
        return Job.model_validate(response.json())

    async def watch(self, job_id: str) -> AsyncGenerator[Job, None]:
        """Gives the job now and after each change, until it has ended. It may skip changes, but not the last."""
        version = 0
        async with aclosing(self._events(path("jobs", job_id, "events"))) as events:
            async for event in events:
                if (job := event.job) and job.version > version:
                    version = job.version
                    yield job
                    if job.terminal:
                        return

    def events(self) -> AsyncGenerator[Event, None]:
        """The workspace's changes, without end. After an event of the type `resync`, read your lists again."""
        return self._events(path("events"))

    async def _events(self, route: str) -> AsyncGenerator[Event, None]:
        while True:
            async with aclosing(self._api.events(route)) as events:
                async for event in events:
                    yield Event.model_validate({"type": event.event, "data": event.json()})
            await self._api.transport.sleep(LONGEST_PAUSE)

    async def jobs(self, **filter: Unpack[JobFilter]) -> AsyncGenerator[Job, None]:
        """The workspace's jobs, newest first."""
        async for job in self._api.pages(path("jobs"), _query_of(filter)):
            yield Job.model_validate(job)

    async def list_fields(
        self, fields: Sequence[str], **filter: Unpack[JobFilter]
    ) -> AsyncGenerator[dict[str, Any], None]:
        """The same with only `job_id` and these attributes of each job, as JSON."""
        async for job in self._api.pages(path("jobs"), {**_query_of(filter), "fields": _fields_of(fields)}):
            yield _with_python_keys(job)

    async def items(self, batch_id: str, *, status: Status | None = None) -> AsyncGenerator[Item, None]:
        """A batch's items, in the order in which they were submitted."""
        async for item in self._api.pages(path("jobs", batch_id, "items"), {"status": status}):
            yield Item.model_validate(item)

    async def logs(self, job_id: str) -> AsyncGenerator[LogEntry, None]:
        async for entry in self._api.pages(path("jobs", job_id, "logs"), {}):
            yield LogEntry.model_validate(entry)

    # Acting on a job

    async def cancel(self, job_id: str) -> Cancellation:
        """The answer's `cancel` is `pending` while a worker still has to stop, and `too_late` after a commit."""
        return Cancellation.model_validate(await self._api.call("POST", path("jobs", job_id, "cancel")))

    async def retry(self, job_id: str, *, resume: bool = True, force: bool = False) -> Job:
        """Makes a new job of an ended one. `resume` keeps its steps, and one that had committed needs `force`."""
        return await self._act(job_id, "retry", {"resume": resume, "force": force, "idempotencyKey": str(uuid.uuid4())})

    async def releases(self, *, gate: Literal["result", "start", "all"] = "all") -> AsyncGenerator[Job, None]:
        """The release jobs that wait for a person. Each has the job to look at in `source_job_id`."""
        async for job in self._api.pages(path("releases"), {"gate": gate}):
            yield Job.model_validate(job)

    async def release(
        self,
        job_id: str,
        *,
        note: str | None = None,
        result: Any = UNCHANGED,
        input: Any = UNCHANGED,
        files: Sequence[str] | None = None,
    ) -> Job:
        """Lets a held result out, or a job start, and gives the release job.

        `result` or `input` is an edit. `files` has the ids of the output files to let out, and by default all are.
        """
        edits = {name: value for name, value in (("result", result), ("input", input)) if value is not UNCHANGED}
        if edits.get("input") is not None:
            edits["input"] = as_input(input)
        return await self._act(job_id, "release", {"note": note, "files": files, **edits})

    async def reject(self, job_id: str, reason: str | None = None) -> Job:
        return await self._act(job_id, "reject", {"reason": reason})

    async def request_changes(self, job_id: str, note: str) -> Job:
        """Rejects a held result, and gives the job that does the work again with this feedback."""
        return await self._act(job_id, "request-changes", {"note": note})

    async def _act(self, job_id: str, action: str, body: Mapping[str, Any]) -> Job:
        return Job.model_validate(await self._api.call("POST", path("jobs", job_id, action), body))

    # Files

    async def upload_file(self, source: bytes | FilePath, *, name: str | None = None) -> StoredFile:
        """Stores bytes, or the file at a path. Put the `file_id` in a job's `input_file_ids`."""
        return await files.upload(self._api, source, files.name_for(source, name), {})

    async def read_file(self, file_id: str) -> bytes:
        return await files.read(self._api, file_id, {})

    async def download_file(self, file_id: str, target: FilePath) -> None:
        """Writes the file to a path, without holding it in memory."""
        await files.download(self._api, file_id, target, {})

    # Schedules

    async def put_schedule(
        self,
        name: str,
        cron: str,
        type: str | JobDefinition[Any, Any],
        input: Any = None,
        *,
        time_zone: str = "UTC",
        overlap: Literal["skip", "allow"] = "skip",
        catch_up: Literal["latest", "none"] = "latest",
        paused: bool | None = None,
        **options: Unpack[ScheduledOptions],
    ) -> Schedule:
        """Creates a schedule, or replaces the one of this name. That stays paused unless `paused` says otherwise."""
        job = {"type": name_of(type), "input": input_of(type, input), **as_fields(options)}
        body = {"cron": cron, "timeZone": time_zone, "overlap": overlap, "catchUp": catch_up, "job": job}
        pause = {} if paused is None else {"paused": paused}
        return Schedule.model_validate(await self._api.call("PUT", path("schedules", name), {**body, **pause}))

    async def get_schedule(self, name: str) -> Schedule:
        return Schedule.model_validate(await self._api.call("GET", path("schedules", name)))

    async def schedules(self) -> AsyncGenerator[Schedule, None]:
        async for schedule in self._api.pages(path("schedules"), {}):
            yield Schedule.model_validate(schedule)

    async def pause_schedule(self, name: str, paused: bool = True) -> Schedule:
        """With `paused=False`, this resumes it."""
        return Schedule.model_validate(await self._api.call("PATCH", path("schedules", name), {"paused": paused}))

    async def run_schedule(self, name: str) -> Job:
        """Makes the schedule's job now."""
        return Job.model_validate(await self._api.call("POST", path("schedules", name, "run"), is_repeatable=False))

    async def delete_schedule(self, name: str) -> None:
        await self._api.call("DELETE", path("schedules", name))


def _query_of(filter: JobFilter) -> dict[str, Any]:
    query = as_fields(filter)
    metadata = query.pop("metadata", {})
    return query | {f"metadata.{key}": value for key, value in metadata.items()}


def _fields_of(names: Sequence[str]) -> str:
    if isinstance(names, str):
        raise TypeError(f"fields must be a list of names, such as [{names!r}].")
    # The server would take an empty list for no `fields` at all.
    return ",".join(map(to_camel, ["job_id", *names]))


def _with_python_keys(job: Mapping[str, Any]) -> dict[str, Any]:
    return {to_snake(key): value for key, value in job.items()}


def _why_unsuccessful(job: Job) -> str:
    if job.status != "completed":
        return job.error or f"it is {job.status}."
    if job.rejected_items:
        return f"{job.rejected_items} of its {job.total_items} items were rejected or withdrawn."
    return f"its release was {job.release_status}."


def _deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout
