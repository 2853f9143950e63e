"""Calls a job's handler, of either kind."""

import asyncio
import inspect
from typing import Any

from pydantic import ValidationError

from ..definition import JobDefinition
from ..errors import PermanentError
from .blocking_context import BlockingContext
from .context import Context
from .handler_thread import HandlerThread
from .run import Run


async def call_handler(definition: JobDefinition[Any, Any], run: Run) -> Any:
    input = _read_input(definition, run.job.input)
    for index, dependency in enumerate(dependencies := run.job.dependencies or []):
        if dependency.truncated:
            dependencies[index] = await run.backend.outcome(run.job, dependency.job_id)
    if definition.is_async:
        return await definition.handler(Context(run), input)

    thread = HandlerThread()
    context = BlockingContext(run, thread)
    result = await thread.call(lambda: definition.handler(context, input))
    if inspect.iscoroutine(result) or asyncio.isfuture(result):
        raise PermanentError(f"The handler of {definition.type} gave a coroutine, so it must be an async def.")
    return result


def _read_input(definition: JobDefinition[Any, Any], value: Any) -> Any:
    try:
        return definition.read_input(value)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(["input", *map(str, first["loc"])])
        raise PermanentError(f"{place} does not fit the handler's type: {first['msg']}", code="invalid_input") from None
