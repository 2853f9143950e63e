"""Brings the server's job types in line with a worker's."""

import inspect
from typing import Any

from ..api import log, path
from ..blocking_client import Client
from ..definition import JobDefinition
from ..errors import NotFound
from ..options import TypeSettings, as_fields


def sync_type(client: Client, name: str, settings: TypeSettings, definition: JobDefinition[Any, Any] | None) -> None:
    """Leaves the keys that the code does not name, which an operator may have set."""
    route = path("job-types", name)
    try:
        stored = client.request("GET", route)
    except NotFound:
        stored = None
    fields: dict[str, Any] = {}
    if definition and (schema := definition.input_schema()):
        fields["inputSchema"] = schema
    if definition and (docstring := inspect.getdoc(definition.handler)) and not (stored and stored["description"]):
        fields["description"] = docstring
    saved = client.request("PATCH" if stored else "PUT", route, fields | as_fields(settings))
    for warning in saved["warnings"]:
        log.warning("%s", warning)
