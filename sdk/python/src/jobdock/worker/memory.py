"""What a worker keeps of a job from one run to the next. It only saves work: any of it may be forgotten."""

import json
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .pacing import Pace

MOST_BYTES = 32 << 20
# About what Python needs to list a job or an answer.
ENTRY_BYTES = 400


@dataclass
class JobMemory:
    # As text, since a handler may change the value that it is given.
    answers: dict[str, str] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)
    size: int = ENTRY_BYTES


class Memory:
    def __init__(self) -> None:
        # The job that was used longest ago is the first.
        self._jobs: OrderedDict[str, JobMemory] = OrderedDict()
        self._size = 0

    def pace_of(self, job_id: str) -> Pace:
        return self._of(job_id).pace

    async def answer(
        self, job_id: str, route: str, fetch: Callable[[], Awaitable[Any]], is_final: Callable[[Any], bool]
    ) -> Any:
        """Gives the JSON that `fetch` gives, and asks only once for an answer that can no longer change."""
        if kept := self._of(job_id).answers.get(route):
            return json.loads(kept)
        answer = await fetch()
        if is_final(answer):
            self._keep(job_id, route, json.dumps(answer))
        return answer

    def forget(self, job_id: str) -> None:
        if memory := self._jobs.pop(job_id, None):
            self._size -= memory.size

    def _keep(self, job_id: str, route: str, text: str) -> None:
        memory, size = self._of(job_id), len(text) + ENTRY_BYTES
        # A replay reads from the top, so a job that dropped its oldest answers would never find one.
        if memory.size + size <= MOST_BYTES and route not in memory.answers:
            memory.answers[route] = text
            memory.size += size
            self._grow(size)

    def _of(self, job_id: str) -> JobMemory:
        if job_id in self._jobs:
            self._jobs.move_to_end(job_id)
        else:
            self._jobs[job_id] = JobMemory()
            self._grow(ENTRY_BYTES)
        return self._jobs[job_id]

    def _grow(self, size: int) -> None:
        self._size += size
        while self._size > MOST_BYTES:
            self.forget(next(iter(self._jobs)))
