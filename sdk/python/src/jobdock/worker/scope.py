"""Where in a handler a call of the context is made."""

import time
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from typing import Any

from ..errors import PermanentError


@dataclass(eq=False)
class Branch:
    """Of a race."""

    has_lost: bool = False


@dataclass(slots=True)
class Step:
    """What has come of a step so far. Its work runs inside `with step`, where an exception becomes its `error`."""

    name: str
    value: Any = None
    error: Exception | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    _token: Token["Step | None"] = field(init=False, repr=False)
    is_working: bool = False
    duration_ms: int = 0
    _began_at: float = field(init=False, repr=False)

    def __enter__(self) -> None:
        self.is_working = True
        self._began_at = time.perf_counter()
        self._token = _step.set(self)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        self.is_working = False
        self.duration_ms = int((time.perf_counter() - self._began_at) * 1000)
        _step.reset(self._token)
        if isinstance(error, Exception):
            self.error = error
        return isinstance(error, Exception)

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


_step: ContextVar[Step | None] = ContextVar("step", default=None)
_branches: ContextVar[tuple[Branch, ...]] = ContextVar("branches", default=())


def current_step() -> Step | None:
    step = _step.get()
    return step if step and step.is_working else None


def require_outside_step(name: str) -> None:
    """A saved step does not run again, so a replay would never come to a call inside it."""
    if step := current_step():
        raise PermanentError(f"The step {step.name!r} waits for {name!r}. Move that call out of the step.")


def enter_branch(branch: Branch) -> None:
    """For the rest of the calling task."""
    _branches.set((*_branches.get(), branch))


def current_branches() -> tuple[Branch, ...]:
    return _branches.get()


def has_lost(branches: tuple[Branch, ...]) -> bool:
    return any(branch.has_lost for branch in branches)
