"""The failures that a run has given to its handler: of steps, of children and of waits.

Once the handler has gone on from one, every later run must meet it again. Until then nothing has come of it, and the
next attempt or retry may do better.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..openapi import SavedStepDetails
from .saved_errors import describe_failure

if TYPE_CHECKING:
    from .run import Run

# For an error that nothing catches to make its way out of the handler, past `async with` and `finally`.
UNWINDING_SECONDS = 0.02
UNWINDING_ITERATIONS = 10


@dataclass
class Setback:
    name: str
    # What the handler was given. A rejected review gives none.
    errors: list[BaseException]
    # False for a step's failure that the server has not heard of. `details` are to be saved with it.
    is_saved: bool = True
    details: dict[str, Any] = field(default_factory=dict)
    is_handled: bool = False

    def unsaved_details(self) -> dict[str, Any]:
        return {} if self.is_saved else {**self.details, "failure": describe_failure(self.name, self.errors[0])}


class Setbacks:
    """It does not hold on to its run, as every job would then be left for the collector of cycles."""

    def __init__(self, saved: Mapping[str, SavedStepDetails]) -> None:
        self._saved = saved
        self._by_error: dict[int, Setback] = {}
        self.unhandled: dict[str, Setback] = {}

    @cached_property
    def _saving(self) -> asyncio.Lock:
        return asyncio.Lock()

    def add(self, setback: Setback) -> None:
        saved = self._saved.get(setback.name)
        setback.is_handled = bool(saved and saved.handled)
        self._by_error |= {id(error): setback for error in setback.errors}
        if not setback.is_handled:
            self.unhandled[setback.name] = setback

    async def go_on(self, run: "Run") -> bool:
        """Call this before anything new, which may be the handler's answer to a failure. It says whether to begin."""
        if not (setbacks := list(self.unhandled.values())):
            return not run.has_ending

        # The caller may be another branch, which only took over the failed one's place in a semaphore.
        await asyncio.sleep(UNWINDING_SECONDS)
        for _ in range(UNWINDING_ITERATIONS):
            await asyncio.sleep(0)
        async with self._saving:
            setbacks = [each for each in setbacks if not each.is_handled]
            if setbacks and not run.has_ending:
                details = {each.name: {**each.unsaved_details(), "handled": True} for each in setbacks}
                # Even if the caller is cancelled, the server stores what has been sent.
                await asyncio.shield(self._save(run, setbacks, details))
        return not run.has_ending

    async def _save(self, run: "Run", setbacks: list[Setback], details: dict[str, Any]) -> None:
        await run.report({"stepDetails": details})
        for setback in setbacks:
            setback.is_saved = setback.is_handled = True
            self.unhandled.pop(setback.name, None)

    def unsaved(self) -> list[Setback]:
        return [setback for setback in self.unhandled.values() if not setback.is_saved]

    def among(self, error: BaseException) -> Iterator[Setback]:
        """The failures that the handler has let out as this error."""
        unseen, seen = [error], set[int]()
        while unseen:
            error = unseen.pop()
            if id(error) in seen:
                continue
            seen.add(id(error))
            if setback := self._by_error.get(id(error)):
                yield setback
            elif isinstance(error, BaseExceptionGroup):
                unseen += reversed(error.exceptions)
            elif error.__cause__:
                unseen.append(error.__cause__)
