import asyncio
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from absurd_sdk import AsyncAbsurd, AsyncTaskContext
from measure import COUNT, DATABASE_URL, STEPS, WORKLOAD, count, time_until

# Each of its clients has a single connection.
CLIENTS = 4
CONCURRENCY_OF_EACH = WORKLOAD["concurrency"] // CLIENTS


async def saved(step: int) -> int:
    return step


async def noop(n: int, ctx: AsyncTaskContext) -> None:
    for step in range(STEPS):
        await ctx.step(f"step {step}", partial(saved, step))


def is_done() -> bool:
    return count("select count(*) from absurd.t_bench where state = 'completed'") == COUNT


async def main() -> None:
    clients = [AsyncAbsurd(DATABASE_URL, queue_name="bench") for _ in range(CLIENTS)]
    for client in clients:
        client.register_task("noop")(noop)
    await clients[0].create_queue("bench")
    for n in range(COUNT):
        await clients[0].spawn("noop", n)
    workers = [client.start_worker(concurrency=CONCURRENCY_OF_EACH, poll_interval=0.02) for client in clients]
    await asyncio.gather(time_until(is_done), *workers)


absurdctl = Path(sys.executable).with_name("absurdctl")
subprocess.run([absurdctl, "init"], env=os.environ | {"ABSURD_DATABASE_URL": DATABASE_URL}, check=True, stdout=2)
asyncio.run(main())
