"""Lets the scenarios call a Python client. Each line of stdin is a call as TypeScript would write it."""

import asyncio
import inspect
import json
import sys
from collections.abc import Iterator

import jobdock
from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import to_json


def as_python(options):
    return {to_snake(key): as_python(value) if key == "dedupe" else value for key, value in options.items()}


def as_bytes_if_buffer(value):
    return bytes(value["data"]) if isinstance(value, dict) and value.get("type") == "Buffer" else value


async def call(function, arguments):
    positional = [p for p in inspect.signature(function).parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    options = arguments.pop() if len(arguments) > len(positional) else {}
    answer = function(*arguments, **as_python(options))
    if isinstance(answer, Iterator):
        answer = one_by_one(answer)
    if not inspect.isasyncgen(answer):
        return await answer if inspect.isawaitable(answer) else answer
    if function.__name__ == "events":
        return await anext(event async for event in answer if event.job and event.job.terminal)
    return [each async for each in answer]


async def one_by_one(values):
    for value in values:
        yield value


async def main(client_class, options):
    client = getattr(jobdock, client_class)(**as_python(json.loads(options)))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            arguments = [as_bytes_if_buffer(argument) for argument in arguments]
            function = jobdock.verify_webhook if name == "verifyWebhook" else getattr(client, to_snake(name))
            answer = {"value": await call(function, arguments)}
        except (jobdock.JobdockError, TypeError, ValueError) as error:
            fields = {to_camel(key): value for key, value in vars(error).items()}
            answer = {"error": {"name": type(error).__name__, "message": str(error), **fields}}
        print(to_json(answer, by_alias=True).decode(), flush=True)


asyncio.run(main(*sys.argv[1:]))
