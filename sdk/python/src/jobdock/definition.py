"""A job type, as a decorated function describes it."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter

from .serialization import to_json

Input = TypeVar("Input")
Result = TypeVar("Result")

LOOKS_AROUND_OR_BACK = re.compile(r"\(\?<?[=!]|\\[1-9]")


class JobDefinition(Generic[Input, Result]):
    """Pass it in place of a type's name, and a type checker knows the input and the result."""

    def __init__(self, type: str, handler: Callable[[Any, Input], Any]) -> None:
        if len(inspect.signature(handler).parameters) < 2:
            raise TypeError(f"The handler of {type} must take two arguments, the context and the input.")
        if list(inspect.signature(handler).parameters)[1] in ("ctx", "context"):
            raise TypeError(f"The handler of {type} must take the context first, and the input second.")
        self.type = type
        self.handler = handler
        self.is_async = inspect.iscoroutinefunction(handler)

    def read_input(self, value: Any) -> Input:
        read: Input = self._input.validate_json(to_json(value)) if self._input else value
        return read

    def read_result(self, value: Any) -> Result:
        read: Result = self._result.validate_json(to_json(value)) if self._result else value
        return read

    def input_schema(self) -> dict[str, Any] | None:
        return self._input and _without_slow_patterns(self._input.json_schema())

    # These are worked out at first use, since an annotation may name a class that is defined further down.
    @cached_property
    def _input(self) -> TypeAdapter[Any] | None:
        return self._adapter_for(list(inspect.signature(self.handler).parameters)[1])

    @cached_property
    def _result(self) -> TypeAdapter[Any] | None:
        return self._adapter_for("return")

    def _adapter_for(self, name: str) -> TypeAdapter[Any] | None:
        annotation = get_type_hints(self.handler, include_extras=True).get(name, Any)
        return None if annotation in (Any, type(None)) else TypeAdapter(annotation)


def name_of(job_type: "str | JobDefinition[Any, Any]") -> str:
    return job_type if isinstance(job_type, str) else job_type.type


def _without_slow_patterns(schema: Any) -> Any:
    """The server refuses patterns that cannot run in linear time. The worker still checks them."""
    if isinstance(schema, list):
        return [_without_slow_patterns(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_slow_patterns(part)
        for key, part in schema.items()
        if not (key == "pattern" and isinstance(part, str) and LOOKS_AROUND_OR_BACK.search(part))
    }
