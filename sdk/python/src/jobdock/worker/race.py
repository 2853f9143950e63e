"""A race whose winner is not known yet."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .run import Run
from .waits import Waits, in_branch


async def run_race(
    run: Run, waits: Waits, name: str, branches: Mapping[str, Callable[[], Awaitable[Any]]]
) -> tuple[str, Any]:
    async def follow(branch: str) -> Any:
        with in_branch((name, branch)):
            return await branches[branch]()

    tasks = {branch: asyncio.create_task(follow(branch)) for branch in branches}
    try:
        await asyncio.wait(tasks.values(), return_when=asyncio.FIRST_COMPLETED)
        winner = next(branch for branch, task in tasks.items() if task.done())
        lost_children = waits.children_awaited_in({(name, branch) for branch in branches if branch != winner})
    finally:
        for task in tasks.values():
            task.cancel()
    with waits.busy():
        await asyncio.wait(tasks.values())
        # A branch that has snoozed has not won.
        if not tasks[winner].cancelled():
            await run.report({"steps": {name: winner}, "cancelChildren": lost_children})
    return winner, tasks[winner].result()
