"""Submitting a job inside your own transaction, so that it exists only if that commits."""

import inspect
from collections.abc import Mapping
from typing import Any, Unpack

from .definition import JobDefinition, name_of
from .options import SubmitOptions, as_fields
from .serialization import to_json
from .tracing import current_traceparent

STATEMENT = "select cast(jobdock.submit({workspace}, {type}, cast({input} as jsonb), cast({options} as jsonb)) as text)"


def submit(
    connection: Any,
    workspace: str,
    type: str | JobDefinition[Any, Any],
    input: Any = None,
    **options: Unpack[SubmitOptions],
) -> str:
    """Gives the job's id. `connection` is psycopg's connection or cursor, or SQLAlchemy's connection or session."""
    if inspect.iscoroutinefunction(connection.execute):
        raise TypeError("This connection is asynchronous, so it needs jobdock.sql.submit_async.")
    return _job_id(_execute(connection, workspace, name_of(type), input, options).fetchone())


async def submit_async(
    connection: Any,
    workspace: str,
    type: str | JobDefinition[Any, Any],
    input: Any = None,
    **options: Unpack[SubmitOptions],
) -> str:
    """The same for the asynchronous classes of those libraries."""
    row = (await _execute(connection, workspace, name_of(type), input, options)).fetchone()
    return _job_id(await row if inspect.isawaitable(row) else row)


def _execute(connection: Any, workspace: str, job_type: str, input: Any, options: SubmitOptions) -> Any:
    values = {
        "workspace": workspace,
        "type": job_type,
        "input": to_json({} if input is None else input),
        "options": to_json({"traceparent": current_traceparent(), **as_fields(options)}),
    }
    if not any(base.__module__.startswith("sqlalchemy.") for base in type(connection).__mro__):
        return connection.execute(STATEMENT.format_map({name: f"%({name})s" for name in values}), values)
    from sqlalchemy import text

    return connection.execute(text(STATEMENT.format_map({name: f":{name}" for name in values})), values)


def _job_id(row: Any) -> str:
    return str(next(iter(row.values() if isinstance(row, Mapping) else row)))
