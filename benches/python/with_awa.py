import asyncio
from dataclasses import dataclass

import awa
from measure import COUNT, DATABASE_URL, WORKLOAD, time_until


@dataclass
class Noop:
    n: int


handled = 0


async def noop(job: object) -> None:
    global handled
    handled += 1


async def main() -> None:
    client = awa.AsyncClient(DATABASE_URL)
    await client.migrate()
    await client.install_queue_storage()
    client.task(Noop, queue="bench")(noop)
    await client.enqueue_many_copy([Noop(n) for n in range(COUNT)], queue="bench")
    await client.start([("bench", WORKLOAD["concurrency"])], poll_interval_ms=20)
    # Counting its completions in SQL would slow it down, so its time ends with its last handler.
    await time_until(lambda: handled >= COUNT)


asyncio.run(main())
