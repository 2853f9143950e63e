"""A run's waits for children, callbacks and times.

A wait that was over when the job was claimed returns. Any other stays open, and once the handler can do nothing more
the job suspends. Waits return one at a time and in the order in which they ended, so every run sees the same
order.
"""

import asyncio
import heapq
import math
from collections.abc import Awaitable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ..errors import PermanentError
from ..serialization import to_json
from .run import Run

T = TypeVar("T")

# Iterations of the event loop without a call to the context, after which the handler's tasks count as waiting.
IDLE_ITERATIONS = 10
# For tasks that are about to make such a call.
GRACE_SECONDS = 0.005

# A race's name, and the name of one of its branches.
Branch = tuple[str, str]

_step_under_way: ContextVar[str | None] = ContextVar("step_under_way", default=None)
_branches: ContextVar[frozenset[Branch]] = ContextVar("branches", default=frozenset())


def inside_step(name: str) -> AbstractContextManager[None]:
    return _setting(_step_under_way, name)


def in_branch(branch: Branch) -> AbstractContextManager[None]:
    return _setting(_branches, _branches.get() | {branch})


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@dataclass(order=True)
class Wait:
    # Among the waits that are over. Children are ranked by the server, and the others between them.
    rank: tuple[float, ...]
    name: str
    kind: Literal["child", "callback", "sleep"] = field(compare=False)
    deadline: float | None = field(compare=False)
    is_in_time: bool = field(compare=False)
    future: asyncio.Future[bool] = field(compare=False)
    branches: frozenset[Branch] = field(compare=False, default_factory=_branches.get)


class Waits:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._children = run.job.children or {}
        self._last_order = max((child.settled_order or 0 for child in self._children.values()), default=0)
        self._started = set(self._children)
        self._open: dict[str, Wait] = {}
        self._over: list[Wait] = []
        # What the server must hear of before the job can suspend, each with its wait.
        self._unsent: list[tuple[Wait, dict[str, Any]]] = []
        self._busy = 0
        self._reading = 0
        self._changed = asyncio.Event()
        self._driver: asyncio.Task[None] | None = None
        run.when_over(self._abandon)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """The job does not suspend during this."""
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._changed.set()

    async def reading(self, read: Awaitable[T]) -> T:
        """Fetches what a wait that is over gives. No other returns meanwhile, as that could overtake it in a race."""
        self._reading += 1
        try:
            with self.busy():
                return await read
        finally:
            self._reading -= 1

    def require_none_open(self) -> None:
        for name, wait in self._open.items():
            if not wait.future.done():
                raise PermanentError(f"The job cannot commit while it waits for {name!r}. Use ctx.race to end a wait.")

    def children_awaited_in(self, branches: set[Branch]) -> list[str]:
        return [name for name, wait in self._open.items() if wait.branches & branches and name in self._started]

    async def until_over(
        self,
        name: str,
        kind: Literal["child", "callback", "sleep"],
        seconds: float | None,
        child: dict[str, Any] | None = None,
    ) -> bool:
        """Starts the `child` if it is new. It gives false if `seconds` have passed since the first call."""
        if step := _step_under_way.get():
            raise PermanentError(f"The step {step!r} waits for {name!r}. Move that wait out of the step.")
        if self._run.commit:
            raise PermanentError(f"The job has committed, so it cannot wait for {name!r}.")
        self._run.use_name(name)
        unsent: dict[str, Any] = {}
        deadline = self._run.steps.get(f"{name}:deadline") if seconds is not None else None
        if seconds is not None and deadline is None:
            deadline = self._run.backend.now() + seconds
            unsent["steps"] = {f"{name}:deadline": deadline}

        rank, is_in_time = self._end_of(name, kind, deadline)
        if kind == "child" and not rank and name not in self._children:
            unsent["children"] = [child]
        elif kind == "callback" and not rank:
            unsent["callbacks"] = [name]
        elif f"{name}:ended" in self._run.steps and name in self._children and not self._children[name].settled:
            # The run that saw the timeout died before the child was cancelled.
            unsent["cancelChildren"] = [name]
        # So that a value which is not JSON raises here, and not among the others.
        to_json(unsent)

        wait = Wait(rank, name, kind, deadline, is_in_time, asyncio.get_running_loop().create_future())
        self._open[name] = wait
        if rank:
            heapq.heappush(self._over, wait)
        if unsent:
            self._unsent.append((wait, unsent))
        self._changed.set()
        self._driver = self._driver or asyncio.create_task(self._drive())
        try:
            return await wait.future
        finally:
            del self._open[name]
            self._changed.set()

    def _end_of(self, name: str, kind: str, deadline: float | None) -> tuple[tuple[float, ...], bool]:
        """The wait's rank, which is empty while it is open, and whether it ended before its deadline."""
        if ended := self._run.steps.get(f"{name}:ended"):
            return tuple(ended["rank"]), ended["inTime"]
        child = self._children.get(name)
        if kind == "child" and child and child.settled_order is not None:
            return (child.settled_order, 0), True
        if kind == "callback" and name in self._run.steps:
            return (self._last_order, math.inf, 0), True
        if deadline is not None and deadline <= self._run.backend.now():
            return (self._last_order, math.inf, deadline), kind == "sleep"
        return (), False

    async def _drive(self) -> None:
        while True:
            await self._until_idle()
            if self._unsent:
                await self._send()
            elif self._over and not self._reading:
                await self._end(heapq.heappop(self._over))
            elif self._busy or not self._open:
                await self._changed.wait()
            else:
                await asyncio.sleep(GRACE_SECONDS)
                if not self._changed.is_set():
                    self._run.wind_down(self._suspension())
                    return

    async def _until_idle(self) -> None:
        idle_iterations = 0
        while idle_iterations < IDLE_ITERATIONS:
            self._changed.clear()
            await asyncio.sleep(0)
            idle_iterations = 0 if self._changed.is_set() else idle_iterations + 1

    async def _send(self) -> None:
        """In one report, so that children start side by side. If it is refused, all of its waits raise."""
        unsent = [(wait, parts) for wait, parts in self._unsent if not wait.future.done()]
        self._unsent = []
        self._started.update(wait.name for wait, parts in unsent if "children" in parts)
        report: dict[str, Any] = {
            key: [entry for _, parts in unsent for entry in parts.get(key, ())]
            for key in ("children", "cancelChildren", "callbacks")
        }
        report["steps"] = {name: value for _, parts in unsent for name, value in parts.get("steps", {}).items()}
        await self._report(report, [wait for wait, _ in unsent])

    async def _end(self, wait: Wait) -> None:
        # A timeout must hold even if the answer comes later, and a race must keep its winner.
        is_new = math.inf in wait.rank
        if is_new and not wait.future.done() and (len(self._open) > 1 or not wait.is_in_time):
            ended = {"rank": [self._last_order, len(self._run.steps) + 1], "inTime": wait.is_in_time}
            report: dict[str, Any] = {"steps": {f"{wait.name}:ended": ended}}
            if wait.name in self._children:
                report["cancelChildren"] = [wait.name]
            await self._report(report, [wait])
        if not wait.future.done():
            wait.future.set_result(wait.is_in_time)

    async def _report(self, report: dict[str, Any], waits: list[Wait]) -> None:
        try:
            await self._run.report(report)
        except Exception as refusal:
            for wait in waits:
                if not wait.future.done():
                    wait.future.set_exception(refusal)

    def _suspension(self) -> dict[str, Any]:
        waits = self._open.values()
        # `any`, since each of the handler's tasks can go on when its own wait is over.
        report: dict[str, Any] = {"action": "suspend"}
        if names := [wait.name for wait in waits if wait.kind != "sleep"]:
            report |= {"waitFor": names, "waitMode": "any"}
        if deadlines := [wait.deadline for wait in waits if wait.deadline is not None]:
            report["delaySeconds"] = delay_of(min(deadlines) - self._run.backend.now())
        return report

    def _abandon(self) -> None:
        for wait in self._open.values():
            wait.future.cancel()
        if self._driver:
            self._driver.cancel()


def delay_of(seconds: float) -> float:
    """The server takes up to a year. It keeps whole milliseconds, and the job must not wake early."""
    return min(max(seconds, 0) + 0.002, 365 * 86_400)
