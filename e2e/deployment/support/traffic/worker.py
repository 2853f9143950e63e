"""The traffic's Python worker. workers.mjs says what its handlers must do."""

import asyncio
import os

from jobdock import Worker

worker = Worker(lease_seconds=int(os.environ["LEASE_SECONDS"]))


def record(effect):
    with open(os.environ["EFFECTS_FILE"], "a") as effects:
        effects.write(f"{effect}\n")


async def act(effect, gate=None):
    record(effect)
    while gate and not os.path.exists(gate):
        await asyncio.sleep(0.05)
    return effect


@worker.job("python_plain")
async def plain(ctx, input):
    return await act(input["name"], input.get("gate"))


@worker.job("python_workflow", child_types=[plain])
async def workflow(ctx, input):
    name = input["name"]
    first = await ctx.step("first", lambda: act(f"{name}/first", input.get("gate")))
    await ctx.sleep("pause", 0.5)
    child = await ctx.invoke("child", plain, {"name": f"{name}/child"})
    return [first, child, await ctx.step("last", lambda: act(f"{name}/last"))]


worker.sync_types()
worker.run()
