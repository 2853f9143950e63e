"""Steers generated requests to things that exist, and away from what the run itself needs."""

import json
import os
import zlib

import schemathesis

REAL = json.loads(os.environ["REAL_IDS"])
SPARE = json.loads(os.environ["SPARE_IDS"])
# Encoded, this fits a URL's 64 KiB. The HTTP server refuses a longer one before Jobdock sees it.
LONGEST_QUERY_VALUE = 4000


@schemathesis.hook
def before_call(context, case, kwargs):
    draw = zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())
    path = case.path_parameters or {}
    for arguments in (path, case.query, case.body):
        if not isinstance(arguments, dict):
            continue
        # A made-up name only ever meets a refusal, so three in four give way to a real one.
        if draw % 4:
            for name in arguments.keys() & REAL.keys():
                arguments[name] = REAL[name][draw // 4 % len(REAL[name])]
        if is_long_wait(arguments.get("wait")):
            arguments["wait"] = 0

    if isinstance(case.query, dict):
        case.query.update(
            {name: value[:LONGEST_QUERY_VALUE] for name, value in case.query.items() if isinstance(value, str)}
        )

    if case.method.upper() == "DELETE" or case.operation.label == "PATCH /v1/workspaces/{workspaceId}":
        path.update({name: SPARE[name] for name in path.keys() & SPARE.keys()})


@schemathesis.hook
def filter_failure(context, failure, case, response):
    """The schema is that of the whole job, and `fields` asks to leave keys out."""
    names_fields = any(isinstance(part, dict) and part.get("fields") is not None for part in (case.query, case.body))
    misses_key = "is a required property" in failure.message
    return not (names_fields and misses_key and "jobId" in failure.instance)


def is_long_wait(value):
    try:
        return 0 < float(value) <= 50
    except (TypeError, ValueError, OverflowError):
        return False
