"""Calls from other threads to an event loop."""

import asyncio
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVarTuple

Arguments = TypeVarTuple("Arguments")


class CallQueue:
    """Unlike `call_soon_threadsafe`, it wakes the loop once for a whole burst. A signal handler may use it too."""

    def __init__(self, loop: asyncio.AbstractEventLoop, most_at_once: int = sys.maxsize) -> None:
        self._loop = loop
        self._most_at_once = most_at_once
        self._pending: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._is_due = False
        self._is_deferred = False

    def post(self, call: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        self._pending.append((call, arguments))
        self.wake()

    def post_with_others(self, call: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """For a task of another loop. The other tasks that are ready there run first, so their calls arrive too."""
        self._pending.append((call, arguments))
        if not self._is_deferred:
            self._is_deferred = True
            asyncio.get_running_loop().call_soon(self._wake_after_others)

    def _wake_after_others(self) -> None:
        self._is_deferred = False
        self.wake()

    def wake(self) -> None:
        if self._pending and not self._is_due:
            self._is_due = True
            # The loop is closed once the worker has stopped.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._is_due = False
        for _ in range(min(len(self._pending), self._most_at_once)):
            call, arguments = self._pending.popleft()
            call(*arguments)
        if self._pending and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._deliver)
