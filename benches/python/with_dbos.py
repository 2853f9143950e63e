import asyncio

from dbos import DBOS
from measure import COUNT, DATABASE_URL, STEPS, WORKLOAD, count, time_until, until

DBOS(config={"name": "bench", "system_database_url": DATABASE_URL, "log_level": "ERROR", "enable_otlp": False})


@DBOS.step()
def saved(step: int) -> int:
    return step


@DBOS.workflow()
def noop(n: int) -> None:
    for step in range(STEPS):
        saved(step)


def completed() -> int:
    return count("select count(*) from dbos.workflow_status where status = 'SUCCESS'")


async def main() -> None:
    # DBOS takes a while to notice a new queue, and that is left out of its time.
    await until(lambda: completed() > 0)
    await time_until(lambda: completed() == COUNT)


DBOS.launch()
for n in range(COUNT):
    DBOS.enqueue_workflow("bench", noop, n)
DBOS.register_queue("bench", worker_concurrency=WORKLOAD["concurrency"], polling_interval_sec=0.02)
asyncio.run(main())
