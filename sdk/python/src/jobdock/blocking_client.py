"""`AsyncClient`'s methods for a program without an event loop. transport.py says how that works."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .api import RETRY_SECONDS
from .client import AsyncClient
from .transport import BlockingTransport

P = ParamSpec("P")
T = TypeVar("T")


class _NeverYielding(AsyncClient):
    _transport_class = BlockingTransport


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("The blocking transport never yields.")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def call(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        return _finish(method(self._inner, *arguments, **options))

    return functools.update_wrapper(call, method)


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Client", P], Iterator[T]]:
    def iterate(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> Iterator[T]:
        values = method(self._inner, *arguments, **options)
        try:
            while True:
                yield _finish(anext(values))
        except StopAsyncIteration:
            return
        finally:
            _finish(values.aclose())

    return functools.update_wrapper(iterate, method)


class Client:
    """`url`, `token` and `workspace` default to JOBDOCK_URL, JOBDOCK_TOKEN and JOBDOCK_WORKSPACE.

    A call that meets a passing fault is repeated for `retry_seconds`. No repeat makes a second job. Threads can share
    a client, and after a fork each process has its own connections. In a coroutine, use `AsyncClient`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        workspace: str | None = None,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        self._inner = _NeverYielding(url, token, workspace=workspace, retry_seconds=retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    request = _blocking(AsyncClient.request)

    submit = _blocking(AsyncClient.submit)
    submit_batch = _blocking(AsyncClient.submit_batch)

    get = _blocking(AsyncClient.get)
    get_fields = _blocking(AsyncClient.get_fields)
    wait = _blocking(AsyncClient.wait)
    result = _blocking(AsyncClient.result)
    watch = _iterating(AsyncClient.watch)
    events = _iterating(AsyncClient.events)
    jobs = _iterating(AsyncClient.jobs)
    list_fields = _iterating(AsyncClient.list_fields)
    items = _iterating(AsyncClient.items)
    logs = _iterating(AsyncClient.logs)

    cancel = _blocking(AsyncClient.cancel)
    retry = _blocking(AsyncClient.retry)
    releases = _iterating(AsyncClient.releases)
    release = _blocking(AsyncClient.release)
    reject = _blocking(AsyncClient.reject)
    request_changes = _blocking(AsyncClient.request_changes)

    upload_file = _blocking(AsyncClient.upload_file)
    read_file = _blocking(AsyncClient.read_file)
    download_file = _blocking(AsyncClient.download_file)

    put_schedule = _blocking(AsyncClient.put_schedule)
    get_schedule = _blocking(AsyncClient.get_schedule)
    schedules = _iterating(AsyncClient.schedules)
    pause_schedule = _blocking(AsyncClient.pause_schedule)
    run_schedule = _blocking(AsyncClient.run_schedule)
    delete_schedule = _blocking(AsyncClient.delete_schedule)
