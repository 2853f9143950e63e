"""Calls to the server, with their retries and their errors."""

import logging
import os
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2

from .errors import ERRORS_BY_STATUS, ApiError, ConnectionFailed, RateLimited, Unavailable
from .serialization import as_json_has_it, to_json
from .transport import AsyncTransport, BlockingTransport

T = TypeVar("T")

log = logging.getLogger("jobdock")

DEFAULT_URL = "http://127.0.0.1:8080"
ANSWER_SECONDS = 30.0
# Long enough for an upgrade, during which no server answers.
RETRY_SECONDS = 300.0
FIRST_PAUSE = 0.05
# Short, as the server waits only one lease period for its workers once it is back.
LONGEST_PAUSE = 0.5
PASSING_FAULTS = (ConnectionFailed, RateLimited, Unavailable)
NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout)


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    workspace: str | None

    @classmethod
    def find(cls, url: str | None, token: str | None, workspace: str | None) -> "Address":
        """What is not given comes from the environment."""
        url = (url or os.environ.get("JOBDOCK_URL") or DEFAULT_URL).strip().rstrip("/")
        token = (token or os.environ.get("JOBDOCK_TOKEN") or "").strip()
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError(f"Jobdock's URL must begin with http:// or https://, and is {url!r}.")
        if not token:
            raise ValueError("Jobdock needs a token. Set JOBDOCK_TOKEN, or pass token=.")
        return cls(url, token, workspace or os.environ.get("JOBDOCK_WORKSPACE") or None)


def path(*segments: str) -> str:
    """An id or a name stays one segment, whatever is in it."""
    if any(segment in ("", ".", "..") for segment in segments):
        raise ValueError(f"{segments[-1]!r} is not an id or a name.")
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


class Api:
    def __init__(self, address: Address, transport: AsyncTransport | BlockingTransport, retry_seconds: float) -> None:
        self.address = address
        self.transport = transport
        self._retry_seconds = retry_seconds

    async def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | str | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
        is_repeatable: bool = True,
    ) -> Any:
        """Gives the answer's JSON. A `body` that is a string is JSON already. The server may hold it for `wait`."""
        content = body if body is None or isinstance(body, str) else to_json(body)
        response = await self.retrying(
            lambda: self.send(method, path, content, query=query, headers=headers, timeout=wait + ANSWER_SECONDS),
            is_repeatable,
        )
        return response.json() if response.content else None

    async def pages(self, path: str, query: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
        """Every item of a list."""
        cursor = None
        while True:
            page = await self.call("GET", path, query={**query, "limit": 1000, "cursor": cursor})
            for item in page["items"]:
                yield item
            if (cursor := page["nextCursor"]) is None:
                return

    async def events(self, path: str) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        """The events of one connection. It ends quietly if that breaks, and the caller connects again."""
        response = await self.retrying(lambda: self.send("GET", path, stream=True, timeout=2 * ANSWER_SECONDS))
        try:
            async with aclosing(self.transport.events(response)) as events:
                async for event in events:
                    yield event
        except httpx2.TransportError as cause:
            log.debug("A stream broke: %r", cause)

    async def retrying(self, attempt: Callable[[], Awaitable[T]], is_repeatable: bool = True) -> T:
        """What is not repeatable is tried again only if it cannot have been carried out."""
        give_up_at = None
        pause = FIRST_PAUSE
        while True:
            try:
                return await attempt()
            except PASSING_FAULTS as error:
                was_not_tried = isinstance(error, RateLimited) or isinstance(error.__cause__, NEVER_CONNECTED)
                asked_for = error.retry_after if isinstance(error, ApiError) else None
                seconds = asked_for or pause * random.uniform(0.5, 1)
                is_first = give_up_at is None
                give_up_at = give_up_at or time.monotonic() + self._retry_seconds
                if not (is_repeatable or was_not_tried) or time.monotonic() + seconds > give_up_at:
                    raise
                if is_first:
                    log.warning("Trying again: %s", error)
            await self.transport.sleep(seconds)
            pause = min(2 * pause, LONGEST_PAUSE)

    async def send(
        self,
        method: str,
        path: str,
        content: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = ANSWER_SECONDS,
        stream: bool = False,
    ) -> httpx2.Response:
        """One try. It raises unless the answer is a success."""
        url = _parsed_url(self.address.url + path, self.address.workspace)
        if query:
            parameters = as_json_has_it({"workspaceId": self.address.workspace, **query})
            url = url.copy_with(params={name: value for name, value in parameters.items() if value is not None})
        request = httpx2.Request(
            method,
            url,
            headers={"authorization": f"Bearer {self.address.token}", **(headers or {})},
            content=content,
            extensions={"timeout": httpx2.Timeout(timeout).as_dict()},
        )
        try:
            response = await self.transport.send(request, stream)
        except httpx2.TransportError as cause:
            raise self.no_answer(cause) from cause
        if not response.is_success:
            raise _error_of(response)
        return response

    def no_answer(self, cause: httpx2.TransportError) -> ConnectionFailed:
        return ConnectionFailed(f"No answer from {self.address.url}: {str(cause) or type(cause).__name__}")


@lru_cache(maxsize=64)
def _parsed_url(url: str, workspace: str | None) -> httpx2.URL:
    """Parsing is a good part of what a request costs, and a worker asks for the same few all the time."""
    return httpx2.URL(url, params={"workspaceId": str(workspace)} if workspace else {})


def shows_no_server(error: BaseException | None) -> bool:
    """Whether the server's machine or its proxy says that it is down. After silence, it may be up for others."""
    if isinstance(error, ApiError):
        return error.status in (502, 503, 504)
    if isinstance(error, BaseExceptionGroup):
        return any(map(shows_no_server, error.exceptions))
    return isinstance(error, ConnectionError) or bool(error and shows_no_server(error.__cause__ or error.__context__))


def _error_of(response: httpx2.Response) -> ApiError:
    # A proxy in between may have answered with a page of its own.
    is_problem = response.headers.get("content-type", "").startswith("application/problem+json")
    retry_after = response.headers.get("retry-after", "")
    otherwise = Unavailable if response.is_server_error and not is_problem else ApiError
    return ERRORS_BY_STATUS.get(response.status_code, otherwise)(
        response.status_code, response.json() if is_problem else {}, int(retry_after) if retry_after.isdigit() else None
    )
