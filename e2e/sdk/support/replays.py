"""Handlers that go on from failures. replays.mjs has the same, and programs.mjs says what a program is."""

import asyncio
import enum
import json
import os
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import httpx2
from jobdock import ChildFailed, PermanentError, WaitTimeout
from pydantic import TypeAdapter, ValidationError


class Reason(enum.Enum):
    FUNDS = "funds"


@dataclass
class Account:
    name: str
    api_key: str


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"The card was declined: {code}")
        self.code, self.reason, self.missing = code, Reason.FUNDS, Decimal("1.10")
        self.account = Account("shop", "hunter2")


def write(journal, **entry):
    """Gives how often it has been written before."""
    with open(journal, "a") as file:
        file.write(json.dumps(entry) + "\n")
    entries = [json.loads(line) for line in Path(journal).read_text().splitlines()]
    return sum(each.get("did") == entry.get("did") for each in entries) - 1


def act(journal, node, path):
    is_first = write(journal, did=node["name"], path=path) == 0
    if node.get("fails") == "always" or (node.get("fails") == "once" and is_first):
        raise Declined(code=node["name"])
    return node["name"]


async def interpret(ctx, input):
    journal, path = input["journal"], []

    async def work(node, seen):
        await asyncio.sleep(node["ms"] / 1000)
        return act(journal, node, seen)

    def post(url):
        urllib.request.urlopen(url, b'"posted"').close()

    async def value_of(node):
        name, seen = node.get("name"), list(path)
        errand = {"journal": journal, "node": node, "path": seen}
        match node["kind"]:
            case "step":
                return await ctx.step(name, lambda: work(node, seen) if node["ms"] else act(journal, node, seen))
            case "child":
                return await ctx.invoke(name, "errand", errand)
            case "map":
                (result,) = await ctx.map(name, "errand", [errand], return_exceptions=True)
                return "failed" if isinstance(result, ChildFailed) else result
            case "sleep":
                return await ctx.sleep(name, node["ms"] / 1000) or name
            case "timeout":
                return await ctx.invoke(name, "unserved", timeout=node["ms"] / 1000)
            case "callback":
                url = await ctx.callback_url(name)
                await ctx.step(f"post {name}", lambda: asyncio.to_thread(post, url))
                return await ctx.wait_for_callback(name)
            case "race":
                branches = {each["name"]: lambda each=each: value_of(each) for each in node["of"]}
                return (await ctx.race(name, **branches))[0]

    async def run(node):
        match node["kind"]:
            case "sequence":
                for part in node["of"]:
                    await run(part)
            case "gather":
                await asyncio.gather(*map(run, node["of"]))
            case "crash":
                if write(journal, did=node["name"], path=[]) == 0:
                    raise (PermanentError if node["isForGood"] else RuntimeError)("A crash.")
            case _:
                try:
                    outcome = await value_of(node)
                except (Declined, ChildFailed, WaitTimeout) as error:
                    assert not isinstance(error, Declined) or error.code == node["name"]
                    outcome = "failed"
                path.append(f"{node['name']}={outcome}")
                if outcome != "failed":
                    write(journal, saw=node["name"])
                elif "fallback" in node:
                    await run(node["fallback"])

    await asyncio.gather(*(ctx.sleep(f"history {n}", 0) for n in range(input["history"])))
    await run(input["program"])
    return path


def raising(error):
    raise error


def call_a_service():
    request = httpx2.Request("GET", "http://service.invalid/", headers={"Authorization": "Bearer hunter2"})
    httpx2.Response(429, headers={"Retry-After": "7"}, json={"a": 1}, request=request).raise_for_status()


def fail_while_handling():
    try:
        return {}["a"]
    except KeyError:
        return int("a")


def errors_and_readings():
    class Local(Exception):
        pass

    group = ExceptionGroup("Both.", [KeyError("a"), Declined(code="b")])
    return [
        (lambda: raising(Declined(code="x")), Declined, lambda e: [e.code, e.reason is Reason.FUNDS, repr(e.missing)]),
        (lambda: raising(Declined(code="y")), Declined, lambda e: e.account.name),
        (lambda: raising(Local("Here.")), Local, lambda e: e.args),
        (lambda: raising(PermanentError("No.", code="c", details={"a": [1]})), PermanentError, lambda e: vars(e)),
        (lambda: {}[1, 2], KeyError, lambda e: e.args[0] == (1, 2)),
        (lambda: open("/no/such/file"), FileNotFoundError, lambda e: [e.errno, e.filename]),
        (lambda: json.loads("{"), json.JSONDecodeError, lambda e: e.pos),
        (lambda: b"\xff".decode(), UnicodeDecodeError, lambda e: e.start),
        (lambda: subprocess.run(["false"], check=True), subprocess.CalledProcessError, lambda e: e.returncode),
        (call_a_service, httpx2.HTTPStatusError, lambda e: [e.response.status_code, e.response.headers["retry-after"]]),
        (call_a_service, httpx2.HTTPStatusError, lambda e: [e.response.json(), e.response.is_client_error]),
        (lambda: SimpleNamespace(url="hunter2").typo, AttributeError, lambda e: e.name),
        (fail_while_handling, ValueError, lambda e: type(e.__context__).__name__),
        (lambda: raising(group), ExceptionGroup, lambda e: [type(each).__name__ for each in e.exceptions]),
        (lambda: TypeAdapter(list[int]).validate_python(["a"]), ValidationError, lambda e: e.errors()[0]["loc"]),
    ]


async def recover(ctx, input):
    def charge():
        return act(input["journal"], {"name": "charge", "fails": "once"}, [])

    match input["how"]:
        case "kinds":
            readings = []
            for index, (work, kind, read) in enumerate(errors_and_readings()):
                try:
                    await ctx.step(f"fail {index}", work)
                except kind as error:
                    readings.append([type(error).__name__, str(error).splitlines()[0], read(error)])
            first = await ctx.step("first", lambda: readings)
            await ctx.wait_for_callback("go")
            return {"first": first, "replayed": readings, "expected": len(errors_and_readings())}
        case "unsaved":
            try:
                await ctx.step("call", call_a_service)
            except httpx2.HTTPStatusError as error:
                await ctx.sleep("pause", 0)
                return error.response.request.headers["authorization"] if error.response.is_error else None
        case "nested":
            return await ctx.step("outer", lambda: ctx.step("inner", lambda: 1))
        case "rethrow":
            try:
                return await ctx.step("charge", charge)
            except Declined:
                await ctx.step("apologize", lambda: write(input["journal"], did="apologize"))
                raise
        case "snooze":
            try:
                return await ctx.step("charge", charge)
            except Declined:
                await ctx.snooze(0)
        case "pool":
            semaphore = asyncio.Semaphore(1)

            async def limited(name, work):
                async with semaphore:
                    return await ctx.step(name, work)

            return await asyncio.gather(limited("charge", charge), limited("other", lambda: "other"))
        case "settled":
            ended = await asyncio.gather(ctx.step("charge", charge), ctx.sleep("a", 0.2), return_exceptions=True)
            return type(ended[0]).__name__
        case "annotate":
            await ctx.step("ask", lambda: ctx.annotate(credits=40, degraded=True, metrics={"missing": 3}))
            try:
                await ctx.step("charge", lambda: ctx.annotate(credits=2) or charge())
            except Declined:
                await ctx.step("invoice", lambda: 1)
            if ctx.attempt == 1:
                os._exit(1)
            await ctx.sleep("pause", 0)
        case "old waits":
            await ctx.sleep("over", 3600)
            try:
                await ctx.wait_for_callback("late", timeout=3600)
            except WaitTimeout:
                await ctx.sleep("nearly over", 3600)
                return "timed out"
        case "group":

            def other():
                time.sleep(0.2)
                return act(input["journal"], {"name": "other"}, [])

            async with asyncio.TaskGroup() as group:
                beside = group.create_task(ctx.step("other", lambda: asyncio.to_thread(other)))
                group.create_task(ctx.step("charge", charge))
            return beside.result()
        case "loser":

            async def loser():
                try:
                    await ctx.sleep("long", 3600)
                except asyncio.CancelledError:
                    await ctx.step("clean up", lambda: write(input["journal"], did="clean up"))
                    raise

            return (await ctx.race("race", loser=loser, winner=lambda: ctx.step("quick", lambda: 1)))[0]
        case "timer":
            try:
                async with asyncio.timeout(0.05):
                    await ctx.step("slow", lambda: write(input["journal"], did="slow") or asyncio.sleep(600))
            except TimeoutError:
                await ctx.sleep("pause", 0)
                return "timed out"


def recover_on_a_thread(ctx, input):
    try:
        how = ctx.step("charge", lambda: act(input["journal"], {"name": "charge", "fails": "once"}, []))
    except Declined:
        how = ctx.step("invoice", lambda: act(input["journal"], {"name": "invoice"}, []))
    ctx.sleep("pause", 0)
    return how


def run_errand(ctx, input):
    try:
        return act(input["journal"], input["node"], input["path"])
    except Declined as error:
        raise PermanentError(str(error)) from None


def add_replays(worker):
    worker.job("program", child_types=["errand", "unserved"], max_attempts=50, backoff_seconds=0)(interpret)
    worker.job("errand", max_attempts=50, backoff_seconds=0)(run_errand)
    worker.job("recover", backoff_seconds=0, credits=5)(recover)
    worker.job("plain_recover")(recover_on_a_thread)
