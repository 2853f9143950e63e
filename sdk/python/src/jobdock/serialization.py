"""Turning Python's values into what the server takes."""

import json
from typing import Any

from pydantic_core import to_jsonable_python

LONGEST_TEXT = 65_536

_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=to_jsonable_python)


def to_json(value: Any) -> str:
    """Also takes models, dataclasses, times, UUIDs and whatever else Pydantic can write."""
    return _encoder.encode(value)


def as_json_has_it(value: Any) -> Any:
    """What the value will be when it comes back from the server."""
    return json.loads(to_json(value))


def shortened(text: str) -> str:
    """For errors and logs, which must never be refused for their length."""
    return text[:LONGEST_TEXT]
