"""The scenarios' worker. handlers.mjs has the same handlers. See languages.mjs for its arguments."""

import asyncio
import json
import os
import sys
import time
from datetime import date

from jobdock import BatchItem, ChildFailed, Client, PermanentError, RetryAfter, WaitTimeout, Worker
from jobdock.testing import run_job
from long_flows import add_long_flows
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel, to_snake
from replays import add_replays

trace.set_tracer_provider(TracerProvider())
options = json.loads(os.environ.get("WORKER_OPTIONS", "{}"))
stalls_at = options.pop("stallsAt", None)
worker = Worker(**{to_snake(name): value for name, value in options.items()})
seen = set()


def mark(what):
    """Tells the test what really ran."""
    os.write(1, f"{what}\n".encode())


async def reach(place):
    mark(place)
    if place == stalls_at:
        await asyncio.sleep(600)
    return place


class Greeting(BaseModel, strict=True):
    name: str = Field(min_length=1, pattern="^[A-Z]")
    times: int = 1
    on: date | None = None


@worker.job("greet", tool=True, description="Greets.")
async def greet(ctx, input: Greeting):
    return {"text": f"Hello {input.name}. " * input.times}


@worker.job("echo")
async def echo(ctx, input):
    for percent in range(41):
        ctx.progress(percent, stage="echoing", message=f"at {percent}")
    ctx.log("a line")
    ctx.annotate(metrics={"echoes": 1}, credits=0.5)
    ctx.annotate(credits=1.5)
    return {"input": input, "ref": ctx.ref, "dependencies": [each.result for each in ctx.dependencies]}


@worker.job("fail", max_attempts=2, backoff_seconds=0)
async def fail(ctx, input):
    match input["how"]:
        case "permanently":
            raise PermanentError("No such order.", code="no_order", details={"order": 7})
        case "later":
            raise RetryAfter("3600")
        case "with odd text":
            raise PermanentError("half \ud83d and \0")
        case "with no JSON":
            return float("nan")
        case "with too much":
            return "x" * input["bytes"]
        case "with one name twice":
            await ctx.step("same", lambda: 1)
            await ctx.step("same", lambda: 2)
        case "with a wait in a step":
            await ctx.step("outer", lambda: ctx.sleep("inner", 1))
        case "with a wait after commit":
            await ctx.commit()
            await ctx.sleep("late", 1)
        case "with a commit beside a wait":
            await asyncio.gather(ctx.sleep("open", 60), ctx.commit())
        case "with a foreign child":
            await ctx.invoke("child", "echo")
    raise ValueError(f"Attempt {ctx.attempt} broke.")


@worker.job("nap")
async def nap(ctx, input):
    if input.get("commits"):
        await ctx.commit()
    ctx.progress(10)
    mark("asleep")
    try:
        await asyncio.sleep(input["seconds"])
    except asyncio.CancelledError:
        mark("stopped")
        raise
    mark("awake")
    return "z" * input.get("resultBytes", 0)


@worker.job("block")
async def block(ctx, input):
    time.sleep(input["seconds"])  # noqa: ASYNC251


@worker.job("snooze")
async def snooze(ctx, input):
    mark("run")
    if time.time() < await ctx.step("until", lambda: time.time() + 1):
        await ctx.snooze(1)


@worker.job("snooze_once")
async def snooze_once(ctx, input):
    if ctx.job_id not in seen:
        seen.add(ctx.job_id)
        await ctx.snooze(60)


@worker.job("shout_file")
async def shout_file(ctx, input):
    content = await ctx.read_file(ctx.input_file_ids[0])
    await ctx.upload_file(content.upper(), name="loud.txt")


@worker.job("save_later")
async def save_later(ctx, input):
    mark("asleep")
    await asyncio.sleep(input["seconds"])
    await asyncio.gather(ctx.upload_file(b"late", name="late.txt"), ctx.step("saved", lambda: 1))


@worker.job("steps", backoff_seconds=0)
async def steps(ctx, input):
    values = []
    for name in input:
        values.append(await ctx.step(name, lambda name=name: reach(f"in {name}")))
        await reach(f"after {name}")
    return values


def read_label():
    return json.loads("<html>")


@worker.job("shipping", max_attempts=1)
async def shipping(ctx, input):
    async def label():
        await asyncio.sleep(0.1)
        return read_label()

    await ctx.step("pack", lambda: asyncio.sleep(0.2, "packed"))
    await ctx.step("label", label)


@worker.job("square", max_attempts=1)
async def square(ctx, input):
    if input < 0:
        raise ValueError(f"{input} is negative.")
    return input * input


@worker.job("pad")
async def pad(ctx, input):
    return "x" * input


@worker.job("family", child_types=[square, pad, "unserved"], max_attempts=1)
async def family(ctx, input):
    match input["how"]:
        case "invoke":
            return await ctx.invoke("one", square, input["n"], ref="only")
        case "map":
            inputs = [BatchItem(n, ref=f"n{n}") for n in input["ns"]]
            results = await ctx.map("all", square, inputs, return_exceptions=input.get("tolerant", False))
            return [each.outcome.error if isinstance(each, ChildFailed) else each for each in results]
        case "large":
            texts = await asyncio.gather(*(ctx.invoke(f"pad {n}", pad, 600_000) for n in range(3)))
            return [len(text) for text in texts]
        case "gather":
            return await asyncio.gather(
                ctx.invoke("left", "unserved", "left"), ctx.invoke("right", "unserved", "right")
            )
        case "race":
            calls = [asyncio.ensure_future(ctx.invoke(name, "unserved", name)) for name in ("left", "right")]
            done, _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            await ctx.wait_for_callback("go")
            return done.pop().result()
        case "ctx.race":

            async def slow():
                await ctx.sleep("first", 0.1)
                await ctx.step("slow", lambda: asyncio.sleep(2))
                mark("the loser went on")

            child, quick = lambda: ctx.invoke("child", "unserved"), lambda: ctx.sleep("second", 0.11)
            winner, _ = await ctx.race("race", slow=slow, child=child, quick=quick)
            await asyncio.sleep(0.1)
            mark(winner)
            await ctx.sleep("again", 0.1)
            return winner
        case "timeout":
            try:
                return await ctx.invoke("slow", "unserved", timeout=1)
            except WaitTimeout:
                await ctx.sleep("pause", 0.1)
                return "timed out"


@worker.job("siblings", backoff_seconds=0)
async def siblings(ctx, input):
    async def slow():
        mark("slow")
        try:
            await asyncio.sleep(input["seconds"])
        finally:
            mark("slow ended")

    async def hasty():
        if ctx.job_id in seen:
            return
        seen.add(ctx.job_id)
        if input["how"] == "snooze":
            await ctx.snooze(0)
        raise ValueError("Too hasty.")

    async def late():
        await asyncio.sleep(0.2)
        if input.get("commits"):
            await ctx.commit()

    await asyncio.gather(ctx.step("slow", slow), ctx.step("hasty", hasty), late())


@worker.job("sleep")
async def sleep(ctx, input):
    try:
        await ctx.sleep("pause", input["seconds"])
    except Exception:  # noqa: BLE001
        mark("caught")
    mark("awake")


@worker.job("ask", child_types=["check"])
async def ask(ctx, input):
    return (await ctx.review("check", "check", input)).model_dump(by_alias=True)


@worker.job("call_back")
async def call_back(ctx, input):
    mark(await ctx.callback_url("answer"))
    return await ctx.wait_for_callback("answer", timeout=input.get("timeout"))


@worker.job("traced")
async def traced(ctx, input):
    return f"{trace.get_current_span().get_span_context().trace_id:032x}"


if "NEW_TYPE" in os.environ:
    worker.job(os.environ["NEW_TYPE"])(lambda ctx, input: None)
add_replays(worker)
add_long_flows(worker)
worker.define("check", manual=True)
worker.define("unserved")


# Only Python has handlers that run on a thread.


@worker.job("plain_flow", child_types=["square"])
def plain_flow(ctx, input):
    first = ctx.step("first", lambda: mark("first") or 3)
    ctx.sleep("pause", 0.1)
    ctx.log("rested")
    return [ctx.invoke("one", square, first), ctx.map("all", square, [1, 2])]


@worker.job("plain_spin")
def plain_spin(ctx, input):
    try:
        mark("spinning")
        while True:
            if input.get("rests"):
                ctx.stopping.wait(600)
    finally:
        ctx.log("Cleaning up.")
        time.sleep(0.05)
        mark("stopped")


@worker.job("on_a_thread")
async def on_a_thread(ctx, input):
    mark("asleep")
    await asyncio.to_thread(time.sleep, 600)


match sys.argv[1:]:
    case ["sync"]:
        worker.sync_types()
    case ["try", job]:
        job_type, input, given = json.loads(job)
        trial = vars(run_job(globals()[job_type], input, **given))
        print(json.dumps({to_camel(key): value for key, value in trial.items()}, default=str))
    case ["submit"]:
        with trace.get_tracer("test").start_as_current_span("order") as span:
            print(Client().submit(traced).job_id, f"{span.get_span_context().trace_id:032x}")
    case _:
        worker.run()
