"""Decides what wakes a suspended job.

Any wait that ends may let the handler go on. But a wake replays every child, so a job with many is woken for several
endings at once, after a pause that is in proportion to that cost. This changes only when the handler learns of an
ending, and never the order.
"""

from dataclasses import dataclass
from typing import Any

MANY_CHILDREN = 32
FIRST_PAUSE_PER_CHILD = 0.01
LONGEST_PAUSE_PER_CHILD = 1.0


@dataclass(frozen=True)
class Standing:
    """How a run stands when its handler can do nothing more."""

    # The open waits. Children share a group unless they are in different branches of a race. Any other is by itself.
    groups: list[list[str]]
    # How many the job has, and how many of them this run has started.
    children: int
    new_children: int
    ended_waits: int
    # Whether this run has done more than replay.
    has_gone_on: bool


@dataclass
class Pace:
    """The job's last pause, and how many of its waits had ended before that."""

    seconds: float = 0
    ended_waits: int | None = None


def at_any_ending(standing: Standing) -> dict[str, Any]:
    return {"waitFor": [name for group in standing.groups for name in group], "waitMode": "any"}


def paced(standing: Standing, pace: Pace) -> dict[str, Any]:
    if not (seconds := _next_pause(standing, pace)):
        return at_any_ending(standing)
    if len(standing.groups) == 1:
        return {"waitFor": standing.groups[0], "waitMode": "all", "delaySeconds": seconds}
    # The other waits must still wake the job at once, so the child that was started last stands for its group.
    return {"waitFor": [group[-1] for group in standing.groups], "waitMode": "any", "delaySeconds": seconds}


def _next_pause(standing: Standing, pace: Pace) -> float | None:
    is_quiet = pace.ended_waits == standing.ended_waits
    pace.ended_waits = standing.ended_waits
    largest_group = max(map(len, standing.groups))
    if standing.has_gone_on:
        # A handler that starts a little after each ending is waiting for the next one.
        started = min(standing.new_children, largest_group)
        pace.seconds = started * FIRST_PAUSE_PER_CHILD if started >= MANY_CHILDREN else 0
        return pace.seconds
    # While nothing ends, waiting for the next ending costs nothing, and pause after pause would.
    if is_quiet or largest_group == 1:
        return None
    doubled = max(2 * pace.seconds, standing.children * FIRST_PAUSE_PER_CHILD)
    pace.seconds = min(doubled, standing.children * LONGEST_PAUSE_PER_CHILD)
    return pace.seconds
