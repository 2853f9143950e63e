"""What the contenders share. Each is given its workload as JSON, and prints how many jobs it did a second."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Callable
from typing import LiteralString, NoReturn

import psycopg

DATABASE_URL = os.environ["DATABASE_URL"]
WORKLOAD: dict[str, int] = json.loads(sys.argv[1])
COUNT = WORKLOAD["jobs"]
STEPS = WORKLOAD["steps"]
LONGEST_SECONDS = 300

database = psycopg.connect(DATABASE_URL, autocommit=True)


def count(query: LiteralString) -> int:
    [(found,)] = database.execute(query).fetchall()
    return int(found)


async def until(is_so: Callable[[], bool]) -> None:
    async with asyncio.timeout(LONGEST_SECONDS):
        while not await asyncio.to_thread(is_so):
            await asyncio.sleep(0.02)


async def time_until(is_done: Callable[[], bool]) -> NoReturn:
    began = time.monotonic()
    await until(is_done)
    print(COUNT / (time.monotonic() - began), flush=True)
    # Each contender has its own way to shut down, and none of them is being measured.
    os._exit(0)
