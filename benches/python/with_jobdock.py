import asyncio
from functools import partial

from jobdock import AsyncClient, Context, Worker
from measure import COUNT, STEPS, WORKLOAD, count, time_until

worker = Worker(concurrency=WORKLOAD["concurrency"]) if "concurrency" in WORKLOAD else Worker()
handled = 0


@worker.job("noop")
async def noop(ctx: Context, n: int) -> None:
    global handled
    for step in range(STEPS):
        await ctx.step(f"step {step}", partial(int, step))
    handled += 1


def is_done() -> bool:
    completed = "select count(*) from jobdock.ended_jobs where type = 'noop' and status = 'completed'"
    return handled >= COUNT and count(completed) == COUNT


async def main() -> None:
    async with AsyncClient() as client:
        for first in range(0, COUNT, 1000):
            await client.submit_batch(noop, range(first, min(first + 1000, COUNT)))
    await asyncio.gather(time_until(is_done), worker.serve())


asyncio.run(main())
