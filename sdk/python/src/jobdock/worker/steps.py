"""Carries out a step, or gives what came of it in an earlier run."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeGuard

from ..errors import InvalidValue, PermanentError
from ..serialization import as_json_has_it
from ..values.codec import SCALARS, Codec
from .run import Run
from .saved_errors import rebuild_error
from .scope import Step, current_branches, has_lost
from .setbacks import Setback
from .waits import Waits


class Steps:
    def __init__(self, run: Run, waits: Waits) -> None:
        self._run = run
        self._waits = waits

    def has_ended(self, name: str) -> bool:
        details = self._run.details.get(name)
        return name in self._run.steps or bool(details and details.failure)

    async def replay(self, name: str) -> Step:
        step = Step(name, self._run.steps.get(name))
        if not (details := self._run.details.get(name)):
            return step
        await self._waits.turn(details.order)
        if details.annotations:
            self._run.adopt(details.annotations.model_dump(by_alias=True, exclude_none=True))
        if details.failure and name not in self._run.steps:
            step.error = rebuild_error(name, details.failure)
            self._run.setbacks.add(Setback(name, [step.error]))
        return step

    async def perform(self, name: str, work: Callable[[], object], codec: Codec | None) -> Step:
        step = Step(name)
        call = self._waits.begin_call()
        try:
            if self._run.setbacks.unhandled:
                await self._run.begin_something_new()
            if self._run.is_in_handlers_task():
                await self._work(step, work, codec, call)
            else:
                await self._beside_siblings(self._work_in_own_task(step, work, codec))
        finally:
            self._waits.end_call()
        return step

    async def _work(self, step: Step, work: Callable[[], object], codec: Codec | None, call: int | None) -> None:
        self._run.begin_step()
        try:
            try:
                with step:
                    value = work()
                    step.value = await value if _is_awaitable(value) else value
            except asyncio.CancelledError:
                self._note_cancel(step)
                raise
            await self.end(step, codec, None if self._waits.is_alone(call) else self._waits.next_order())
        finally:
            self._run.end_step()

    async def _work_in_own_task(self, step: Step, work: Callable[[], object], codec: Codec | None) -> None:
        with self._run.cancelling_this_task():
            # It never counts as alone, since the caller's siblings may not have begun yet.
            await self._work(step, work, codec, call=None)

    async def _beside_siblings(self, working: Coroutine[Any, Any, None]) -> None:
        """A TaskGroup cancels the others when one fails. As in a gather, their steps are first finished and saved."""
        task = asyncio.create_task(working)
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            if self._run.is_over or has_lost(current_branches()) or not self._run.setbacks.unhandled:
                task.cancel()
            await asyncio.wait([task])
            raise

    async def end(self, step: Step, codec: Codec | None, order: float | None = None) -> None:
        """Saves the value of a step whose work is done. A failure is saved only if the handler goes on from it."""
        details: dict[str, Any] = {"durationMs": step.duration_ms}
        if order:
            details["order"] = order
        if step.annotations:
            details["annotations"] = step.annotations
        await self._waits.turn(order, self._save(step, codec, details) if step.error is None else None)
        if step.error is not None:
            self._run.setbacks.add(Setback(step.name, [step.error], is_saved=False, details=details))
        if step.annotations:
            self._run.adopt(step.annotations)

    async def _save(self, step: Step, codec: Codec | None, details: dict[str, Any]) -> None:
        try:
            step.value = _as_step_value(step, codec)
            await self._run.report({"steps": {step.name: step.value}, "stepDetails": {step.name: details}})
        except Exception as refusal:
            step.error = refusal

    def _note_cancel(self, step: Step) -> None:
        """If a timer of the handler's has cancelled the step, a replay must meet the same timeout."""
        self._run.annotate(step.annotations)
        if not self._run.has_ending and not has_lost(current_branches()):
            error = TimeoutError(f"The handler cancelled the step {step.name!r}.")
            details = {"order": self._waits.next_order(), "durationMs": step.duration_ms}
            self._run.setbacks.add(Setback(step.name, [error], is_saved=False, details=details))


def _is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    return type(value) not in SCALARS and inspect.isawaitable(value)


def _as_step_value(step: Step, codec: Codec | None) -> Any:
    try:
        return as_json_has_it(codec.write(step.value) if codec and not codec.is_json_type else step.value)
    except InvalidValue as refusal:
        raise InvalidValue(f"The step {step.name!r} cannot be saved. {refusal}", code=refusal.code) from None
    except (TypeError, ValueError) as cause:
        message = f"The value of the step {step.name!r} is not JSON: {cause}"
        raise PermanentError(message, code="invalid_result") from cause
