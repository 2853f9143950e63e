"""How an exception fails an attempt."""

import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..errors import HandlerError, RetryAfter
from ..serialization import shortened
from .tracebacks import own_traceback

if TYPE_CHECKING:
    from .setbacks import Setback

# As much as a timeline shows.
LONGEST_STEP_ERROR = 4000


def failure_report(error: BaseException, cause: "Setback | None" = None) -> dict[str, Any]:
    """`cause` is the step, child or wait that the error came from."""
    # A TaskGroup wraps what its first task raised.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    report = {"action": "fail", "traceback": own_traceback(error), **_account_of(error)}
    if cause:
        report["errorDetails"].setdefault("step", cause.name)
    if cause and not cause.is_saved:
        failure = {"error": message_of(cause.errors[0])[:LONGEST_STEP_ERROR]}
        report["stepDetails"] = {cause.name: {"failure": failure, "durationMs": cause.details["durationMs"]}}
    return report


def _account_of(error: BaseException) -> dict[str, Any]:
    if not isinstance(error, HandlerError):
        # The message comes first, since a list shows only the beginning.
        return {
            "error": shortened(message_of(error)),
            "errorDetails": {"exception": type(error).__name__},
            "logs": [shortened("".join(traceback.format_exception(error)).rstrip())],
        }
    account = {
        "error": shortened(str(error)),
        "errorDetails": {**error.details, "code": error.code},
        "retry": error.retry,
    }
    if isinstance(error, RetryAfter):
        account["retryAfterSeconds"] = max(error.seconds, 0)
    return account


def message_of(error: BaseException) -> str:
    message = ""
    with suppress(Exception):
        # A KeyError's message is only the key.
        message = repr(error) if isinstance(error, KeyError) else str(error)
    return message or type(error).__name__
