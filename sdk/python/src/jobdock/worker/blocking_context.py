"""`Context` for a plain function, which runs on a thread. Each call is carried out on the event loop."""

import asyncio
import concurrent.futures
import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

from . import forks
from .context import BaseContext, Context, Plain
from .handler_thread import HandlerThread, Stopped
from .reporter import ProgressUpdate
from .scope import Step

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Context, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingContext", P], T]:
    def call(self: "BlockingContext", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self._on_the_loop(lambda: method(self._inner, *arguments, **options))

    return functools.update_wrapper(call, method)


class BlockingContext(BaseContext):
    """The first argument of a plain `def` handler. It has the methods of `Context` but `race`, without `await`."""

    def __init__(self, inner: Context, thread: HandlerThread) -> None:
        super().__init__(inner._run)
        self._inner = inner
        self._fork_depth = forks.depth
        self._thread = thread
        self._loop = asyncio.get_running_loop()
        self.stopping: threading.Event = thread.stopping
        """Set once the handler should stop. `stopping.wait(seconds)` is a sleep that ends early."""
        self._run.when_over(thread.interrupt)

    @overload
    def step(self, name: str, work: Callable[[], T], *, returns: type[T]) -> T: ...
    @overload
    def step(self, name: str, work: Callable[[], Plain]) -> Plain: ...
    @overload
    def step(self, name: str, work: Callable[[], object], *, returns: Any = None) -> Any: ...
    def step(self, name: str, work: Callable[[], object], *, returns: Any = None) -> Any:
        """Runs `work` on this thread and saves its value, unless an earlier run has done so."""
        self._use_name(name)
        codec = self._inner._check_step(name, work, returns)
        steps = self._inner._steps
        if steps.has_ended(name):
            step = self._on_the_loop(lambda: steps.replay(name))
        else:
            if self._run.setbacks.unhandled:
                self._on_the_loop(self._run.begin_something_new)
            step = Step(name)
            try:
                with step:
                    step.value = work()
            except Stopped:
                self._run.annotate(step.annotations)
                raise
            self._on_the_loop(lambda: steps.end(step, codec))
        return codec.read(step.result()) if codec else step.result()

    def _use_name(self, name: str) -> None:
        try:
            self._run.use_name(name)
        except asyncio.CancelledError:
            raise Stopped from None

    sleep = _blocking(Context.sleep)
    snooze = _blocking(Context.snooze)
    commit = _blocking(Context.commit)
    start = _blocking(Context.start)
    review = _blocking(Context.review)
    callback_url = _blocking(Context.callback_url)
    wait_for_callback = _blocking(Context.wait_for_callback)
    read_file = _blocking(Context.read_file)
    download_file = _blocking(Context.download_file)
    upload_file = _blocking(Context.upload_file)
    # A wrapper cannot keep a method's overloads.
    invoke: Callable[..., Any] = _blocking(Context.invoke)
    map: Callable[..., list[Any]] = _blocking(Context.map)

    def _send_progress(self, update: ProgressUpdate) -> None:
        # A handler that logs while it cleans up must not be stopped a second time.
        if not self._run.is_over:
            with self._thread.shielded():
                super()._send_progress(update)

    def _on_the_loop(self, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async def unless_over() -> T:
            self._run.require_going()
            with self._run.cancelling_this_task():
                return await call()

        if forks.depth != self._fork_depth:
            raise RuntimeError("A forked process cannot use ctx. Have it give its value back to the handler.")
        with self._thread.shielded():
            try:
                return asyncio.run_coroutine_threadsafe(unless_over(), self._loop).result()
            except concurrent.futures.CancelledError:
                raise Stopped from None
