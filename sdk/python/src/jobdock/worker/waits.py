"""Decides when a handler's calls return, and when its job suspends.

Steps and waits return one at a time and in the order in which they first ended, so every run sees the same order. A
wait that was not over when the job was claimed stays open, and once the handler can do nothing more the job suspends,
unless it is worth lingering.
"""

import asyncio
import heapq
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..errors import PermanentError
from ..serialization import to_json
from .lingering import Lingering
from .open_wait import Kind, OpenWait
from .pacing import Standing
from .run import Run
from .scope import current_branches, has_lost, require_outside_step

T = TypeVar("T")

# Iterations of the event loop without a call to the context, after which the handler's tasks count as waiting.
IDLE_ITERATIONS = 10
# For tasks that are about to make such a call.
GRACE_SECONDS = 0.005
# The server numbers the ends of waits with whole numbers, and steps go between those.
ORDER_GAP = 2**-20
LONGEST_TIMEOUT = 100 * 365 * 86_400


@dataclass(order=True)
class Turn:
    order: float
    number: int
    future: asyncio.Future[None] = field(compare=False)
    is_ready: bool = field(compare=False, default=False)


class Waits:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.children = dict(run.job.children or {})
        self._child_ids = {name: child.job_id for name, child in self.children.items()}
        self._started = set(self.children)
        orders: list[float | None] = [child.settled_order for child in self.children.values()]
        orders += [details.order for details in run.details.values()]
        self._last_order: float = max(filter(None, orders), default=0)
        self._turns: list[Turn] = []
        self._open: dict[str, OpenWait] = {}
        self._unsent: dict[str, OpenWait] = {}
        self._ended_waits = 0
        self._calls_begun = 0
        self._busy = 0
        self._holds = 0
        self._changed = asyncio.Event()
        self._driver: asyncio.Task[None] | None = None
        run.when_over(self._abandon)

    def begin_call(self) -> int | None:
        """The job does not suspend until `end_call`. If no other call is under way, it gives a number for `is_alone`."""
        is_first = not self._busy and not self._open
        self._busy += 1
        self._calls_begun += 1
        return self._calls_begun if is_first else None

    def is_alone(self, call: int | None) -> bool:
        """Whether no other call has overlapped with this one."""
        return call == self._calls_begun

    def end_call(self) -> None:
        self._busy -= 1
        self._changed.set()

    async def held(self, work: Awaitable[T]) -> T:
        """Nothing else returns during this, as that could overtake the caller in one run and not in the next."""
        self._holds += 1
        self.begin_call()
        try:
            return await work
        finally:
            self._holds -= 1
            self.end_call()

    def next_order(self) -> float:
        self._last_order += ORDER_GAP
        return self._last_order

    async def turn(self, order: float | None, work: Awaitable[None] | None = None) -> None:
        """Keeps a place in the order while `work` runs, and then waits for it. With no `order` it is the next."""
        # A race waits for its losers to clean up, and holds the others back meanwhile.
        if order is None or has_lost(current_branches()):
            return await self.held(work) if work else None
        turn = Turn(order, self._calls_begun, asyncio.get_running_loop().create_future())
        heapq.heappush(self._turns, turn)
        self.begin_call()
        try:
            if work:
                await work
            turn.is_ready = True
            self._wake_driver()
            await turn.future
        finally:
            self.end_call()
            turn.future.cancel()

    def require_none_open(self) -> None:
        for name, wait in self._open.items():
            if not wait.future.done():
                raise PermanentError(f"The job cannot commit while it waits for {name!r}. Use ctx.race to end a wait.")

    def children_of_losers(self) -> list[str]:
        return [name for name, wait in self._open.items() if has_lost(wait.branches) and name in self._started]

    async def until_over(
        self,
        name: str,
        kind: Kind,
        seconds: float | None,
        child: dict[str, Any] | None = None,
    ) -> bool:
        """Starts the `child` if it is new. It gives false if the wait ended because its `seconds` had passed."""
        require_outside_step(name)
        if has_lost(current_branches()):
            raise asyncio.CancelledError
        if self._run.commit:
            raise PermanentError(f"The job has committed, so it cannot wait for {name!r}.")
        self._run.use_name(name)
        details = self._run.details.get(name)
        has_deadline = bool(details and details.deadline)
        if seconds is not None and (deadline := self._run.steps.get(f"{name}:deadline")):
            seconds = deadline - time.time()

        if end := self._end_of(name, kind):
            order, is_in_time = end
            self._ended_waits += 1
            await self.turn(order)
            return is_in_time

        unsent: dict[str, Any] = {}
        if seconds is not None and not has_deadline:
            unsent["timeoutSeconds"] = min(max(seconds, 0), LONGEST_TIMEOUT)
        if kind == "callback" or (kind == "child" and name not in self.children):
            unsent[kind] = child or name
        # So that a value which is not JSON raises here, and not among the others.
        to_json(unsent)
        return await self._stay_open(name, OpenWait(kind, unsent, has_deadline))

    def _end_of(self, name: str, kind: str) -> tuple[float, bool] | None:
        """The order of a wait that is over, and whether it ended before its deadline."""
        steps, details, child = self._run.steps, self._run.details.get(name), self.children.get(name)
        order = (details.order or 0) if details else 0
        if details and details.timed_out:
            return order, False
        # Jobs that began under release 0.2.0 have their deadlines, and what came of them, among their steps.
        if ended := steps.get(f"{name}:ended"):
            return ended["rank"][0] + ended["rank"][1] * ORDER_GAP, ended["inTime"]
        if kind == "sleep" and not details and steps.get(f"{name}:deadline", float("inf")) <= time.time():
            return order, False
        if kind == "child":
            return (child.settled_order, True) if child and child.settled_order is not None else None
        return (order, True) if name in steps else None

    async def _stay_open(self, name: str, wait: OpenWait) -> bool:
        self._open[name] = wait
        self._calls_begun += 1
        if wait.unsent:
            self._unsent[name] = wait
        self._wake_driver()
        try:
            return await wait.future
        finally:
            del self._open[name]
            self._unsent.pop(name, None)
            self._changed.set()

    def _wake_driver(self) -> None:
        self._run.require_going()
        self._changed.set()
        self._driver = self._driver or asyncio.create_task(self._drive())

    async def _drive(self) -> None:
        lingering = Lingering(self._run, self._child_ids)
        while True:
            await self._until_idle()
            while self._turns and self._turns[0].future.done():
                heapq.heappop(self._turns)
            if self._unsent and not self._run.has_ending:
                await self._send()
            elif self._turns and self._turns[0].is_ready and not self._holds:
                heapq.heappop(self._turns).future.set_result(None)
            elif self._busy or not self._open:
                await self._changed.wait()
            else:
                await asyncio.sleep(GRACE_SECONDS)
                if self._changed.is_set():
                    continue
                if not lingering.is_worthwhile(self._open, self._ended_waits):
                    return self._suspend()
                await self._linger(lingering)

    async def _linger(self, lingering: Lingering) -> None:
        waits = dict(self._open)
        ending = await lingering.look(waits)
        # The handler may have made another call meanwhile, or cancelled the wait.
        if not ending or self._busy or self._changed.is_set() or waits[ending.name].future.done():
            return
        lingering.note_given(ending.name, waits)
        if ending.outcome:
            self.children[ending.name] = ending.outcome
        self._ended_waits += 1
        waits[ending.name].future.set_result(ending.outcome is not None)

    def _suspend(self) -> None:
        groups: dict[object, list[str]] = {}
        for name, wait in self._open.items():
            groups.setdefault(wait.branches if wait.kind == "child" else name, []).append(name)
        standing = Standing(
            list(groups.values()),
            children=len(self._started),
            new_children=len(self._started) - len(self._run.job.children or {}),
            ended_waits=self._ended_waits,
            has_gone_on=self._run.has_gone_on,
        )
        self._run.wind_down({"action": "suspend", **self._run.backend.wake_conditions(self._run.job, standing)})

    async def _until_idle(self) -> None:
        idle_iterations = 0
        while idle_iterations < IDLE_ITERATIONS:
            self._changed.clear()
            await asyncio.sleep(0)
            idle_iterations = 0 if self._changed.is_set() else idle_iterations + 1

    async def _send(self) -> None:
        """In one report, so that children start side by side. If it is refused, all of its waits raise."""
        waits, self._unsent = self._unsent, {}
        try:
            if await self._run.setbacks.go_on(self._run):
                unsent = {name: wait.unsent for name, wait in waits.items() if not wait.future.done()}
                self._started.update(name for name, parts in unsent.items() if "child" in parts)
                self._child_ids |= (await self._run.report(_report_of(unsent))).get("children", {})
                for wait in waits.values():
                    wait.stored_at = time.monotonic()
        except Exception as refusal:
            for wait in waits.values():
                if not wait.future.done():
                    wait.future.set_exception(refusal)

    def _abandon(self) -> None:
        for wait in self._open.values():
            wait.future.cancel()
        for turn in self._turns:
            turn.future.cancel()
        if self._driver:
            self._driver.cancel()


def _report_of(unsent: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "children": [parts["child"] for parts in unsent.values() if "child" in parts],
        "callbacks": [name for name, parts in unsent.items() if "callback" in parts],
        "stepDetails": {
            name: {"timeoutSeconds": parts["timeoutSeconds"]}
            for name, parts in unsent.items()
            if "timeoutSeconds" in parts
        },
    }
