"""Registers handlers, and runs them until it is told to stop."""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar, Unpack, overload

from ..api import Address, log
from ..blocking_client import Client
from ..definition import Input, JobDefinition, Result
from ..hooks import Hook, HookFunction
from ..options import TypeSettings
from .blocking_context import BlockingContext
from .context import Context
from .dispatcher import Dispatcher
from .forks import STOP_SIGNALS, children_with_default_signals
from .settings import Settings
from .type_sync import sync_type

Around = TypeVar("Around", bound=HookFunction)


class Decorator(Protocol):
    @overload
    def __call__(
        self, handler: Callable[[Context, Input], Coroutine[Any, Any, Result]], /
    ) -> JobDefinition[Input, Result]: ...
    @overload
    def __call__(self, handler: Callable[[BlockingContext, Input], Result], /) -> JobDefinition[Input, Result]: ...


class Worker:
    """Runs up to `concurrency` jobs at once.

    `url`, `token` and `workspace` default to JOBDOCK_URL, JOBDOCK_TOKEN and JOBDOCK_WORKSPACE. If the worker dies, its
    jobs get another attempt after `lease_seconds`. When it is told to stop, its jobs have `drain_seconds` to finish.
    """

    def __init__(
        self,
        *,
        concurrency: int = 10,
        lease_seconds: int = 30,
        drain_seconds: float = 25,
        name: str | None = None,
        url: str | None = None,
        token: str | None = None,
        workspace: str | None = None,
    ) -> None:
        if concurrency < 1:
            raise ValueError(f"concurrency must be at least 1, and is {concurrency}.")
        self._concurrency = concurrency
        self._lease_seconds = lease_seconds
        self._drain_seconds = drain_seconds
        self._name = name
        # The environment is read only when it is needed, so that a unit test can import the handlers.
        self._url, self._token, self._workspace = url, token, workspace
        self._types: dict[str, TypeSettings] = {}
        self._definitions: dict[str, JobDefinition[Any, Any]] = {}
        self._hooks: list[Hook] = []
        self._dispatcher: Dispatcher | None = None
        self._is_stopping = False

    def job(self, type: str, **settings: Unpack[TypeSettings]) -> Decorator:
        """Makes the decorated function the handler of this type. `sync_types` gives the server the settings."""
        if not isinstance(type, str):
            raise TypeError('Give the decorator the name of the job type, as in @worker.job("report").')

        def register(handler: Callable[[Any, Any], Any]) -> JobDefinition[Any, Any]:
            self.define(type, **settings)
            self._definitions[type] = JobDefinition(type, handler, self._hooks)
            return self._definitions[type]

        return register

    def define(self, type: str, **settings: Unpack[TypeSettings]) -> None:
        """Describes a type that this worker does not run, such as a manual one, for `sync_types`."""
        if type in self._types:
            raise ValueError(f"The job type {type} is defined twice.")
        self._types[type] = settings

    def around_job(self, hook: Around) -> Around:
        """Runs each handler inside the decorated function, which gets `ctx` and yields once or gives a context manager.

        It runs on the handler's thread, and the first to be added is the outermost. An `async def` always runs on the
        event loop, and so outside the other hooks of a plain handler.
        """
        self._hooks.append(Hook(hook))
        return hook

    def sync_types(self, *, token: str | None = None) -> None:
        """Creates the types that are missing, and updates the others. The token needs `admin` over all workspaces."""
        with Client(self._url, token or self._token) as client:
            for name, settings in self._types.items():
                sync_type(client, name, settings, self._definitions.get(name))

    def run(self) -> None:
        """Works until SIGTERM or Ctrl-C, and then drains. A second signal cuts that short."""
        if asyncio._get_running_loop():
            raise RuntimeError("An event loop is running already, so use `await worker.serve()`.")
        stop_signals = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        earlier = {number: signal.signal(number, lambda *_: self.stop()) for number in stop_signals}
        watchdog = threading.Timer(1, _exit_despite_unfinished_handlers)
        try:
            with asyncio.Runner() as runner:
                runner.run(self.serve())
                # Closing the loop waits for every task and thread that a handler has left behind.
                if stop_signals:
                    watchdog.start()
        finally:
            watchdog.cancel()
            for number, handler in earlier.items():
                signal.signal(number, handler)

    async def serve(self) -> None:
        """Works on the running event loop, until `stop` is called or this is cancelled. It handles no signals."""
        if not self._definitions:
            raise ValueError("The worker has no handlers. Add one with @worker.job.")
        name = self._name or f"{socket.gethostname()}:{os.getpid()}"
        address = Address.find(self._url, self._token, self._workspace)
        settings = Settings(address, list(self._definitions), name, self._concurrency, self._lease_seconds)
        self._dispatcher = Dispatcher(settings, self._definitions, self._drain_seconds)
        if self._is_stopping:
            self._dispatcher.stop()
        try:
            with children_with_default_signals():
                await self._dispatcher.serve()
        finally:
            self._dispatcher, self._is_stopping = None, False

    def stop(self) -> None:
        """Claims no more jobs, and lets `run` or `serve` return once the others are done. Any thread may call it."""
        self._is_stopping = True
        if self._dispatcher:
            self._dispatcher.stop()


def _exit_despite_unfinished_handlers() -> None:
    log.warning("Exiting at once, as a handler's work would run on beside the next attempt of its job.")
    sys.stdout.flush()
    os._exit(0)
