"""Keeps a run going through a short wait, where suspending would cost a long replay.

The handler must see what a replay would show it. So it is given one ending at a time, when it can do nothing else, and
only when no other open wait can have ended earlier. Its steps keep orders below those of all such endings.
"""

import asyncio
import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from ..errors import JobdockError
from ..models import Outcome
from .open_wait import OpenWait
from .run import Run

# A shorter replay costs less than lingering does.
FEWEST_ENDED_WAITS = 16
SECONDS_PER_ENDED_WAIT = 0.02
LONGEST_SECONDS = 10
# Each is asked for by itself.
MOST_CHILDREN = 8
# For a child to start, as it may need the very place that its parent takes up under a cap.
PATIENCE_SECONDS = 0.25
LONGEST_PAUSE = 0.25
ANSWER_SECONDS = 1
# The server rounds a deadline, and its clock may run faster.
CLOCK_MARGIN = 0.05


class Ending(NamedTuple):
    name: str
    # A sleep has none.
    outcome: Outcome | None


class Lingering:
    def __init__(self, run: Run, child_ids: Mapping[str, str]) -> None:
        self._run = run
        self._child_ids = child_ids
        # Children that have settled, but that the handler has not been given.
        self._settled: dict[str, Outcome] = {}
        # When the handler went on from one child while others were open.
        self._left_others_at = math.inf
        self._has_given_up = False

    def is_worthwhile(self, waits: Mapping[str, OpenWait], ended_waits: int) -> bool:
        if ended_waits < FEWEST_ENDED_WAITS or self._has_given_up or self._run.has_ending:
            return False
        now = time.monotonic()
        if sleep := _lone_sleep(waits):
            until = max(sleep.latest_deadline, now)
        # A replay lets all the branches whose children have ended go on side by side, which is better for slow ones.
        elif self._can_follow(waits) and now - self._left_others_at < PATIENCE_SECONDS:
            until = now
        else:
            return False
        allowed = min(ended_waits * SECONDS_PER_ENDED_WAIT, LONGEST_SECONDS)
        is_short = until - _newest(waits) <= allowed
        return is_short and self._run.backend.may_linger(self._run.job, until - self._run.began_at)

    async def look(self, waits: Mapping[str, OpenWait]) -> Ending | None:
        """Gives the first of the waits to end, if that comes within a moment."""
        self._left_others_at = math.inf
        if sleep := _lone_sleep(waits):
            await asyncio.sleep(min(sleep.latest_deadline - time.monotonic(), LONGEST_PAUSE))
            return Ending(next(iter(waits)), None) if time.monotonic() >= sleep.latest_deadline else None

        children = _children_among(waits)
        if not any(name in self._settled for name in children):
            await asyncio.sleep(min((time.monotonic() - _newest(waits)) / 2, LONGEST_PAUSE))
        is_overdue = time.monotonic() - _newest(waits) > PATIENCE_SECONDS
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                unsettled = await self._read(children)
        except (JobdockError, TimeoutError):
            self._has_given_up = True
            return None
        if not (settled := [name for name in children if name in self._settled]):
            self._has_given_up = is_overdue and all(outcome.status == "pending" for outcome in unsettled)
            return None
        first = min(settled, key=lambda name: self._settled[name].settled_order or 0)
        return Ending(first, self._settled[first]) if self._can_follow(waits) else None

    def note_given(self, name: str, waits: Mapping[str, OpenWait]) -> None:
        self._settled.pop(name, None)
        if len(_children_among(waits)) > 1:
            self._left_others_at = time.monotonic()

    def _can_follow(self, waits: Mapping[str, OpenWait]) -> bool:
        """Whether only a child's ending can have ended any of them. Nothing but a claim tells of the other ways."""
        if len(waits) > MOST_CHILDREN or not _children_among(waits):
            return False
        soon = time.monotonic() + CLOCK_MARGIN
        return all(wait.kind != "callback" and wait.earliest_deadline > soon for wait in waits.values())

    async def _read(self, names: list[str]) -> list[Outcome]:
        """Gives those that are open. Each was read after the others had settled, so it will come after them."""
        backend, job = self._run.backend, self._run.job
        while True:
            names = [name for name in names if name not in self._settled]
            outcomes = [await backend.outcome(job, self._child_ids[name]) for name in names]
            news = {name: outcome for name, outcome in zip(names, outcomes, strict=True) if outcome.settled}
            if not news:
                return outcomes
            self._settled |= news


def _lone_sleep(waits: Mapping[str, OpenWait]) -> OpenWait | None:
    first = next(iter(waits.values()))
    return first if len(waits) == 1 and first.kind == "sleep" else None


def _children_among(waits: Mapping[str, OpenWait]) -> list[str]:
    return [name for name, wait in waits.items() if wait.kind == "child"]


def _newest(waits: Mapping[str, OpenWait]) -> float:
    return max(wait.stored_at for wait in waits.values())
