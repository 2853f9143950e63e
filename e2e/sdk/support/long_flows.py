"""Workflows with many children or many turns. long-flows.mjs has the same."""

import asyncio
import os

from jobdock import ChildFailed


def mark(what):
    os.write(1, f"{what}\n".encode())


async def wide(ctx, input):
    mark("run")

    def child(n):
        return ctx.invoke(f"child {n}", "unserved", n)

    async def child_and_step(n):
        await child(n)
        await ctx.step(f"after {n}", lambda: mark(f"after {n}"))

    numbers = range(input["width"])
    match input["how"]:
        case "gather":
            try:
                return await asyncio.gather(*map(child, numbers))
            except ChildFailed as failure:
                return failure.outcome.error
        case "steps":
            await asyncio.gather(*map(child_and_step, numbers))
        case "first":
            calls = [asyncio.ensure_future(child(n)) for n in numbers]
            done, _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        case "race":
            return (await ctx.race("race", **{f"n{n}": lambda n=n: child(n) for n in numbers}))[1]
        case "abort":
            mark(await ctx.callback_url("abort"))
            work, abort = lambda: asyncio.gather(*map(child, numbers)), lambda: ctx.wait_for_callback("abort")
            return (await ctx.race("race", work=work, abort=abort))[0]


async def loop(ctx, input):
    mark("run")
    # A history that is long enough for the handler to be kept through short waits.
    await asyncio.gather(*(ctx.sleep(f"history {n}", 0) for n in range(input.get("history", 0))))
    total = 0
    for turn in range(input["turns"]):
        name = f"turn {turn}"
        match input["how"]:
            case "invoke":
                total += await ctx.invoke(name, "square", 1)
            case "pair":
                total += sum(await asyncio.gather(*(ctx.invoke(f"{name}{side}", "square", 1) for side in "ab")))
            case "sleep":
                await ctx.sleep(name, input["seconds"])
            case "map":
                total += sum(await ctx.map(name, "square", [1] * input["items"]))
            case "large":
                # A later run must not be given the list that this one has changed.
                total += len((await ctx.invoke(name, "echo", ["x" * 600_000]))["input"].pop())
            case "unserved":
                total += await ctx.invoke(name, "unserved")
    return total


def add_long_flows(worker):
    worker.job("wide", child_types=["unserved"], max_attempts=1)(wide)
    worker.job("loop", child_types=["square", "echo", "unserved"], max_attempts=1)(loop)
